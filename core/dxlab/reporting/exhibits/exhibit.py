"""`Exhibit`, a table or figure with its caption, and the study's data that all of them are built from."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import Feature
from dxlab.metrics.intervals import Estimate
from dxlab.metrics.predictions import Predictions
from dxlab.modalities.adapters.reporting import ReportingAdapter
from dxlab.model_selection.matched_plan import plan_final_training_set, plan_study_splits
from dxlab.model_selection.plan import Split
from dxlab.models.registry import AUTO
from dxlab.plots.blocks import Block
from dxlab.plots.chart import Chart, plot_chart
from dxlab.results.scored_study import ScoredStudy

MAX_LISTED_PREDICTORS = 40


@dataclass(frozen=True, eq=False)
class Exhibit:
    key: str  # the stem of its files' names
    title: str
    caption: str
    data: pd.DataFrame  # its numbers, unrounded
    table: pd.DataFrame | None = None  # as text
    chart: Chart | None = None

    @property
    def block(self) -> Block:
        figure = self.chart and plot_chart(self.chart)
        return Block(self.title, self.caption, figure, self.table, self.chart is None or self.chart.is_diagram)


class Section(NamedTuple):
    title: str
    paragraphs: list[str]
    exhibits: list[Exhibit]


class Analysis:
    """With three or more classes, the goal's class stands against the rest."""

    def __init__(self, study: ScoredStudy) -> None:
        self.study = study
        self.dataset = study.dataset
        self.held_out = study.require_finished()
        self.positive = 1 if len(self.dataset.classes) == 2 else study.get_goal().positive

    @property
    def outcome(self) -> str:
        return self.dataset.class_titles[self.positive]

    @property
    def binary_titles(self) -> tuple[str, str]:
        titles = self.dataset.class_titles
        return (titles[0] if len(titles) == 2 else f"not {self.outcome}"), self.outcome

    def get_binary_results(self, model: str = AUTO) -> tuple[Predictions, np.ndarray]:
        """Return the held-out predictions, and the decisions at the model's saved goal."""
        decisions = self.held_out.compute_decisions(model, self.study.get_goal(model))
        return self.held_out.get_predictions(model).to_one_vs_rest(self.positive), (decisions == self.positive).astype(
            int
        )

    @cached_property
    def predictors(self) -> tuple[tuple[Feature, ...], np.ndarray]:
        """The features with named values, and their matrix."""
        return ReportingAdapter.get(self.dataset.modality).get_named_predictors(self.dataset)

    @cached_property
    def splits(self) -> list[Split]:
        return self.plan_splits(self.dataset)

    def plan_splits(self, dataset: Dataset) -> list[Split]:
        settings = self.study.settings
        return plan_study_splits(dataset, self.study.assignments, settings.seed, holdout=settings.holdout)

    @cached_property
    def final_rows(self) -> np.ndarray:
        """A mask of the samples that the final models are fitted on."""
        if self.dataset.matching_strata is None and self.dataset.corrected_labels is None:
            return np.ones(len(self.dataset), bool)
        return plan_final_training_set(self.dataset, self.study.settings.seed).train


def format_number(value: float, digits: int = 3) -> str:
    """Round to `digits` significant digits."""
    if np.isnan(value):
        return "–"
    return "∞" if np.isinf(value) else f"{float(f'{value:.{digits}g}'):,.{max(digits, 7)}g}"


def format_interval(estimate: Estimate, decimals: int = 2, *, is_percent: bool = False) -> str:
    """Return text such as "0.82 (0.71 to 0.92)"."""
    if np.isnan(estimate.value):
        return "not estimable"
    unit = "%" if is_percent else ""
    numbers = (100 * each if is_percent else each for each in estimate)
    value, low, high = ("∞" if np.isinf(each) else f"{each:z.{decimals}f}" for each in numbers)
    return value + unit if np.isnan(estimate.low) else f"{value}{unit} ({low} to {high})"
