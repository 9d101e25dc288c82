"""Pennes' bioheat equation, for layered tissue around a spherical tumour.

    rho c dT/dt = div(k grad T) + rho_b c_b w (T_b - T) + Q

Solved by finite volumes in radius and depth, at steady state or by implicit time steps. The muscle's back is at body
temperature, and the skin loses heat to the room.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded, solveh_banded

BODY_TEMPERATURE = 37.0  # °C, also that of arterial blood
BLOOD_HEAT = 1060 * 3770  # rho_b c_b, J/(m³ K)
SKIN_TO_ROOM = 13.5  # W/(m² K), convection with radiation and evaporation
TISSUE_HEAT = 3.6e6  # rho c, J/(m³ K), taken as equal in all layers
_MAX_STEP_SECONDS = 2.5
_CELL_MM = 1.0
_RING_EDGES_MM = np.r_[0:24:1.0, 24:48:2.0, 48:121:6.0]


@dataclass(frozen=True)
class Tissue:
    mm: float
    conductivity: float  # k, W/(m K)
    perfusion: float  # w, 1/s
    heat: float  # Q, W/m³


# From the skin inwards, as tabled by Zuluaga-Gomez (2019).
BREAST = {
    "epidermis": Tissue(0.1, 0.235, 0, 0),
    "papillary dermis": Tissue(0.7, 0.445, 0.00018, 368.1),
    "reticular dermis": Tissue(0.8, 0.445, 0.00126, 368.1),
    "fat": Tissue(5, 0.21, 0.00008, 400),
    "gland": Tissue(43.4, 0.48, 0.00054, 700),
    "muscle": Tissue(15, 0.48, 0.0027, 700),
}
TUMOUR = Tissue(10, 0.48, 0.0063, 5000)  # mm is its diameter


class _System(NamedTuple):
    """The heat balance of the cells in row-major order: capacity × dT/dt = sources - bands × T."""

    bands: np.ndarray
    sources: np.ndarray
    capacity: np.ndarray
    radius_mm: np.ndarray
    skin_fraction: np.ndarray  # of the top cells' excess over the room that remains at the surface

    def get_skin_temperature(self, cells: np.ndarray, room: float) -> np.ndarray:
        return room + (cells[: len(self.radius_mm)] - room) * self.skin_fraction


def compute_skin_temperature(
    layers: Sequence[Tissue], room: float, tumour: Tissue | None = None, depth_mm: float = 25.0
) -> tuple[np.ndarray, np.ndarray]:
    """Return radial distances in mm from the point above the tumour's centre, and the skin temperature at each."""
    system = _build_system(layers, room, tumour, depth_mm, SKIN_TO_ROOM)
    return system.radius_mm, system.get_skin_temperature(solveh_banded(system.bands, system.sources, lower=True), room)


def compute_skin_history(
    layers: Sequence[Tissue],
    room: float,
    stages: Sequence[tuple[float, float]],
    tumour: Tissue | None = None,
    depth_mm: float = 25.0,
    initial_transfer: float = SKIN_TO_ROOM,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the radial distances, and the skin temperatures after each stage, with shape (stages, distances).

    A stage is a heat transfer coefficient in W/(m² K) and its seconds. The start is the steady state under
    `initial_transfer`.
    """
    transfers = {initial_transfer, *(transfer for transfer, _ in stages)}
    systems = {transfer: _build_system(layers, room, tumour, depth_mm, transfer) for transfer in transfers}
    system = systems[initial_transfer]
    cells, history = solveh_banded(system.bands, system.sources, lower=True), []
    for (transfer, seconds), repeats in itertools.groupby(stages):
        system, step_count = systems[transfer], math.ceil(seconds / _MAX_STEP_SECONDS)
        inertia = system.capacity * step_count / seconds
        factor = cholesky_banded(np.vstack([system.bands[0] + inertia, system.bands[1:]]), lower=True)
        for _ in repeats:
            for _ in range(step_count):
                cells = cho_solve_banded((factor, True), inertia * cells + system.sources, check_finite=False)
            history.append(system.get_skin_temperature(cells, room))
    return system.radius_mm, np.array(history)


def _build_system(
    layers: Sequence[Tissue], room: float, tumour: Tissue | None, depth_mm: float, transfer: float
) -> _System:
    cells = [int(np.ceil(layer.mm / _CELL_MM)) for layer in layers]
    thickness = np.repeat([layer.mm / count for layer, count in zip(layers, cells, strict=True)], cells) / 1000
    edges = (_RING_EDGES_MM if tumour else _RING_EDGES_MM[[0, -1]]) / 1000
    radius, depth, area = (edges[1:] + edges[:-1]) / 2, thickness.cumsum() - thickness / 2, np.pi * np.diff(edges**2)
    properties = np.repeat([[t.conductivity, t.perfusion, t.heat] for t in layers], cells, axis=0)
    properties = properties[:, None].repeat(len(radius), axis=1)
    if tumour:
        inside = np.hypot(depth[:, None] - depth_mm / 1000, radius) < tumour.mm / 2000
        properties[inside] = tumour.conductivity, tumour.perfusion, tumour.heat
    k, perfusion, heat = properties.transpose(2, 0, 1)

    # Conductances in W/K: between neighbouring cells, and from each cell to blood, room and core.
    half_down, half_out = thickness[:, None] / 2 / k, np.diff(edges) / 2 / k
    down = area / (half_down[1:] + half_down[:-1])
    out = 2 * np.pi * edges[1:-1] * thickness[:, None] / (half_out[:, 1:] + half_out[:, :-1])
    volume = thickness[:, None] * area
    to_body, to_room = BLOOD_HEAT * perfusion * volume, np.zeros(k.shape)
    to_body[-1] += area / half_down[-1]
    skin_fraction = 1 / (1 + transfer * half_down[0])
    to_room[0] = area * transfer * skin_fraction

    # The system is symmetric, and in row-major order a cell's neighbours are at offsets 1 and len(radius).
    down, out = np.pad(down, ((0, 1), (0, 0))), np.pad(out, ((0, 0), (0, 1)))
    bands = np.zeros((len(radius) + 1, k.size))
    bands[0] = (to_body + to_room + down + np.roll(down, 1, axis=0) + out + np.roll(out, 1, axis=1)).ravel()
    bands[1] -= out.ravel()
    bands[-1] -= down.ravel()
    sources = heat * volume + to_body * BODY_TEMPERATURE + to_room * room
    return _System(bands, sources.ravel(), TISSUE_HEAT * volume.ravel(), 1000 * radius, skin_fraction)
