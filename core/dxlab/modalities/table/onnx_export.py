"""A table model's ONNX inputs, decision conditions and check cases."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from dxlab.datasets.schema import Schema, narrow_type
from dxlab.io.tables.read_options import ReadOptions
from dxlab.modalities.adapters.export import Feed, OnnxAdapter, OnnxSource
from dxlab.modalities.adapters.inference import InferenceAdapter, ModelState
from dxlab.modalities.table.missing_features import build_coverage_requirements
from dxlab.modalities.table.onnx_steps import TableSource, get_missing_codes
from dxlab.utils.onnx_graph import Graph, Tensor

_ALTERED_ROWS = 200
_BATCH_SIZE = 250


class TableOnnx(OnnxAdapter[np.ndarray]):
    max_checked_samples = 2_000

    def build_source(
        self, graph: Graph, model: ModelState, smooth_members: Collection[str], *, features_given: bool
    ) -> TableSource:
        return TableSource(graph, model.schema)

    def build_feeds(self, model: ModelState, input_names: list[str], inputs: np.ndarray) -> Iterator[Feed]:
        columns = build_column_feed(model.schema, inputs)
        yield {name: columns[name] for name in input_names}

    def build_check_cases(
        self, model: ModelState, inputs: np.ndarray
    ) -> tuple[np.ndarray, Callable[[list[str]], Iterable[Feed]]]:
        """Return the rows plus perturbed variants, parsed in the same way as a user's data frame."""
        original, rng = build_column_feed(model.schema, inputs), np.random.default_rng(0)
        rows = rng.integers(len(inputs), size=_ALTERED_ROWS)
        numbers, categories = original["numbers"][rows], original["categories"][rows]
        numbers *= rng.choice([1, np.nan, -1, 10], numbers.shape, p=[0.6, 0.3, 0.05, 0.05])
        for row, missing_codes in enumerate([np.nan, *get_missing_codes(model.schema)[: _ALTERED_ROWS // 2]]):
            numbers[row] = missing_codes
        for perturb in (
            "".format,
            "never seen".format,
            lambda text: f" {text.swapcase() if text.isascii() else text} ",
        ):
            chosen = rng.random(categories.shape) < 0.15
            categories[chosen] = np.array([perturb(text) for text in categories[chosen]], object)
        columns = {
            "numbers": np.vstack([original["numbers"], numbers]),
            "categories": np.vstack([original["categories"], categories]),
        }
        names = np.array(model.schema.names, object)
        is_category = model.schema.is_category
        parts = (("numbers", ~is_category), ("categories", is_category))
        frame = pd.concat([pd.DataFrame(columns[kind], columns=names[which]) for kind, which in parts], axis=1)

        def build_batches(input_names: list[str]) -> Iterator[Feed]:
            for start in range(0, len(frame), _BATCH_SIZE):
                yield {name: columns[name][start : start + _BATCH_SIZE] for name in input_names}

        samples = InferenceAdapter.get(model.schema.modality).read_samples(frame, model.schema, ReadOptions(), None)
        return samples.inputs, build_batches

    def build_decision_conditions(self, model: ModelState, source: OnnxSource) -> Iterator[Tensor]:
        for weights, minimum in build_coverage_requirements(model):
            yield narrow_type(source, TableSource).sum_present(weights) >= minimum

    def build_metadata(self, model: ModelState) -> dict[str, Any]:
        return {
            "numbers": [each.name for each in model.schema.features if each.categories is None],
            "categories": [each.name for each in model.schema.features if each.categories is not None],
        }


def build_column_feed(schema: Schema, inputs: np.ndarray) -> Feed:
    names = [
        np.array([*feature.categories, ""], object)[np.nan_to_num(codes, nan=-1).astype(int)]
        for feature, codes in zip(schema.features, inputs.T, strict=True)
        if feature.categories is not None
    ]
    categories = np.array(names, object).reshape(len(names), len(inputs)).T
    return {"numbers": inputs[:, ~schema.is_category], "categories": categories}


ADAPTER = TableOnnx()
