"""Hyperparameter search spaces."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from dxlab.utils.errors import InputError, format_list, require_range
from dxlab.utils.serialization import Key


@dataclass(frozen=True)
class Range:
    """The interval from `low` to `high`, or else `choices`. A user's override must lie within `limits`."""

    low: Annotated[float, Key("low")] = 0
    high: Annotated[float, Key("high")] = 0
    limits: Annotated[tuple[float, float], Key("limits")] = (0, 0)
    log: Annotated[bool, Key("log")] = False
    is_integer: Annotated[bool, Key("whole")] = False
    choices: Annotated[tuple[Any, ...], Key("choices")] = ()

    @property
    def varies(self) -> bool:
        return len(self.choices) > 1 or self.low < self.high

    def get_value(self, position: float) -> Any:
        """Map `position` in [0, 1], the coordinate that searches use, to a value."""
        if self.choices:
            return self.choices[min(int(position * len(self.choices)), len(self.choices) - 1)]
        low, high = (self.low - 0.5, self.high + 0.5) if self.is_integer else (self.low, self.high)
        value = min(
            max(low * (high / low) ** position if self.log else low + position * (high - low), self.low), self.high
        )
        return round(value) if self.is_integer else float(value)

    def apply_override(self, name: str, override: Any) -> "Range":
        """`override` is one value, a (low, high) pair, or a subset of `choices`."""
        values = list(override) if isinstance(override, list | tuple) else [override]
        if self.choices:
            known = {str(choice).lower(): choice for choice in self.choices}
            names = [str(value).strip().lower() for value in values]
            if not names or set(names) - known.keys():
                raise InputError(
                    f"{name} must be among {format_list(self.choices)}; received {format_list(values) or 'none'}."
                )
            return replace(self, choices=tuple(choice for key, choice in known.items() if key in names))
        try:
            low, high = map(float, values * 2 if len(values) == 1 else values)
        except (TypeError, ValueError):
            raise InputError(f"{name} needs one number, or a lowest and a highest; received {override}.") from None
        require_range(f"The lowest {name}", low, *self.limits)
        require_range(f"The highest {name}", high, low, self.limits[1])
        if self.is_integer and (low % 1 or high % 1):
            raise InputError(f"{name} takes whole numbers; received {low:g} to {high:g}.")
        return replace(self, low=low, high=high)


Space = dict[str, Range]


def make_log_range(low: float, high: float, maximum: float = 1e6) -> Range:
    return Range(low, high, (1e-6, maximum), log=True)


def make_integer_range(low: int, high: int, maximum: int, minimum: int = 1) -> Range:
    return Range(low, high, (minimum, maximum), log=high >= 10 * low, is_integer=True)


def make_fraction_range(low: float) -> Range:
    return Range(low, 1.0, (0.01, 1.0))


# Shared by the boosters.
ROUNDS = make_integer_range(10, 200, 5_000)
LEARNING_RATE = make_log_range(0.01, 0.5, 1)
L1_PENALTY = make_log_range(0.001, 10)
L2_PENALTY = make_log_range(0.01, 100)
XGBOOST = {
    "rounds": ROUNDS,
    "learning_rate": LEARNING_RATE,
    "gamma": make_log_range(0.001, 5),
    "max_depth": make_integer_range(1, 8, 16),
    "max_leaves": make_integer_range(2, 64, 4_096, 2),
    "reg_alpha": L1_PENALTY,
    "reg_lambda": L2_PENALTY,
    "colsample_bytree": make_fraction_range(0.2),
    "subsample": make_fraction_range(0.4),
    "min_child_weight": make_log_range(0.1, 10),
}


def format_hyperparameters(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {f'{each:.3g}' if isinstance(each, float) else each}" for name, each in values.items())
