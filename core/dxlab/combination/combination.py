"""Tests that were trained on common folds, scored alone and together on the same patients."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dxlab.combination.cohort import Cohort
from dxlab.combination.pooling import EvidencePool, to_log_odds
from dxlab.io.tables.layout import deduplicate_names
from dxlab.metrics.contrasts import Contrasts
from dxlab.metrics.intervals import Estimate
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import compute_all_scores, compute_decision_scores, flatten_scores, format_score
from dxlab.metrics.screening import count_per_thousand
from dxlab.model_selection.nested import FoldResult
from dxlab.models.registry import AUTO
from dxlab.results.scored_study import ScoredStudy
from dxlab.utils.errors import InputError

COMBINED = "Combined"


class Combination:
    """A patient's result in a test is the mean of the `auto` probabilities of their samples."""

    def __init__(self, studies: Sequence[ScoredStudy], names: Sequence[str], notes: Sequence[str] = ()) -> None:
        self.studies, self.names, self.notes = studies, list(names), list(notes)
        self.cohort = Cohort.from_datasets([study.dataset for study in studies])
        size, repeats = len(self.cohort.ids), studies[0].settings.repeats
        # By repeat, patient and test, with the combination as a last test.
        self.probabilities = np.full((repeats, size, len(studies) + 1), np.nan)
        self.thresholds = np.full(self.probabilities.shape, np.nan)
        self._evidence = np.full((repeats, size, len(studies)), np.nan)
        for folds in zip(*(study.require_finished().folds for study in studies), strict=True):
            self._add_fold(folds)

    def _add_fold(self, folds: Sequence[FoldResult]) -> None:
        """The weights come from the inner predictions, whose models never saw this fold's patients."""
        labels, repeat = self.cohort.labels, folds[0].repeat
        outer = np.column_stack([self._average_by_patient(t, f, f.rows, f.scores) for t, f in enumerate(folds)])
        inner = np.column_stack(
            [self._average_by_patient(t, f, f.inner_rows, f.inner_scores) for t, f in enumerate(folds)]
        )
        is_held_out = np.isfinite(outer).any(axis=1)
        prevalences = np.array([labels[has & ~is_held_out].mean() for has in self.cohort.has_test.T])
        pool = EvidencePool(to_log_odds(inner) - to_log_odds(prevalences), labels, float(labels[~is_held_out].mean()))
        self._evidence[repeat, is_held_out] = evidence = to_log_odds(outer[is_held_out]) - to_log_odds(prevalences)
        self.probabilities[repeat, is_held_out] = np.column_stack(
            [outer[is_held_out], pool.predict_probability(evidence)]
        )
        self.thresholds[repeat, is_held_out] = [*prevalences, pool.prevalence]  # which balances the two errors

    def _average_by_patient(self, test: int, fold: FoldResult, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        person, size = self.cohort.patient_indices[test][rows], len(self.cohort.ids)
        probability = fold.ensembles[AUTO].compute_probabilities(fold.index_by_model(scores))[:, 1]
        with np.errstate(invalid="ignore"):
            return np.bincount(person, probability, size) / np.bincount(person, minlength=size)

    def get_predictions(self, test: int, patients: np.ndarray | None = None) -> Predictions:
        """`patients` is a mask, by default of those who have every test. A `test` of -1 is the combination."""
        rows = np.flatnonzero(self.cohort.complete if patients is None else patients)
        probability, tiled_rows = self.probabilities[:, rows, test].ravel(), np.tile(rows, len(self.probabilities))
        repeat = np.arange(len(self.probabilities)).repeat(len(rows))
        both = np.column_stack([1 - probability, probability])
        return Predictions(tiled_rows, repeat, self.cohort.labels[tiled_rows], self.cohort.groups[tiled_rows], both)

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The combination first, then each test."""
        tests = [
            (COMBINED, -1, self.cohort.complete),
            *((n, t, self.cohort.complete) for t, n in enumerate(self.names)),
        ]
        if not self.cohort.complete.all():
            tests.append((f"{COMBINED}, with those who lack a test", -1, np.ones_like(self.cohort.complete)))
        rows = []
        for name, test, patients in tests:
            called = (self.probabilities >= self.thresholds)[:, patients, test].ravel().astype(int)
            scores = compute_all_scores(self.get_predictions(test, patients), called)
            rows.append({"test": name, "patients": int(patients.sum()), **flatten_scores(scores)})
        return rows

    @cached_property
    def gains(self) -> dict[str, Estimate]:
        """The combination's AUC less each test's, with paired confidence intervals. The best test comes first."""
        contrasts = Contrasts({str(test): self.get_predictions(test) for test in range(-1, len(self.names))})
        gains = {name: contrasts.estimate_difference([("-1", str(test))]) for test, name in enumerate(self.names)}
        return dict(sorted(gains.items(), key=lambda item: item[1].value))

    @property
    def is_better(self) -> bool:
        return all(gain.low > 0 for gain in self.gains.values())

    def verdict(self) -> str:
        (best, gain), auc = next(iter(self.gains.items())), format_score("auc", self.rows[0]["auc"])
        details = (
            f"On the {self.rows[0]['patients']:,} patients who have every test, its AUC is {auc}, which is "
            f"{gain.value:+.3f} ({gain.low:+.3f} to {gain.high:+.3f}) against {best}."
        )
        if self.is_better:
            return f"The combination beats every single test. {details}"
        return (
            f"The combination {'is worse than' if gain.high < 0 else 'shows no clear gain over'} the best single "
            f"test. {details}"
        )

    def in_sequence(self, first: int, second: int, thresholds: tuple[float, float], prevalence: float) -> pd.DataFrame:
        """Score screening with `first` and confirming its positives with `second`, and each alone, per 1,000 people."""
        one, two = self.get_predictions(first), self.get_predictions(second)
        flagged, confirmed = (each.probabilities[:, 1] >= t for each, t in zip((one, two), thresholds, strict=True))
        rows = []
        for plan, called in {"first alone": flagged, "second alone": confirmed, "both": flagged & confirmed}.items():
            scores = compute_decision_scores(one, called.astype(int))
            kept = {name: scores[name] for name in ("sensitivity", "specificity")}
            people = count_per_thousand(kept["sensitivity"].value, kept["specificity"].value, prevalence)
            rows.append({"plan": plan, **flatten_scores(kept), **people._asdict()})
        return pd.DataFrame(rows).assign(second_tests=[0, 1000, rows[0]["tp"] + rows[0]["fp"]]).set_index("plan")

    @cached_property
    def prevalences(self) -> np.ndarray:
        """The prevalence among each test's patients."""
        return np.array([self.cohort.labels[has].mean() for has in self.cohort.has_test.T])

    @cached_property
    def pool(self) -> EvidencePool:
        """The pool for new patients, fitted on all held-out results."""
        return EvidencePool(self._evidence.mean(axis=0), self.cohort.labels, float(self.cohort.labels.mean()))

    def probability(self, results: Sequence[float | None]) -> float:
        """Return a new patient's probability from `results`: each test's probability, or None if it was not taken."""
        return float(
            self.pool.predict_probability(
                (to_log_odds(np.array(results, float)) - to_log_odds(self.prevalences))[None]
            )[0]
        )

    def to_frame(self) -> pd.DataFrame:
        """Each patient's held-out probabilities, averaged over the repeats."""
        ids = ["" if each.startswith(" ") else each for each in self.cohort.ids]
        columns = pd.DataFrame(self.probabilities.mean(axis=0), columns=[*self.names, COMBINED])
        return pd.concat([pd.DataFrame({"patient": ids, "label": self.cohort.labels}), columns], axis=1)

    def to_json(self) -> dict[str, Any]:
        gains = [{"against": name, **flatten_scores({"gain": gain})} for name, gain in self.gains.items()]
        verdict = {"verdict": self.verdict(), "is_better": self.is_better}
        return verdict | {"tests": self.rows, "gains": gains, "notes": self.notes}


def name_tests(studies: Sequence[ScoredStudy]) -> list[str]:
    """Return a distinct name for each study. Raises `InputError` unless the studies can be combined."""
    if len({study.id for study in studies}) < max(2, len(studies)):
        raise InputError("Combining needs two or more different studies.")
    for study in studies:
        if len(study.summary["classes"]) > 2:
            raise InputError(
                f"'{study.name}' has more than two classes. To combine it, train it with one class as the positive."
            )
    return deduplicate_names([COMBINED, *(study.name for study in studies)])[1:]
