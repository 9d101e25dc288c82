"""`auto` without the models that store training rows, for an export without patient data."""

import json
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from dxlab.metrics.calibration import EnsembleWeights, Procedures, fit_ensembles
from dxlab.model_selection.nested import CrossValidationResult, FoldResult
from dxlab.models.registry import AUTO, get_estimator, is_procedure
from dxlab.storage.stored_study import StoredStudy
from dxlab.utils.serialization import to_record


def list_row_storing_members(study: StoredStudy, model: str) -> list[str]:
    """Return the members of `model` whose files hold training rows."""
    return [
        name for name in study.ensembles[model].weights if get_estimator(name, study.dataset.kind).stores_training_rows
    ]


def build_row_free_ensemble(
    study: StoredStudy, model: str
) -> tuple[str, CrossValidationResult, EnsembleWeights] | None:
    """Return the procedure that replaces `model`, its held-out predictions and weights; None if no member remains."""
    return _fit_row_free_ensemble(study.folder, study.id, model if is_procedure(model) else AUTO)


@lru_cache(maxsize=4)
def _fit_row_free_ensemble(
    study_directory: Path, study_id: str, name: str
) -> tuple[str, CrossValidationResult, EnsembleWeights] | None:
    """Refit each fold's ensemble weights on its own inner scores, so that the new scores remain held out."""
    study = StoredStudy(study_directory)
    held_out, procedures = study.require_finished(), study.settings.procedures
    joins = {name: procedures.joins[name]} if name in procedures.joins else {}
    groups = {each: procedures.groups[each] for each in (name, *joins.get(name, ()))}
    procedures = Procedures(groups, procedures.prior_weights, joins)
    allowed = {each for group in procedures.groups[name] for each in group}
    allowed = {each for each in allowed if not get_estimator(each, study.dataset.kind).stores_training_rows}
    ensembles = held_out.fit_final_ensembles(set(held_out.trained) - (allowed & set(study.ensembles)), procedures)
    if name not in ensembles:
        return None

    def refit_fold_weights(fold: FoldResult) -> FoldResult:
        scores = {each: values for each, values in fold.index_by_model(fold.inner_scores).items() if each in allowed}
        patients = len(np.unique(held_out.groups[fold.inner_rows]))
        ensemble = fit_ensembles(scores, held_out.training_labels[fold.inner_rows], patients, procedures)[name]
        return replace(fold, ensembles_json=json.dumps({name: to_record(ensemble)}))

    return name, held_out.replace_folds([refit_fold_weights(fold) for fold in held_out.folds]), ensembles[name]
