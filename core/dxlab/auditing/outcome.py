"""Aggregation of the audit's finished tests into results, findings and a verdict."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dxlab.auditing import confounder_probes, stopping
from dxlab.auditing.context import AuditContext
from dxlab.auditing.leakage import UNBIASED_PROTOCOL
from dxlab.auditing.permutation_test import compute_p_value
from dxlab.datasets.finding import Finding
from dxlab.metrics.scores import format_score
from dxlab.results.subgroups import score_default_subgroups
from dxlab.utils.errors import format_count
from dxlab.utils.serialization import to_record

_SIGNIFICANCE_LEVEL = 0.05
_LEAKAGE_CODES = ("identifier-column", "repeated-patients", "duplicate-samples", "target-leak")


def summarise_audit(context: AuditContext, parts: Mapping[str, Any], failures: Mapping[str, str]) -> dict[str, Any]:
    """`parts` holds the results so far, by their task's name."""

    needed = stopping.count_needed_permutations(context, parts)
    parts = {name: part for name, part in parts.items() if stopping.is_test_needed(name, needed)}

    def get_results(kind: str) -> list[Any]:
        return [part for name, part in parts.items() if name.partition(" ")[0] == kind and part is not None]

    study, real = context.study, parts.get("real")
    goal = study.get_goal()
    null_aucs = [run["auc"] for run in get_results("shuffle") if run["auc"] is not None]
    permuted = context.describe_permuted_models()
    if not needed:
        real = parts[stopping.KERNEL_TEST]
        null_aucs = real["shuffled"]
        permuted = "kernel ridge and sparse linear models on the study's features, scored within folds"
    probes = sorted(get_results("shortcut"), key=lambda row: -(row["auc"] or 0))
    results = {
        "procedure": context.describe_procedure(),
        "is_whole": context.is_full_procedure,
        "permuted": permuted,
        "is_kernel_test": not needed,
        "illustration_models": context.describe_illustration_models(),
        "shuffles": _summarise_permutations(real, null_aucs),
        "shortcuts": [row | {"is_found": confounder_probes.is_confounder(row)} for row in probes],
        "left_out": get_results("left-out"),
        "attention": get_results("attention"),
        "inflated": _summarise_leakage(parts.get("leaks true"), parts.get("leaks shuffled")),
        "goal": to_record(goal),
        "subgroups": score_default_subgroups(study, goal),
        "learning_curve": _summarise_learning_curve(get_results("thinned")),
        "failures": dict(failures),
    }
    findings = [
        *study.dataset.findings,
        *_list_no_signal_findings(results),
        *(
            confounder_probes.build_finding(row)
            for row in probes
            if confounder_probes.is_confounder(row) and not row.get("is_known")
        ),
    ]
    verdict, is_sound = _build_verdict(context, results)
    return {
        "verdict": verdict,
        "is_sound": is_sound,
        "findings": [finding.to_json() for finding in findings],
        **results,
    }


def _summarise_permutations(observed: dict | None, null_aucs: list[float]) -> dict[str, Any] | None:
    if not observed or not null_aucs:
        return None
    reached = sum(auc >= observed["auc"] for auc in null_aucs)
    return {
        "auc": observed["auc"],
        "shuffled": null_aucs,
        "reached": reached,
        "p": compute_p_value(observed["auc"], null_aucs),
    }


def _summarise_leakage(true: dict | None, shuffled: dict | None) -> dict[str, Any] | None:
    if not true or not shuffled:
        return None
    steps = [
        {"protocol": name, "inflated": name != UNBIASED_PROTOCOL, **scores}
        | {f"shuffled_{k}": v for k, v in shuffled["steps"][name].items()}
        for name, scores in true["steps"].items()
    ]
    return {"samples": true["samples"], "steps": steps}


def _summarise_learning_curve(runs: list[dict]) -> list[dict[str, Any]]:
    if len({run["share"] for run in runs}) < 2:
        return []
    means = pd.DataFrame(runs).groupby("share")[["patients", "auc", "auc_low", "auc_high"]].mean()
    return means.dropna().reset_index().to_dict("records")


def _describe_permutations(results: dict[str, Any]) -> str:
    shuffles = results["shuffles"]
    reached, runs = shuffles["reached"] or "none", len(shuffles["shuffled"])
    return f"{reached} of {runs} runs on permuted labels scored as well (p = {shuffles['p']:.2g})"


def _list_no_signal_findings(results: dict[str, Any]) -> list[Finding]:
    if not (shuffles := results["shuffles"]) or shuffles["p"] <= _SIGNIFICANCE_LEVEL:
        return []
    message = (
        f"With {results['permuted']}, the AUC is {format_score('auc', shuffles['auc'])}, "
        f"and {_describe_permutations(results)}."
    )
    return [Finding("no-signal", message, auc=shuffles["auc"])]


def _build_verdict(context: AuditContext, results: dict[str, Any]) -> tuple[str, bool]:
    """Return the verdict, which claims only what the tests support, and whether the score passed all of them."""
    shuffles, probes, dataset = results["shuffles"], results["shortcuts"], context.study.dataset
    found = [row for row in probes if row["is_found"]]
    beats_chance = bool(shuffles) and shuffles["p"] <= _SIGNIFICANCE_LEVEL
    if not shuffles:
        sentences = ["The permutation test did not run."]
    elif results["is_kernel_test"]:
        conclusion = (
            "is better than chance: its interval lies above"
            if beats_chance
            else "could be chance: its interval includes"
        )
        sentences = [
            f"The score {conclusion} 0.5 and, for faster models on the same features, "
            f"{_describe_permutations(results)}."
        ]
    elif results["is_whole"] and context.options.is_adaptive:
        conclusion = "The data holds a signal" if beats_chance else "The score could be chance"
        sentences = [f"{conclusion}: for faster fits of the study's models, {_describe_permutations(results)}."]
    elif results["is_whole"]:
        conclusion = "is better than chance" if beats_chance else "could be chance"
        sentences = [f"The score {conclusion}: {_describe_permutations(results)}."]
    elif beats_chance:
        sentences = [f"The data holds a signal: for the quick models, {_describe_permutations(results)}."]
    else:
        sentences = [
            f"The quick models find no clear signal: {_describe_permutations(results)}. "
            "A full audit would test the rest."
        ]
    open_findings = {f.title.lower() for f in dataset.findings if f.code in _LEAKAGE_CODES and not f.is_handled}
    if open_findings:
        sentences.append(f"A finding in the data is still open and may inflate it: {', '.join(sorted(open_findings))}.")
    if found:
        first, *others = found
        also = f", and so {'does' if len(others) == 1 else 'do'} {' and '.join(row['title'] for row in others[:3])}"
        lead = "But" if beats_chance and not open_findings else "Also,"
        sentences.append(
            f"{lead} {first['title']} alone predicts the class (AUC "
            f"{format_score('auc', first['auc'])}){also if others else ''}."
        )
        sentences.append(confounder_probes.describe_stratified_score(min(found, key=lambda row: row["within"] or 0)))
    elif tested_titles := [row["title"] for row in probes if row["code"]]:
        covariates = (
            " or ".join(tested_titles) if len(tested_titles) <= 4 else format_count(len(tested_titles), "covariate")
        )
        sentences.append(f"No confounder showed in {covariates}.")
    at_chance = [row for row in results["left_out"] if row["auc"] is not None and row["auc_low"] <= 0.5]
    if at_chance and beats_chance:
        sentences.append(
            f"With the folds split by {at_chance[0]['title']}, the AUC is "
            f"{confounder_probes.format_auc_interval(at_chance[0], 'auc')}, which could be chance."
        )
    if not results["left_out"] and context.study.settings.split_by is None:
        sentences.append("No site or period could be left out, so nothing here shows that the score holds elsewhere.")
    if results["failures"]:
        sentences.append(f"{format_count(len(results['failures']), 'test')} could not be run.")
    return " ".join(sentences), beats_chance and not (found or open_findings or at_chance or results["failures"])
