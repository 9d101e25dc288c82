"""The convolutional networks: dxlab's own, the presets, and the backbones with and without pretrained weights."""

from dxlab.models.estimator import get_palette_colour
from dxlab.models.networks.network_estimator import NetworkEstimator
from dxlab.models.neural import presets
from dxlab.models.neural.architecture import OPTIMISERS, TOPS, Architecture
from dxlab.models.neural.backbone_specs import BACKBONE_SPECS, KERAS_BACKBONES
from dxlab.models.spaces import Range, make_integer_range, make_log_range

ESTIMATORS = {
    "cnn": NetworkEstimator(title="Small CNN", colour="#CC3311", architecture=Architecture(), is_adaptive=True),
    "cell": NetworkEstimator(
        title="Cell CNN", colour="#CC3311", architecture=presets.CELL, is_adaptive=True, max_steps=400
    ),
    "cell_study": NetworkEstimator(title="Cell study's network", colour="#332288", architecture=presets.CELL_STUDY),
    "blocks": NetworkEstimator(
        title="Your network",
        colour="#EE3377",
        architecture=Architecture(),
        space={
            "blocks": make_integer_range(2, 5, 10),
            "layers": make_integer_range(1, 3, 8),
            "first_filters": make_integer_range(8, 32, 256),
            "kernel": make_integer_range(3, 5, 9),
            "top": Range(choices=tuple(TOPS)),
            "dropout": Range(0.0, 0.5, (0, 0.9)),
            "optimiser": Range(choices=OPTIMISERS),
            "learning_rate": make_log_range(3e-4, 0.01, 1),
        },
    ),
    **{
        name: NetworkEstimator(
            title=f"{'Exp' if name.startswith('exp') else 'CNN'} {name[-1]}",
            colour=get_palette_colour(index % 9),
            architecture=architecture,
        )
        for index, (name, architecture) in enumerate(presets.PRESETS.items())
    },
    **{
        name: NetworkEstimator(
            title=KERAS_BACKBONES[name].title, colour=get_palette_colour(index), architecture=architecture
        )
        for index, (name, architecture) in enumerate(presets.STANDARD_NETWORKS.items(), 1)
    },
    **{
        f"{name}_{'imagenet' if name in KERAS_BACKBONES else 'finetuned'}": NetworkEstimator(
            title=f"{BACKBONE_SPECS[name].title}, {'from ImageNet' if name in KERAS_BACKBONES else 'fine-tuned'}",
            colour=get_palette_colour(-index),
            architecture=architecture,
        )
        for index, (name, architecture) in enumerate(presets.PRETRAINED.items(), 1)
    },
}
