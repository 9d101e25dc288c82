"""`Finding`: the result of a data check."""

from dataclasses import dataclass
from typing import Annotated, Any

from dxlab.utils.serialization import Key

# By code: the title, and the effect on the score if the finding is not handled.
_KINDS = {
    "identifier-column": (
        "Identifier",
        "In a file sorted by class, an id reveals the class and inflates the score.",
    ),
    "repeated-patients": (
        "Repeated patients",
        "A model that is tested on patients it trained on can score by recognising them, which inflates the score.",
    ),
    "ambiguous-patients": ("Ambiguous patients", "Either choice could leave one patient on both sides of a split."),
    "duplicate-samples": (
        "Duplicates",
        "A duplicate in training turns the test into one of memory, which inflates the score.",
    ),
    "conflicting-labels": (
        "Conflicting labels",
        "A wrong label misleads the model and counts against it, lowering the score.",
    ),
    "target-leak": (
        "Target leakage",
        "A model that reads the answer scores near perfect here, and fails on new patients.",
    ),
    "damaged-numbers": ("Damaged numbers", "A score on these values would mean nothing."),
    "mixed-units": ("Mixed units", "A score on these values would mean nothing."),
    "missing-code": ("Likely missing code", "A model takes the code for an extreme value, which can lower the score."),
    "category-codes": ("Likely category codes", "A model takes their order for a trend, which can lower the score."),
    "skipped-samples": ("Samples left out", "The score does not speak for samples like those."),
    "corrections": (
        "Corrections",
        "Relabelling or dropping the samples that a model gets wrong inflates its score.",
    ),
    "image-stacks": (
        "Image stacks",
        "Frames of one file on both sides of a split would inflate the score, and slices would pass for channels.",
    ),
    "few-events": ("Few patients", "The model fits noise, and its score can be far off in either direction."),
    "confounder": (
        "Confounder",
        "A model can score by recognising that, and not the disease, which inflates the score.",
    ),
    "background-shortcut": (
        "Background confounder",
        "A model can score by the setting, and not the disease, which inflates the score.",
    ),
    "predefined-split": (
        "Predefined split",
        "Cross-validation mixes its parts, so the score is not comparable with those published for its test set.",
    ),
    "no-signal": ("No clear signal", "The score may be due to chance."),
}
_CODES_NAMING_SAMPLES = {"duplicate-samples", "conflicting-labels", "skipped-samples", "damaged-numbers", "mixed-units"}


@dataclass(frozen=True)
class Finding:
    code: Annotated[str, Key("code")]  # stable, for scripts
    message: Annotated[str, Key("message")]  # the evidence, and what was done about it
    subject: Annotated[str, Key("subject", since=2)] = ""  # the column or class that a remedy acts on
    is_handled: Annotated[bool, Key("is_handled", since=2)] = False  # it can no longer inflate the score
    brief: Annotated[str, Key("brief", since=2)] = ""  # the message without ids, rows or file names, where it has those
    auc: Annotated[float | None, Key("auc", since=2)] = None

    @property
    def title(self) -> str:
        return _KINDS[self.code][0]

    @property
    def effect(self) -> str:
        return _KINDS[self.code][1]

    @property
    def consequence(self) -> str:
        """`effect`, phrased to follow `message`."""
        return f"Otherwise: {self.effect[0].lower()}{self.effect[1:]}" if self.is_handled else self.effect

    @property
    def anonymous_message(self) -> str:
        return self.brief or ("See the study for the samples." if self.code in _CODES_NAMING_SAMPLES else self.message)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Finding":
        return cls(saved["code"], saved["message"], is_handled=saved["handled"], auc=saved.get("auc"))

    def to_json(self) -> dict[str, Any]:
        record = {"code": self.code, "message": self.message, "effect": self.effect, "handled": self.is_handled}
        return record if self.auc is None else record | {"auc": self.auc}
