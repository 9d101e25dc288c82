"""The building blocks of the report's sections."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from dxlab.metrics.scores import TITLES, format_scores

MIN_GROUP_SIZE = 5  # patients; a smaller group's scores could disclose individual results


@dataclass(frozen=True, eq=False)
class Block:
    title: str
    caption: str = ""
    figure: go.Figure | None = None
    table: pd.DataFrame | None = None
    is_wide: bool = False


def build_score_table(rows: list[dict[str, Any]], leading_columns: dict[str, str], names: Any = TITLES) -> pd.DataFrame:
    return pd.DataFrame(
        {title: row[key] for key, title in leading_columns.items()} | format_scores(row, names) for row in rows
    )


def join_with_and(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
