"""The budget, method and range overrides of a hyperparameter search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from dxlab.models.registry import get_estimator
from dxlab.models.spaces import Space
from dxlab.utils.errors import InputError, format_count, format_list, require_range
from dxlab.utils.serialization import Key

METHODS = {"tpe": "TPE", "random": "random", "grid": "grid"}
MAX_TRIALS = 100_000


@dataclass(frozen=True, kw_only=True)
class Search:
    """With both budgets, the first to run out ends the search."""

    trials: Annotated[int | None, Key("trials")] = None  # for each model and training set
    minutes: Annotated[float | None, Key("minutes")] = None  # for all of them together
    method: Annotated[str, Key("method")] = "tpe"
    # by model and hyperparameter
    ranges: Annotated[Mapping[str, Mapping[str, Any]], Key("ranges")] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.trials is None and self.minutes is None:
            raise InputError("A search needs a budget. Give it a number of trials or of minutes.")
        if self.trials is not None:
            require_range("The number of trials", self.trials, 1, MAX_TRIALS)
        if self.minutes is not None:
            require_range("The number of minutes", self.minutes, 0.01, 10_000)
        if self.method not in METHODS:
            raise InputError(f"There is no search '{self.method}'. Choose among {format_list(METHODS)}.")

    def describe_budget(self) -> str:
        budgets = [self.trials and format_count(self.trials, "trial"), self.minutes and f"{self.minutes:g} min"]
        return f"{METHODS[self.method]} search, " + " or ".join(str(budget) for budget in budgets if budget)

    def resolve_spaces(self, models: Sequence[str], kind: str) -> dict[str, Space]:
        """Return the space of each of `models` that has one, with `ranges` applied."""
        spaces = {name: dict(space) for name in models if (space := get_estimator(name, kind).space)}
        if not spaces:
            raise InputError(
                f"There is nothing to tune in {format_list(get_estimator(name, kind).title for name in models)}. "
                "Choose another model."
            )
        for model, overrides in self.ranges.items():
            if model not in spaces:
                raise InputError(
                    f"A range is given for '{model}', but the models to tune are {format_list(spaces, 20)}."
                )
            for name, override in overrides.items():
                if name not in spaces[model]:
                    raise InputError(
                        f"'{model}' has no hyperparameter '{name}'. Choose among {format_list(spaces[model], 20)}."
                    )
                spaces[model][name] = spaces[model][name].apply_override(f"{name} of {model}", override)
        return spaces

    def drop_ranges(self) -> "Search":
        return replace(self, ranges={})
