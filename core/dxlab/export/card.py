"""The model card and the usage example that a bundle includes."""

import re
from typing import Any

from dxlab.export.privacy import describe_contents
from dxlab.inference.fitted_model import FittedModel
from dxlab.metrics.scores import format_estimate, format_scores, read_estimate
from dxlab.modalities.adapters.export import ExportAdapter

EXAMPLE = '''"""Scores new samples: python example.py model.zip DATA"""

import sys

import dxlab

model = dxlab.load_model(sys.argv[1])
print(model.predict_table(sys.argv[2]).to_csv(index=False))
'''
_WORD_JOINER = "\u2060"


def escape_markdown(text: object) -> str:
    """Return Markdown that renders as `text` literally."""
    # Links, emoji and icons are found after escapes are undone, so an invisible character breaks them up.
    unlinked = re.sub(r"(:|@|(?i:www))(?=\S)", rf"\1{_WORD_JOINER}", " ".join(str(text).split()))
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", unlinked)


def build_model_card(model: FittedModel) -> str:
    sections = {
        "Use": _describe_use(model),
        "Training data": _describe_training_data(model),
        "Scores": _describe_scores(model),
        "Inputs": ExportAdapter.get(model.schema.modality).describe_inputs(model, _escape_unless_plain),
        "Limits": _describe_limits(model),
        "What it holds of the patients": _describe_privacy(model),
    }
    return "# Model card\n\n" + "".join(f"## {title}\n\n{text}\n\n" for title, text in sections.items())


def _escape_unless_plain(text: object) -> str:
    """Plain words are not escaped, so that the raw file stays readable."""
    is_plain = (
        re.fullmatch(r"\(?[^\W_]+(([ ,;.=/+%()-]+|_|: )[^\W_]+)*[.)%]*", str(text)) and "www" not in str(text).lower()
    )
    return str(text) if is_plain else escape_markdown(text)


def _describe_use(model: FittedModel) -> str:
    titles = [_escape_unless_plain(title) for title in model.class_titles]
    task = f"Tells {titles[1]} (1) from {titles[0]} (0)." if len(titles) == 2 else f"Tells apart {', '.join(titles)}."
    rule = "The likeliest class is called."
    if model.threshold is not None:
        rule = (
            f"It calls {titles[model.goal.positive]} from a probability of {model.threshold:.4f} up. "
            f"The threshold's goal: {model.goal.describe_criterion()}."
        )
    if rule_in := model.goal.rule_in:
        rule += (
            f" Below it, the column `zone` reads 'rule out'. From {model.rule_in_threshold:.4f} up "
            f"({rule_in.describe_criterion()}) it reads 'rule in', and between the two 'indeterminate'."
        )
    members = ", ".join(
        f"{_escape_unless_plain(name)} {weight:.0%}" for name, weight in model.predictor.ensemble.fractions.items()
    )
    versions = ", ".join(
        _escape_unless_plain(f"{name} {number}") for name, number in model.about.get("versions", {}).items()
    )
    return (
        f"{task} {rule} It is made of {members}. It is for research, and is not a medical device.\n\n"
        "Upload the zip on dxlab's Predict page, or run either line:\n\n"
        "    dxlab predict model.zip DATA --out predictions.csv\n    python example.py model.zip DATA\n\n"
        f"Saved with {versions}."
    )


def _describe_training_data(model: FittedModel) -> str:
    about = model.about
    counts = "; ".join(
        f"{_escape_unless_plain(t)}: {n:,}" for t, n in zip(model.class_titles, about.get("counts", ()), strict=False)
    )
    noun = "inferred groups" if about.get("has_inferred_groups") else "patients"
    patients = f" of {about['patients']:,} {noun} ({counts})" if "patients" in about else ""
    source = f" Source: {_escape_unless_plain(about['data'])}." if "data" in about else ""
    matched = f" Matching kept {about['matched_samples']:,} of them." if "matched_samples" in about else ""
    return f"{about['samples']:,} samples{patients}.{matched} Target: {_escape_unless_plain(about['target'])}.{source}"


def _format_scores(about: dict[str, Any]) -> dict[str, str]:
    """By title, each score with its interval. An AUC within strata precedes the pooled one."""
    scores = format_scores(about["scores"])
    if not (strata := about.get("auc_strata")):
        return scores
    del scores["AUC"]
    within = read_estimate(about.get("adjusted_estimate", about["scores"]), "auc")
    pooled = read_estimate(about.get("pooled_estimate", about["scores"]), "auc")
    return {
        f"AUC {_escape_unless_plain(strata)}": format_estimate("auc", within),
        "Pooled AUC": format_estimate("auc", pooled),
        **scores,
    }


def _describe_scores(model: FittedModel) -> str:
    recalibration = model.about.get("recalibrated")
    rows = "".join(f"| {title} | {value} |\n" for title, value in _format_scores(model.about).items())
    method = f"On held-out patients. {_escape_unless_plain(model.about.get('validation', 'Cross-validation'))}."
    if model.name != "auto":
        method += " A model that was picked for its score does a little worse on new patients."
    if recalibration:
        method += (
            f" It has since been recalibrated on {recalibration['patients']:,} patients of "
            f"{_escape_unless_plain(recalibration['data'])}, which moves all of these but the AUC."
        )
    if headline := model.about.get("headline"):
        method = f"{_escape_unless_plain(headline)}\n\n{method}"
    return f"{method}\n\n| Score | Value (95% confidence interval) |\n| --- | --- |\n{rows}".rstrip()


def _describe_limits(model: FittedModel) -> str:
    limits = [
        "The probabilities hold at the training data's prevalence. Validate the model at a new site before "
        "relying on it.",
        *map(_escape_unless_plain, model.about.get("cautions", ())),
    ]
    return "\n".join(f"- {each}" for each in limits)


def _describe_privacy(model: FittedModel) -> str:
    return "\n".join(f"- {each}" for each in describe_contents(model, _escape_unless_plain))
