"""The pages' views of single cells."""

from collections.abc import Callable, Mapping

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.export.model import Model
from dxlab.io.images.image_set import ImageSchema
from dxlab.metrics.thresholds import Goal
from dxlab.plots.images import Tile
from dxlab.results.operating_point import OperatingPoint
from dxlab.services.correction_draft import CorrectionDraft
from dxlab.services.study import Study
from dxlab.utils.errors import format_count
from pages.modalities.cell import data, explain, explore, fields, galleries
from pages.modalities.cell.recipe import CellRecipeEditor
from pages.modalities.image.views import ImageViews

_THUMBNAIL_SIDE = 200


class CellViews(ImageViews):
    single_upload_label = "One cell, in one file or a file for each channel"
    mistake_causes = "a neighbour or poor focus"
    recipe_editor = CellRecipeEditor()
    choose_channel_names = staticmethod(data.choose_channel_names)
    show_examples = staticmethod(data.show_examples)
    show_exploration = staticmethod(explore.show_exploration)
    show_overlays = staticmethod(explain.show_overlays)
    show_mean_maps = staticmethod(explain.show_mean_maps)
    show_prediction_details = staticmethod(fields.show_fields)

    def describe_upload(self, model: Model) -> str:
        return (
            "Cells or whole fields, or a zip of them with a folder for each donor. Folders by class make a validation"
        )

    def describe_dataset(self, dataset: Dataset, patients: str, classes: str) -> str:
        donors = f" from {patients}" if dataset.has_patients else ""
        channels = format_count(narrow_type(dataset.schema, ImageSchema).channels, "channel")
        return f"{len(dataset):,} cells{donors}, in {channels}: {classes}."

    def show_results(self, study: Study, model: str, goal: Goal, positive: int) -> None:
        galleries.show_donor_counts(study, model, goal)
        galleries.show_cells_near_threshold(study, model, goal, positive)

    def get_threshold_tabs(self) -> Mapping[str, Callable[[Study, OperatingPoint], None]]:
        return {"Cells and donors": _show_cells_and_donors}

    def order_examples(self, dataset: Dataset, ranked: np.ndarray) -> np.ndarray:
        """Further cells follow each donor's first, to fill the row if there are few donors."""
        first = super().order_examples(dataset, ranked)
        return np.r_[first, ranked[~np.isin(ranked, first)]]

    def render_thumbnail(self, dataset: Dataset, row: int) -> np.ndarray:
        (cell,) = galleries.load_cells(dataset, [row])
        scale = -(-_THUMBNAIL_SIDE // max(cell.shape[:2]))
        return galleries.get_palette(dataset).render_composite(cell).repeat(scale, axis=0).repeat(scale, axis=1)

    def get_review_tabs(self) -> dict[str, Callable[[Study | None, CorrectionDraft], None]]:
        return {}

    def build_tiles(self, model: Model, image: np.ndarray) -> tuple[list[Tile], np.ndarray]:
        channels = zip(narrow_type(model.schema, ImageSchema).channel_names, np.moveaxis(image, 2, 0)[:5], strict=False)
        tiles = [Tile(name, plane / max(plane.max(), 1e-9)) for name, plane in channels]
        return tiles, np.max([tile.values for tile in tiles], axis=0)


def _show_cells_and_donors(study: Study, point: OperatingPoint) -> None:
    galleries.show_cells_near_threshold(study, point.model, point.goal, point.goal.positive)
    galleries.show_donor_counts(study, point.model, point.goal)


VIEWS = CellViews()
