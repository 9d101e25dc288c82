from dataclasses import replace

import numpy as np
import pytest
from scipy.special import erf, erfcx

from dxlab.simulation.pennes import (
    BLOOD_HEAT,
    BODY_TEMPERATURE,
    BREAST,
    SKIN_TO_ROOM,
    TISSUE_HEAT,
    TUMOUR,
    Tissue,
    compute_skin_history,
    compute_skin_temperature,
)

LAYERS = list(BREAST.values())


@pytest.mark.parametrize("room", [18, 25])
def test_single_perfused_layer_matches_closed_form_solution(room):
    slab = Tissue(50, 0.48, 0.0009, 700)
    length, m = slab.mm / 1000, (BLOOD_HEAT * slab.perfusion / slab.conductivity) ** 0.5
    far = BODY_TEMPERATURE + slab.heat / (BLOOD_HEAT * slab.perfusion)
    # T = far + a cosh(m z) + b sinh(m z), with k T'(0) = h (T(0) - room) and T(length) = BODY.
    equations = [[-SKIN_TO_ROOM, slab.conductivity * m], [np.cosh(m * length), np.sinh(m * length)]]
    a, _ = np.linalg.solve(equations, [SKIN_TO_ROOM * (far - room), BODY_TEMPERATURE - far])
    assert compute_skin_temperature([slab], room)[1][0] == pytest.approx(far + a, abs=0.005)


def test_unperfused_layers_act_as_thermal_resistances_in_series():
    layers = [replace(layer, perfusion=0, heat=0) for layer in LAYERS]
    resistance = sum(layer.mm / 1000 / layer.conductivity for layer in layers)
    assert compute_skin_temperature(layers, 20)[1][0] == pytest.approx(20 + 17 / (1 + SKIN_TO_ROOM * resistance))


def test_buried_heat_source_matches_method_of_images(monkeypatch):
    monkeypatch.setattr("dxlab.simulation.pennes.SKIN_TO_ROOM", 1e-9)
    slab, depth = Tissue(100, 0.5, 0.001, 0), 0.015
    radius, surface = compute_skin_temperature([slab], 20, Tissue(12, 0.5, 0.001, 1e5), 1000 * depth)
    m, a, distance = (BLOOD_HEAT * 0.001 / 0.5) ** 0.5, 0.006, np.hypot(radius / 1000, depth)
    expected = 2 * 1e5 / (0.5 * m**3) * (m * a * np.cosh(m * a) - np.sinh(m * a)) * np.exp(-m * distance) / distance
    np.testing.assert_allclose((surface - BODY_TEMPERATURE)[radius < 30], expected[radius < 30], rtol=0.05)


def test_deeper_or_smaller_tumour_raises_skin_temperature_less():
    plain = compute_skin_temperature(LAYERS, 22)[1][0]
    warmth = [
        compute_skin_temperature(LAYERS, 22, replace(TUMOUR, mm=mm), depth)[1][0] - plain
        for mm, depth in [(30, 18), (20, 18), (20, 25), (10, 25)]
    ]
    assert warmth == sorted(warmth, reverse=True) and 0 < warmth[-1] < 0.05


def test_cooling_of_a_perfused_half_space_matches_closed_form_solution():
    slab, room, transfer, seconds = Tissue(120, 0.48, 0.0009, 700), 20, 50.0, np.arange(1, 7) * 60.0
    history = compute_skin_history([slab], room, [(transfer, 60.0)] * len(seconds), initial_transfer=0)[1][:, 0]
    far = BODY_TEMPERATURE + slab.heat / (BLOOD_HEAT * slab.perfusion)
    m, biot = (BLOOD_HEAT * slab.perfusion / slab.conductivity) ** 0.5, transfer / slab.conductivity
    depth = (slab.conductivity / TISSUE_HEAT * seconds) ** 0.5
    # The inverse Laplace transform, for an insulated surface that meets the room at time 0.
    fraction = biot - m * erf(m * depth) - biot * np.exp(-((m * depth) ** 2)) * erfcx(biot * depth)
    expected = far + (room - far) * biot / (biot**2 - m**2) * fraction
    assert expected[0] - expected[-1] > 3
    np.testing.assert_allclose(history, expected, atol=0.03)


def test_rewarming_ends_at_the_steady_state():
    _, history = compute_skin_history(LAYERS, 22, [(50.0, 180.0), (SKIN_TO_ROOM, 30_000.0)])
    expected = compute_skin_temperature(LAYERS, 22)[1][0]
    assert history[0, 0] < expected - 2 and history[1, 0] == pytest.approx(expected, abs=1e-3)
