"""A manuscript's Methods, by subsection, from the settings that ran."""

from collections.abc import Collection

from dxlab.metrics import contrasts, intervals
from dxlab.modalities.adapters.reporting import ReportingAdapter
from dxlab.model_selection.plan import FINAL
from dxlab.models.registry import AUTO, TUNED, VARIANT_SEPARATOR, get_estimator
from dxlab.models.spaces import format_hyperparameters
from dxlab.plots.blocks import join_with_and
from dxlab.reporting import methods
from dxlab.reporting.command import build_command
from dxlab.reporting.exhibits.exhibit import Analysis
from dxlab.results.added_value import describe_baseline


def build_methods(analysis: Analysis, exhibit_keys: Collection[str]) -> dict[str, list[str]]:
    """Return the paragraphs of each subsection. `exhibit_keys` names the analyses that the results hold."""
    study, dataset = analysis.study, analysis.dataset
    adapter = ReportingAdapter.get(dataset.modality)
    findings = [
        each.anonymous_message for each in dataset.findings if each.code in ("corrections", "repeated-patients")
    ]
    subsections = {
        "Data": [
            [methods.describe_data(study), methods.describe_test_set(study), *findings],
            [f"Predictors: {adapter.describe_predictors(dataset)}", adapter.describe_missing_values(dataset)],
        ],
        "Preprocessing": [[methods.describe_preprocessing(study), methods.describe_matching(study)]],
        "Models": [
            [methods.describe_models(study)],
            *([sentence] for sentence in _describe_hyperparameters(analysis)),
            [_describe_ensemble(analysis)],
        ],
        "Validation": [
            [methods.describe_validation(study), methods.describe_stratification(study)],
            [methods.describe_output(study)],
        ],
        "Statistical analysis": _describe_statistics(analysis, exhibit_keys),
        "Software and reporting": [
            [_describe_software(analysis)],
            [f"This command repeats the study: {build_command(study)}"],
        ],
    }
    return {
        title: list(filter(None, (" ".join(filter(None, sentences)) for sentences in paragraphs)))
        for title, paragraphs in subsections.items()
    }


def _describe_hyperparameters(analysis: Analysis) -> list[str]:
    study, settings = analysis.study, analysis.study.settings
    row_count = int(analysis.final_rows.sum()) * (settings.recipe.augment if analysis.dataset.schema.features else 1)
    sentences = []
    for name in (name for name in settings.trained_models if name in study.ensembles):
        estimator = get_estimator(name, analysis.dataset.kind)
        if shape := settings.networks.get(name):
            sentences.append(f"{estimator.title}: {shape.describe_structure()}.")
        elif estimator.describe_method:
            rows = min(row_count, estimator.max_rows or row_count)
            column_count = study.load_pipeline(FINAL, name).steps.transform(analysis.dataset.inputs[:1]).shape[1]
            text = estimator.describe_method(rows, column_count)
            sentences.append(f"{estimator.title}: {text}{f', on a random {rows:,} rows' if rows < row_count else ''}.")
        if name in settings.spaces and f"{name}{VARIANT_SEPARATOR}{TUNED}" in study.ensembles:
            ranges = {
                key: " or ".join(map(str, r.choices)) or f"{r.low:g} to {r.high:g}"
                for key, r in settings.spaces[name].items()
            }
            chosen = format_hyperparameters(study.tuned_settings(name))
            sentences.append(f"Its search covered {format_hyperparameters(ranges)}, and on all samples chose {chosen}.")
    lead = "Untuned hyperparameters followed fixed rules in the size of the data. In the final fits they were:"
    return [lead, *sentences] if sentences else []


def _describe_ensemble(analysis: Analysis) -> str:
    text = "Calibration was by Platt scaling (Platt 1999), with a normal prior around a slope of 1."
    if len(analysis.study.ensembles[AUTO].weights) > 1:
        text += (
            " The ensemble was a weighted mean of the calibrated log-probabilities, calibrated once more. In the final "
            f"model the weights were: {analysis.study.describe_ensemble()}."
        )
    return text


def _describe_statistics(analysis: Analysis, keys: Collection[str]) -> list[list[str]]:
    settings = analysis.study.settings
    general = [
        "Discrimination was measured by the area under the receiver operating characteristic (ROC) curve (AUC), and "
        "overall accuracy by the Brier score, both on the held-out predictions of each repeat and averaged over the "
        "repeats (Varma and Simon 2006). Intervals for proportions were Wilson intervals (Wilson 1927) with the "
        "effective sample size of a leave-one-patient-out jackknife. Since each patient also trains the models that "
        f"score the others, cross-validated variances were multiplied by {intervals.TRAINING_VARIANCE:g}, and the "
        "upper half of the AUC's interval was lengthened by a quarter for the larger training set of the final model.",
        "Calibration was assessed by the slope and the intercept (calibration-in-the-large) of a logistic regression "
        "of the outcome on the predicted log-odds, the observed-to-expected ratio, and a restricted cubic spline (Van "
        "Calster et al. 2019), with robust standard errors by patient. Likelihood ratios had intervals on the log "
        "scale. The band of the ROC curve, and the sensitivity at a fixed specificity, took their variance from a "
        "bootstrap over patients. Clinical utility was assessed by decision curve analysis (Vickers and Elkin 2006).",
    ]
    optional = {
        "added_value": (
            f"For added value, the procedure was also fitted on {describe_baseline(analysis.dataset, settings)} "
            "alone, on "
            "the same folds. Differences in AUC, Brier score and net benefit had paired jackknife intervals by "
            "patient, "
            "with no multiplier, and two-sided P values."
        ),
        "single_markers": "Each marker's cut-off maximised Youden's index (Youden 1950) inside each fold.",
        "odds_ratios": "Odds ratios came from an unpenalised logistic regression on all predictors, untransformed.",
        "simple_models": (
            "Simple models were compared with the ensemble by a paired jackknife, whose variance was multiplied by "
            f"{contrasts.TRAINING_VARIANCE:g}."
        ),
        "sample_size": "The required sample size followed the criteria for a binary outcome (Riley et al. 2020).",
        "external_1_performance": (
            "For external validation, the final model and its threshold were applied unchanged, and no variance was "
            "inflated. Shift was the Kolmogorov–Smirnov distance, tested with a Bonferroni correction."
        ),
    }
    return [general[:1], general[1:], [text for key, text in optional.items() if key in keys]]


def _describe_software(analysis: Analysis) -> str:
    study = analysis.study
    libraries = {
        get_estimator(name, analysis.dataset.kind).library.partition(".")[0] for name in study.settings.trained_models
    }
    unused = {"xgboost", "lightgbm", "catboost"} - libraries | (set() if study.settings.architectures else {"keras"})
    versions = [
        f"{name} {version}{' (Pedregosa et al. 2011)' if name == 'scikit-learn' else ''}"
        for name, version in study.description["versions"].items()
        if name not in unused
    ]
    search = study.settings.search
    tuning = (
        " TPE is the tree-structured Parzen estimator (Bergstra et al. 2011)."
        if search and search.method == "tpe"
        else ""
    )
    return (
        f"The analysis used {join_with_and(versions)}.{tuning} The checklists of TRIPOD+AI (Collins et al. 2024) and "
        "STARD 2015 (Bossuyt et al. 2015) are appended."
    )
