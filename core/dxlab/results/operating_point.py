"""A model's confusion matrix and scores at a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dxlab.metrics.intervals import Estimate
from dxlab.metrics.scores import Counts, compute_confusion_matrix, compute_decision_scores, format_mean_count
from dxlab.metrics.thresholds import ZONES, Goal, format_threshold
from dxlab.storage.stored_study import StoredStudy


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    """Scores for `goal.positive` against the other classes."""

    model: str
    goal: Goal
    threshold: float | None  # for the model refitted on all samples; None where the most probable class is called
    scores: dict[str, Estimate]  # from each fold's own threshold, chosen inside its training part
    confusion: pd.DataFrame
    rule_in: "OperatingPoint | None" = None  # at the second threshold of `goal`

    @classmethod
    def from_study(cls, study: StoredStudy, model: str, goal: Goal) -> "OperatingPoint":
        held_out, ensemble = study.require_finished(), study.ensembles[model]
        binary = held_out.get_predictions(model).to_one_vs_rest(goal.positive)
        names = get_one_vs_rest_titles(study.dataset.class_titles, goal.positive)

        def score_calls(goal: Goal, threshold: float | None, is_called: np.ndarray) -> OperatingPoint:
            called = is_called.astype(int)
            confusion = compute_confusion_matrix(binary, called, names)
            return cls(model, goal, threshold, compute_decision_scores(binary, called), confusion)

        is_called = held_out.compute_decisions(model, goal) == goal.positive
        point = score_calls(goal, held_out.compute_final_threshold(ensemble, goal), is_called)
        if goal.rule_in is None:
            return point
        threshold = held_out.compute_final_rule_in_threshold(ensemble, goal)
        is_ruled_in = held_out.compute_zones(model, goal) == ZONES[-1]
        return replace(point, rule_in=score_calls(goal.rule_in, threshold, is_ruled_in))

    @property
    def counts(self) -> Counts:
        return Counts(*self.confusion.to_numpy().ravel().tolist())

    def describe_counts(self) -> str:
        return describe_counts(self.counts, self.confusion.columns[1], self.goal, self.threshold)


def get_one_vs_rest_titles(titles: Sequence[str], positive: int) -> tuple[str, str]:
    return (titles[1 - positive] if len(titles) == 2 else f"not {titles[positive]}", titles[positive])


def describe_counts(counts: Counts, positive_title: str, goal: Goal, threshold: float | None) -> str:
    _, false_positives, false_negatives, true_positives = map(format_mean_count, counts)
    sentence = (
        f"the model finds {true_positives} of the {format_mean_count(counts.tp + counts.fn)} {positive_title} samples "
        f"and misses {false_negatives} (false negatives). It gives a false positive for {false_positives} of the "
        f"{format_mean_count(counts.tn + counts.fp)} others."
    )
    if threshold is None:
        return f"Calling the most probable class, {sentence}"
    if goal.kind == "fixed":
        digits = 2 if round(threshold, 2) == threshold else 3
        return f"At a threshold of {threshold:.{digits}f}, {sentence}"
    # Each fold had a threshold of its own, so the counts belong to the goal and not to one number.
    outlook = f"For new patients that means a threshold of {format_threshold(threshold)}."
    return f"Aiming for {goal.describe_criterion()}, {sentence} {outlook}"


def list_changed_decisions(study: StoredStudy, before: OperatingPoint, after: OperatingPoint) -> pd.DataFrame:
    """Return a row for each sample and change of its held-out decision, with the number of repeats that have it."""
    held_out, dataset = study.require_finished(), study.dataset
    titles = np.array(dataset.class_titles, object)

    def name_decisions(point: OperatingPoint) -> np.ndarray:
        decisions = held_out.compute_decisions(point.model, point.goal)
        if point.rule_in is None:
            return titles[decisions]
        return np.where(held_out.compute_zones(point.model, point.goal) == ZONES[1], ZONES[1], titles[decisions])

    old, new = name_decisions(before), name_decisions(after)
    entries = np.flatnonzero(old != new)
    changes = pd.DataFrame(
        {
            "row": held_out.rows[entries],
            "before": old[entries],
            "after": new[entries],
            "probability": held_out.get_predictions(after.model).probabilities[entries, after.goal.positive],
        }
    )
    table = changes.groupby(["row", "before", "after"])["probability"].agg(probability="mean", repeats="size")
    table = table.reset_index().sort_values(["repeats", "probability"], ascending=False, ignore_index=True)
    rows = table.pop("row").to_numpy()
    identity = {
        "sample": dataset.samples[rows],
        "patient": dataset.patients[rows],
        "class": titles[dataset.labels[rows]],
    }
    return pd.concat([pd.DataFrame(identity), table], axis=1)
