"""Named architectures: the thesis's, the cell study's, the backbones, and the default for cells."""

from dataclasses import replace
from typing import Any

from dxlab.models.neural.architecture import Architecture, compute_filter_counts
from dxlab.models.neural.backbone_specs import BACKBONE_SPECS, KERAS_BACKBONES


def _make_plain_network(
    convolutions: dict[int, int], dense: tuple[int, ...], dropout: float, is_first: bool = False
) -> Architecture:
    """`convolutions` maps width to layer count. The thesis does not say where it pools; here, after every two."""
    filters = tuple(width for width, count in convolutions.items() for _ in range(count // 2))
    options: dict[str, Any] = {"batch_norm": not is_first, "activation": "relu" if is_first else "elu"}
    return _make_thesis_network(filters, layers=2, top="flatten", dense=dense, dropout=dropout, **options)


def _make_block_network(
    blocks: int, layers: int, optimiser: str, kernel: int, top: str, dropout: float
) -> Architecture:
    """The thesis gives no filter counts; here they double from 16 up to 256."""
    filters = compute_filter_counts(16, blocks)
    return _make_thesis_network(
        filters, layers=layers, optimiser=optimiser, kernel=kernel, top=top, dropout=dropout, dense=(1024, 1024)
    )


def _make_thesis_network(filters: tuple[int, ...], **options: Any) -> Architecture:
    return Architecture(
        filters=filters,
        contrast=False,
        pooled=True,
        halvings=len(filters),
        learning_rate=1e-3,
        batch_size=32,
        epochs=50,
        trainings=1,
        **options,
    )


# The best that the thesis found for tables.
DENSE = Architecture(filters=(), dense=(90,) * 4, batch_size=30, dropout=0.3, learning_rate=0.01, epochs=30)
PRESETS = {
    "exp1": _make_plain_network({32: 2, 64: 4}, (128,), 0.25, is_first=True),
    "exp2": _make_plain_network({32: 4, 64: 8}, (256,), 0.3),
    "exp3": _make_plain_network({32: 8, 64: 6}, (512, 512), 0.1),
    "exp4": _make_plain_network({128: 6, 256: 2}, (1024,), 0.01),
    "cnn1": _make_block_network(2, 3, "adam", 3, "gap", 0.01),
    "cnn2": _make_block_network(4, 2, "adam", 3, "gap", 0.1),
    "cnn3": _make_block_network(6, 2, "adam", 4, "gap", 0),
    "cnn4": _make_block_network(6, 3, "rmsprop", 3, "flatten", 0),
    "cnn5": _make_block_network(7, 2, "rmsprop", 3, "flatten", 0),
    "cnn6": _make_block_network(7, 2, "rmsprop", 3, "gap", 0.1),
    "cnn7": _make_block_network(5, 3, "rmsprop", 3, "gap", 0.5),
    "cnn8": _make_block_network(6, 4, "rmsprop", 3, "gap", 0),
}
STANDARD_NETWORKS = {
    name: replace(_make_thesis_network((), trunk=name, top="flatten", dense=(1024,)), steps=50)
    for name in KERAS_BACKBONES
}
# Upscaled to a size where ImageNet features work, with a low learning rate that preserves them.
PRETRAINED = {
    name: Architecture(
        trunk=name, pretrained=True, least_side=96, filters=(), top="gap", learning_rate=2e-4, epochs=6, trainings=1
    )
    for name in BACKBONE_SPECS
}
CELL = Architecture(contrast=False, top="gap", batch_size=32, trainings=2)
# The cell study gives neither its filter counts nor its length; here they double from 16, for up to 5,000 batches.
CELL_STUDY = Architecture(
    filters=compute_filter_counts(16, 3),
    layers=2,
    pooled=True,
    contrast=False,
    batch_norm=False,
    bias=0.1,
    top="flatten",
    dense=(200,) * 3,
    dense_dropout=0.5,
    l1=1e-5,
    optimiser="sgd",
    learning_rate=0.005,
    schedule="steps",
    batch_size=512,
    steps=100,
    epochs=50,
    trainings=1,
    averaged=False,
)
