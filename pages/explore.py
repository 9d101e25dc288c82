"""Look at the data before training."""

from dxlab.datasets.feature_labels import rename_to_labels
from pages.components import session
from pages.components.modality_views import get_views

dataset = session.require_dataset()
get_views(dataset.modality.name).show_exploration(rename_to_labels(dataset))
