"""Attributions of held-out predictions: SHAP for tables, and Grad-CAM for images."""

from pages.components import session
from pages.components.modality_views import get_views

study = session.require_finished_study()
get_views(study.dataset.modality.name).show_explanation(study)
