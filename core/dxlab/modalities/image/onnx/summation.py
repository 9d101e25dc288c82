"""numpy's sum of single-precision values, with its rounding.

A masked image is filled with such a mean. An error in its last bit is repeated in hundreds of pixels, and accumulates.
"""

import numpy as np

from dxlab.utils.onnx_graph import Tensor, concatenate, stack, where

_BLOCK, _LANES = 128, 8


def sum_pairwise(values: Tensor, max_length: int) -> Tensor:
    """Sum up to `max_length` values as NumPy does: halve down to blocks, and add each block in eight lanes."""
    starts, lengths, halvings = values.graph.add_constant([0]), values.length().new_axes(0), 0
    while max_length > _BLOCK:
        first = where(lengths > _BLOCK, lengths // (2 * _LANES) * _LANES, lengths)
        starts, lengths = (stack(pair, 1).reshape(-1) for pair in ([starts, starts + first], [first, lengths - first]))
        max_length, halvings = max_length // 2 + _LANES, halvings + 1

    def gather_blocks(begins: Tensor, count: int, stops: Tensor) -> Tensor:
        """Return shape (count, blocks), zero from each block's entry in `stops` on."""
        indices = begins + np.arange(count)[:, None]
        return where(indices < stops, values.take(indices.at_most(values.length() - 1)), 0)

    rests = starts + lengths // _LANES * _LANES
    lanes = gather_blocks(starts, _BLOCK, rests).reshape(-1, _LANES, 2**halvings).running_total()
    blocks = concatenate([_add_pairs(lanes, 3), gather_blocks(rests, _LANES - 1, starts + lengths)]).running_total()
    return _add_pairs(blocks, halvings)


def _add_pairs(values: Tensor, times: int) -> Tensor:
    for _ in range(times):
        values = values.cut(0, 0, step=2) + values.cut(0, 1, step=2)
    return values
