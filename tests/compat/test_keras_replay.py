import pytest

from dxlab.models.neural.backend import load_keras
from dxlab.utils.compat.keras import replay_model


@pytest.mark.slow
def test_replay_passes_foreign_values_and_constant_arguments_through_the_graph():
    keras = load_keras()
    inputs = keras.Input((4,))
    model = keras.Model(inputs, keras.layers.Add()([keras.ops.take(inputs, [3, 2, 1, 0], axis=1), inputs]))

    def replace_operation(operation):
        return lambda *arguments, **options: f"{type(operation).__name__}{arguments}".replace("'", "")

    assert replay_model(model, "x", replace_operation) == "Add([Take(x, [3, 2, 1, 0]), x],)"
