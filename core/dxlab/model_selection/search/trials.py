"""The trials of one search, and the importance of each hyperparameter."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd

from dxlab.models.spaces import Space
from dxlab.utils.serialization import Key, Serializable


@dataclass(frozen=True, eq=False)
class Trials(Serializable, tag="trials"):
    positions: Annotated[np.ndarray, Key("positions")]  # shape (trials, hyperparameters), in [0, 1]
    # shape (trials, folds); NaN after a trial was pruned, and infinite if it failed
    fold_losses: Annotated[np.ndarray, Key("fold_losses")]
    aucs: Annotated[np.ndarray, Key("aucs")]  # the mean over the folds; NaN unless the trial ran on all

    @classmethod
    def create_empty(cls, hyperparameter_count: int, fold_count: int) -> "Trials":
        return cls(np.empty((0, hyperparameter_count)), np.empty((0, fold_count)), np.empty(0))

    def __len__(self) -> int:
        return len(self.aucs)

    def take_first(self, count: int | None) -> "Trials":
        return Trials(self.positions[:count], self.fold_losses[:count], self.aucs[:count])

    def with_trial(self, position: np.ndarray, fold_losses: np.ndarray, auc: float) -> "Trials":
        return Trials(
            np.vstack([self.positions, position]), np.vstack([self.fold_losses, fold_losses]), np.append(self.aucs, auc)
        )

    @property
    def complete(self) -> np.ndarray:
        return np.isfinite(self.fold_losses).all(axis=1)

    @property
    def losses(self) -> np.ndarray:
        """The mean log loss. Infinite unless the trial ran on all folds, so that only complete trials can be best."""
        return np.where(self.complete, self.fold_losses.mean(axis=1), np.inf)

    @property
    def best(self) -> int | None:
        return int(self.losses.argmin()) if self.complete.any() else None

    def get_hyperparameters(self, space: Space, trial: int) -> dict[str, Any]:
        return decode_position(space, self.positions[trial])

    def to_frame(self, space: Space) -> pd.DataFrame:
        """A pruned trial's loss is estimated as the median complete trial's, plus its excess on the folds it ran."""
        fold_losses = np.where(np.isfinite(self.fold_losses), self.fold_losses, np.nan)
        typical = np.median(fold_losses[self.complete], axis=0) if self.complete.any() else np.nan
        best = np.minimum.accumulate(self.losses)
        outcomes = {
            "trial": np.arange(1, len(self) + 1),
            "loss": pd.DataFrame(fold_losses - typical).mean(axis=1) + np.mean(typical),
            "best so far": np.where(np.isfinite(best), best, np.nan),
            "auc": self.aucs,
            "state": np.select(
                [self.complete, np.isinf(self.fold_losses).any(axis=1)], ["complete", "failed"], "stopped"
            ),
        }
        columns = zip(space.items(), self.positions.T.tolist(), strict=True)
        return pd.DataFrame(outcomes | {name: list(map(each.get_value, column)) for (name, each), column in columns})


def decode_position(space: Space, position: np.ndarray) -> dict[str, Any]:
    return {name: each.get_value(at) for (name, each), at in zip(space.items(), position.tolist(), strict=True)}


def compute_importance(table: pd.DataFrame, space: Space) -> pd.DataFrame:
    """Return the fraction of variance in the trials' ranks that each hyperparameter explains, adjusted for chance."""
    known = table.dropna(subset="loss")
    rank, fractions = known["loss"].rank(), {}
    for name in (name for name, each in space.items() if each.varies):
        bins = known[name].rank(pct=True).mul(np.clip(len(known) // 10, 2, 8)).apply(np.ceil)
        degrees_of_freedom = len(known) - bins.nunique()
        within = (rank - rank.groupby(bins).transform("mean")).pow(2).sum() / max(degrees_of_freedom, 1)
        fractions[name] = max(0.0, 1 - within / rank.var()) if degrees_of_freedom > 2 and rank.var() > 0 else 0.0
    return (
        pd.Series(fractions, dtype=float).sort_values(ascending=False).rename_axis("setting").reset_index(name="share")
    )
