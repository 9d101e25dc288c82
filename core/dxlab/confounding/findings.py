"""A dataset with its confounders, and their findings."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from dxlab.confounding.covariates import encode_column
from dxlab.datasets.confounder import Confounder
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.finding import Finding
from dxlab.metrics.scores import format_score


def attach_confounders(
    dataset: Dataset,
    confounders: Sequence[Confounder],
    *,
    adjust_for: str | None = None,
    split_by: str | None = None,
    uses_supplied_masks: bool = False,
) -> Dataset:
    """Return `dataset` with `confounders`, whose findings replace any earlier ones."""
    findings = [finding for finding in dataset.findings if finding.code != "confounder"]
    adjusted = next((each for each in confounders if each.name == adjust_for), None)
    for confounder in confounders:
        if not confounder.predicts_class or (adjusted and _is_equivalent(confounder, adjusted)):
            continue
        within = f"within each {confounder.strata.unit}"
        is_handled = True
        if adjusted and confounder.strata.is_determined_by(adjusted.strata.codes):
            outcome = f"Training is matched on it, and the headline gives the AUC {within}."
        elif split_by is not None and _is_constant_in_folds(confounder, dataset, split_by):
            outcome = f"The folds are split by '{split_by}', and the AUC compares samples within a fold."
        elif confounder.source == "mask" and not uses_supplied_masks:
            outcome = "The supplied masks are not used, unless the preprocessing asks for them."
        else:
            is_handled = False
            outcome = (
                f"The results give the AUC {within}. To keep the models from learning it, adjust for it in "
                f"training (--adjust-for {shlex.quote(confounder.name)})."
            )
        value, low, high = (format_score("auc", number) for number in confounder.auc)
        title = confounder.title[0].upper() + confounder.title[1:]
        message = f"{title} alone predicts the class, with an AUC of {value} ({low} to {high}). {outcome}"
        findings.append(Finding("confounder", message, confounder.name, is_handled, auc=confounder.auc.value))
    if not confounders and not dataset.confounders:
        return dataset
    return replace(dataset, confounders=tuple(confounders), findings=tuple(findings))


def _is_equivalent(confounder: Confounder, reported: Confounder) -> bool:
    """Whether `confounder` is `reported` under another name, as a date in years is the column "year"."""
    if confounder is reported or not reported.predicts_class:
        return False
    first = confounder.strata
    second = reported.strata
    return first.is_determined_by(second.codes) and second.is_determined_by(first.codes)


def _is_constant_in_folds(confounder: Confounder, dataset: Dataset, split_by: str) -> bool:
    return confounder.strata.is_determined_by(encode_column(dataset, split_by)[0])
