"""The recipe class of every modality, by its tag."""

from dxlab.datasets.modality import list_modalities
from dxlab.model_selection.design_rules import get_recipe_type

RECIPES = {name: get_recipe_type(modality) for name, modality in list_modalities().items()}
