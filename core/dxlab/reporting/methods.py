"""A study's methods in prose, written from the settings that ran."""

from dxlab.datasets.modality import get_modality
from dxlab.metrics.thresholds import format_threshold
from dxlab.modalities.adapters.reporting import ReportingAdapter
from dxlab.models.neural.backbone_specs import BACKBONE_SPECS
from dxlab.models.registry import AUTO, get_estimator
from dxlab.plots.blocks import join_with_and
from dxlab.results.headline import describe_strata
from dxlab.results.scored_study import ScoredStudy
from dxlab.utils.errors import format_count


def describe_data(study: ScoredStudy) -> str:
    dataset = study.dataset
    terms = dataset.modality.terms
    counts = join_with_and([f"{count:,} {title}" for title, count in dataset.get_class_counts().items()])
    people = f" from {format_count(dataset.patient_count, terms.patient)}"
    unknown = "" if dataset.has_patients else " No patient ids were given, so each counted as one patient."
    if dataset.patient_grouping is not None and dataset.has_inferred_groups:
        people = ""
        unknown = f" No identifier tied them together, so groups were inferred from {dataset.patient_grouping.source}."
    subject = "The data" if study.settings.test_set is None else "The training data"
    return f"{subject} held {len(dataset):,} {terms.sample}s{people * dataset.has_patients}: {counts}.{unknown}"


def describe_preprocessing(study: ScoredStudy) -> str:
    recipe = study.settings.recipe
    adapter = ReportingAdapter.get(get_modality(recipe.tag))
    steps = adapter.describe_preprocessing(recipe, has_networks=bool(study.settings.networks))
    return f"{steps} Every step that learns from data was fitted on the training part of each fold alone."


def describe_models(study: ScoredStudy) -> str:
    settings, failed = study.settings, study.summary["failures"]
    names = [study.get_model_title(name) for name in settings.trained_models if name not in failed]
    text = f"The models were: {'; '.join(names)}." if len(names) > 1 else f"The model was: {''.join(names)}."
    for name, shape in settings.networks.items():
        if name not in failed:
            start = "pretrained" if shape.pretrained else "random"
            text += (
                f" {study.get_model_title(name)} started from {start} weights and was trained by "
                f"{shape.optimiser} at a "
                f"learning rate of {shape.learning_rate:g}, in batches of {shape.batch_size}, for up to "
                f"{format_count(shape.epochs, 'epoch')}, "
                "keeping the epoch that did best on validation patients inside the training part."
            )
    for name in sorted(settings.architectures.keys() - settings.networks.keys() - set(failed)):
        spec = BACKBONE_SPECS[settings.architectures[name].trunk]
        text += (
            f" {study.get_model_title(name)} was a logistic regression on the embeddings of {spec.source} "
            f"(revision {spec.revision[:8]}), whose pretrained weights were not changed."
        )
    grid_subject = ReportingAdapter.get(study.dataset.modality).grid_subject
    if settings.grid:
        text += f" {grid_subject} was also trained with the preprocessing steps on and off."
    if settings.selection_sizes:
        text += " Each was also trained on the best few predictors, with feature selection inside each fold."
    if settings.search:
        trials = join_with_and(
            [f"{n:,} for {study.get_model_title(m)}" for m, n in study.searches.read_final_counts().items()]
        )
        text += (
            f" Hyperparameters were tuned inside each fold by {settings.search.method.upper()}, with these "
            f"trials: {trials}."
        )
    combination = (
        "calibrated and combined in an ensemble, with weights set by their log loss,"
        if len(study.settings.candidates) > 1
        else "calibrated"
    )
    text = f"{text} Scores were {combination} on inner folds."
    left_out = [
        get_estimator(name, study.dataset.kind) for name in settings.trained_models if name in settings.compared_only
    ]
    if any(each.stores_training_rows for each in left_out):
        text += " Models that store training rows were compared, but were not part of the ensemble."
    if any(each.is_printable for each in left_out):
        text += " The points score was not part of the ensemble."
    return text


def describe_validation(study: ScoredStudy) -> str:
    folds = study.settings.describe_folds()
    has_ungrouped_samples = any(
        finding.code in ("repeated-patients", "duplicate-samples") and not finding.is_handled
        for finding in study.dataset.findings
    )
    related = (
        "Some related samples were treated as unrelated and may lie on both sides of a split; see the findings."
        if has_ungrouped_samples
        else "A patient's samples, and duplicates of one sample, stayed on one side of every split."
    )
    return (
        f"Validation was nested: {folds[0].lower()}{folds[1:]}, with seed {study.settings.seed}. {related} "
        "The estimate is that of the whole procedure, its choice among models included. The 95% confidence "
        "intervals are Wilson intervals with their width from a jackknife over patients, "
        "widened for the variance of training."
    )


def describe_matching(study: ScoredStudy) -> str:
    if study.matched_mask is None:
        return ""
    return (
        f"To adjust for '{study.settings.adjust_for}', which was not a predictor, each training set was subsampled "
        "so that every stratum had that set's class ratio, and strata that lacked a class were dropped. The final "
        f"model was fitted and calibrated on {study.matched_mask.sum():,} matched samples."
    )


def describe_stratification(study: ScoredStudy) -> str:
    if not (strata := describe_strata(study.summary)):
        return ""
    sentence = f"The main AUC compared only pairs of samples {strata}, each stratum weighted by its number of pairs."
    if names := [each["title"] for each in study.summary.get("confounders", ()) if each["predicts_class"]]:
        sentence += f" A screen of the metadata found the class to be confounded with {join_with_and(names)}."
    return sentence


def describe_test_set(study: ScoredStudy) -> str:
    if study.test_dataset is None:
        return ""
    return (
        f"A further {format_count(len(study.test_dataset), 'sample')} ({study.settings.test_set}) formed a "
        "test set, which "
        "was set aside before training and scored once by the final model. Samples that shared a patient or a "
        "duplicate with it, if any, were left out of training."
    )


def describe_output(study: ScoredStudy) -> str:
    goal = study.get_goal()
    if goal.kind == "likeliest":
        return "The model gives a probability for each class, and calls the likeliest."
    threshold = study.require_finished().compute_final_threshold(study.ensembles[AUTO], goal)
    assert threshold is not None
    how = "set by hand" if goal.kind == "fixed" else f"chosen inside each training part for {goal.describe_criterion()}"
    samples = "all samples" if study.matched_mask is None else "the matched samples"
    zones = ""
    if goal.rule_in:
        rule_in = study.require_finished().compute_final_rule_in_threshold(study.ensembles[AUTO], goal)
        assert rule_in is not None
        zones = (
            f" A probability below it rules the class out, one from {format_threshold(rule_in)} up "
            f"({goal.rule_in.describe_criterion()}) rules it in, and one between them is indeterminate."
        )
    return (
        f"The model gives a probability of {study.dataset.class_titles[goal.positive]}. The threshold was {how}; "
        f"for the model refitted on {samples} it is {format_threshold(threshold)}. "
        f"A higher threshold gives fewer false positives and more false negatives.{zones}"
    )


def describe_methods(study: ScoredStudy) -> str:
    parts = (
        describe_data,
        describe_test_set,
        describe_preprocessing,
        describe_models,
        describe_matching,
        describe_validation,
        describe_stratification,
        describe_output,
    )
    return " ".join(filter(None, (part(study) for part in parts)))
