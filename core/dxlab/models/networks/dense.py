"""The multilayer perceptron for feature matrices."""

from dxlab.models.networks.network_estimator import NetworkEstimator
from dxlab.models.neural import presets
from dxlab.models.neural.architecture import ACTIVATIONS
from dxlab.models.spaces import Range, make_integer_range, make_log_range

ESTIMATORS = {
    "mlp": NetworkEstimator(
        title="Multilayer perceptron",
        colour="#CC3311",
        architecture=presets.DENSE,
        view="table",
        space={
            "dense_layers": make_integer_range(1, 5, 10),
            "units": make_integer_range(16, 256, 4_096),
            "batch_size": make_integer_range(8, 128, 1_024, 2),
            "batch_norm": Range(choices=(False, True)),
            "learning_rate": make_log_range(3e-4, 0.03, 1),
            "activation": Range(choices=ACTIVATIONS),
            "dropout": Range(0.0, 0.5, (0, 0.9)),
        },
    ),
}
