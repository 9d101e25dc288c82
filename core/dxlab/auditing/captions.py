"""Captions of the audit's results, shared by the Audit page and the report."""

from typing import Any

from dxlab.auditing import permutation_test
from dxlab.auditing.confounder_probes import format_auc_interval
from dxlab.modalities.adapters.audit import AuditAdapter
from dxlab.results.headline import describe_rule
from dxlab.results.scored_study import ScoredStudy

CONFOUNDERS = "Each covariate alone should score near 0.5. Within its strata, it cannot help the model."
_RETRAINED = "These models were trained again and use the default threshold, whichever is saved."


def describe_subgroups(study: ScoredStudy) -> str:
    rule = describe_rule(study.summary)
    return f"Held-out scores with 95% confidence intervals, {rule}. A group with one class has no AUC."


def describe_permutation_test(results: dict[str, Any]) -> str:
    test = results["shuffles"]
    permuted = results.get("permuted", results["procedure"])  # since format 6
    return f"{len(test['shuffled'])} runs of {permuted}, with labels permuted by patient; p = {test['p']:.2g}."


def describe_leave_one_out(row: dict[str, Any], results: dict[str, Any]) -> str:
    score = "None holds both classes"
    if row["auc"] is not None:
        score = f"Within those that hold both classes, the AUC is {format_auc_interval(row, 'auc')}"
    return f"{score}. Accuracy over all is {row['accuracy']:.0%}. From {results['procedure']}. {_RETRAINED}"


def describe_attention(study: ScoredStudy, row: dict[str, Any]) -> str:
    if row["outside"] is None:
        return f"{study.get_model_title(row['model'])} shows no Grad-CAM evidence in {row['images']} images."
    adapter = AuditAdapter.get(study.dataset.modality)
    description = adapter.describe_attention(study.settings.recipe, row["outside"], row["area"])
    return f"{study.get_model_title(row['model'])} puts {description} ({row['images']} images)."


def describe_leakage(results: dict[str, Any]) -> str:
    return (
        f"Never quote these. Each fault by itself, on {results['inflated']['samples']:,} samples. On permuted "
        f"labels there is nothing to find. {_RETRAINED} {results.get('illustration_models', '')}"
    ).strip()


def describe_learning_curve(results: dict[str, Any]) -> str:
    earlier, last = results["learning_curve"][-3:][0], results["learning_curve"][-1]
    gain = last["auc"] - earlier["auc"]
    outlook = "more patients would probably help" if gain > 0.01 else "it may be levelling off"
    return (
        f"From {earlier['patients']:,.0f} to {last['patients']:,.0f} patients the AUC moves by {gain:+.2f}, "
        f"so {outlook}. {results.get('illustration_models', '')}"
    ).strip()


def describe_sample_size(study: ScoredStudy, width: float) -> str:
    estimate, patients = study.estimate, len(set(study.dataset.groups))
    current_width = estimate["auc_high"] - estimate["auc_low"]
    lead = f"With {patients:,} patients the AUC's confidence interval is {current_width:.2g} wide"
    if current_width <= width:
        return f"{lead}, which is within {width:g} already."
    needed = permutation_test.estimate_sample_size(estimate, patients, width)
    return f"{lead}. A width of {width:g} takes about {needed:,}, in the same mix of classes."
