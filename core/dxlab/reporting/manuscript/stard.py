"""The items of STARD 2015 (Bossuyt et al., BMJ 2015), answered where the study knows. The topics are reworded."""

from collections.abc import Mapping

from dxlab.reporting import methods
from dxlab.results.scored_study import ScoredStudy


def build_stard_checklist(study: ScoredStudy, numbers: Mapping[str, str]) -> list[tuple[str, str, str]]:
    """Return (number, topic, answer); empty where the authors must supply it. `numbers` is as for TRIPOD+AI."""

    def cite_exhibits(*keys: str) -> str:
        return ", ".join(numbers[key] for key in keys if key in numbers)

    return [
        ("1", "Title or abstract: a study of diagnostic accuracy", ""),
        ("2", "Structured abstract", ""),
        ("3", "Background, and the test's intended use and role", ""),
        ("4", "Objectives and hypotheses", ""),
        ("5", "Prospective or retrospective", ""),
        ("6", "Eligibility criteria", ""),
        ("7", "How eligible participants were identified", ""),
        ("8", "Setting, location and dates", ""),
        ("9", "Consecutive, random or convenience series", ""),
        ("10a", "The index test", "Methods: Preprocessing, and Models. The measurements are for the authors."),
        ("10b", "The reference standard", ""),
        ("11", "Why that reference standard", ""),
        ("12a", "The index test's cut-off, and whether it was prespecified", methods.describe_output(study)),
        ("12b", "The reference standard's cut-off", ""),
        (
            "13a",
            "What the index test's readers knew",
            "Each prediction came from a model that had not seen that patient.",
        ),
        ("13b", "What the reference standard's assessors knew", ""),
        ("14", "Methods for estimating and comparing accuracy", "Methods: Validation, and Statistical analysis."),
        ("15", "Indeterminate results", ""),
        ("16", "Missing data", f"Methods: Data, and Preprocessing. {cite_exhibits('flow', 'characteristics')}."),
        ("17", "Analyses of variability in accuracy", methods.describe_stratification(study)),
        ("18", "Intended sample size", cite_exhibits("sample_size")),
        ("19", "Flow diagram", cite_exhibits("flow")),
        ("20", "Baseline characteristics", cite_exhibits("characteristics")),
        ("21a", "Severity in those with the condition", ""),
        ("21b", "Other diagnoses in those without it", ""),
        ("22", "Time and interventions between the two tests", ""),
        ("23", "Cross-tabulation against the reference standard", cite_exhibits("two_by_two", "external_1_two_by_two")),
        ("24", "Accuracy, with its precision", cite_exhibits("performance", "roc", "external_1_performance")),
        ("25", "Adverse events", ""),
        ("26", "Limitations", study.audit["verdict"] if study.audit else ""),
        ("27", "Implications for practice", ""),
        ("28", "Registration", ""),
        ("29", "Where the protocol is", ""),
        ("30", "Funding, and the funders' role", ""),
    ]
