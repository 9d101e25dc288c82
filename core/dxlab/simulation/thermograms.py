"""Simulated frontal thermograms. The tumour is the only thing that differs between the classes.

Skin temperatures and the tumour's warm spot come from Pennes' equation. The outline, folds, nipples and
vessels are drawn on, with random sizes.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pandas as pd

from dxlab.simulation.pennes import BREAST, SKIN_TO_ROOM, TUMOUR, Tissue, compute_skin_history, compute_skin_temperature

NAME = "Simulated thermograms"
COOLING_NAME = "Simulated cooling test"
FRAME_SECONDS = 15.0
_FAN_TRANSFER, _COOLING_SECONDS = 50.0, 180.0  # W/(m² K), and its duration
HEIGHT, WIDTH, MM_PER_PIXEL = 120, 160, 3.0
ROOM_TEMPERATURE_RANGE = (18, 25)  # °C
_Y, _X = np.mgrid[:HEIGHT, :WIDTH] * MM_PER_PIXEL


@dataclass(frozen=True)
class Simulation:
    images: list[np.ndarray]
    truth: pd.DataFrame  # per image: file, patient, class, room, and the tumour's position, size, depth and warmth

    def encode_files(self) -> list[tuple[str, bytes]]:
        """Return the path and content of TIFFs of temperatures, in a directory per class and patient."""
        encoded = (cv2.imencode(".tiff", image)[1].tobytes() for image in self.images)
        return list(zip(self.truth["file"], encoded, strict=True))


@dataclass(frozen=True, eq=False)
class Body:
    """One simulated patient, who can be rendered with any tumour or with none."""

    room: float
    layers: list[Tissue]
    skin: np.ndarray
    inside: np.ndarray  # each pixel's fraction of skin
    background: np.ndarray
    tumour_position: np.ndarray  # in mm

    def render_scene(self, diameter: float = 0, depth: float = 0) -> tuple[np.ndarray, float]:
        """Return the noise-free temperatures and the tumour's peak rise at the skin. `depth` is its centre's, in mm."""
        skin, warmth = self.skin, 0.0
        if diameter:
            radius, surface = compute_skin_temperature(self.layers, self.room, replace(TUMOUR, mm=diameter), depth)
            rise = surface - compute_skin_temperature(self.layers, self.room)[1][0]
            skin = skin + np.interp(np.hypot(_X - self.tumour_position[0], _Y - self.tumour_position[1]), radius, rise)
            warmth = float(rise[0])
        return self.inside * skin + (1 - self.inside) * self.background, warmth

    def render_rewarming(self, frame_count: int, diameter: float = 0, depth: float = 0) -> tuple[np.ndarray, float]:
        """As `render_scene`, with shape (frames, height, width), for frames that follow cooling by a fan."""
        stages = [(_FAN_TRANSFER, _COOLING_SECONDS), *[(SKIN_TO_ROOM, FRAME_SECONDS)] * frame_count]
        healthy = compute_skin_history(self.layers, self.room, stages)[1][1:]
        skins = self.skin + (healthy - compute_skin_temperature(self.layers, self.room)[1])[..., None]
        warmth = 0.0
        if diameter:
            radius, history = compute_skin_history(self.layers, self.room, stages, replace(TUMOUR, mm=diameter), depth)
            distances = np.hypot(_X - self.tumour_position[0], _Y - self.tumour_position[1])
            skins += np.stack([np.interp(distances, radius, rise) for rise in history[1:] - healthy])
            warmth = float(history[-1, 0] - healthy[-1, 0])
        return self.inside * skins + (1 - self.inside) * self.background, warmth


def add_camera_noise(scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `scene` with a random offset and pixel noise, as float32."""
    return (scene + rng.normal(0, 0.1) + rng.normal(0, 0.05, scene.shape)).astype(np.float32)


def simulate_thermograms(
    patients: int = 80,
    frames: int = 2,
    *,
    diameter_mm: tuple[float, float] = (20, 38),
    cover_mm: tuple[float, float] = (1.5, 7),
    seed: int = 0,
    is_cooling_test: bool = False,
) -> Simulation:
    """Every second patient has a tumour; `cover_mm` is the tissue between it and the air.

    The defaults are large and shallow. A tumour of 10 mm at 25 mm warms the skin by less than the camera's noise.
    With `is_cooling_test`, the frames show the skin rewarming, `FRAME_SECONDS` apart.
    """
    images, truth = [], []
    for number, rng in enumerate(np.random.default_rng(seed).spawn(patients), 1):
        room = rng.uniform(*ROOM_TEMPERATURE_RANGE)
        diameter, cover = rng.uniform(*diameter_mm), rng.uniform(*cover_mm)
        is_sick = number % 2 == 0
        body = generate_body(rng, room)
        tumour_geometry = (diameter if is_sick else 0, cover + diameter / 2)
        scene, warmth = (
            body.render_rewarming(frames, *tumour_geometry) if is_cooling_test else body.render_scene(*tumour_geometry)
        )
        label, patient = "sick" if is_sick else "healthy", f"sim{number:03d}"
        for frame in range(frames):
            pose = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), rng.normal(0, 1.5), rng.normal(1, 0.015))
            pose[:, 2] = pose[:, 2] + rng.normal(0, 1.5, 2)
            image = cv2.warpAffine(
                scene[frame] if is_cooling_test else scene, pose, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE
            )
            images.append(add_camera_noise(image, rng))
            x, y = pose @ [*(body.tumour_position / MM_PER_PIXEL), 1]
            tumour = {"x": x, "y": y, "diameter_mm": diameter, "depth_mm": cover + diameter / 2, "warmth": warmth}
            name = f"{label}/{patient}/simulated_{frame}.tiff"
            truth.append({"file": name, "patient": patient, "class": label, "room": room} | (tumour if is_sick else {}))
    return Simulation(images, pd.DataFrame(truth))


def generate_body(rng: np.random.Generator, room: float) -> Body:
    middle, half = WIDTH * MM_PER_PIXEL / 2 + rng.normal(0, 8), rng.uniform(135, 170)
    level, size = rng.uniform(200, 235), half * rng.uniform(0.40, 0.47)
    fat, flow = rng.uniform(3, 7), rng.uniform(0.8, 1.25)
    layers = BREAST | {
        "fat": replace(BREAST["fat"], mm=fat),
        "gland": replace(BREAST["gland"], perfusion=flow * BREAST["gland"].perfusion),
    }
    breast = compute_skin_temperature(list(layers.values()), room)[1][0]
    chest = compute_skin_temperature([layer for name, layer in layers.items() if name != "gland"], room)[1][0]

    skin = np.full(_X.shape, chest)
    centres = [np.array([middle + side * half * 0.52, level + rng.normal(0, 3)]) for side in (-1, 1)]
    for x, y in centres:
        relative_radius = np.hypot(_X - x, _Y - y) / (size * rng.normal(1, 0.03))
        skin += (breast - chest) / (1 + relative_radius**6) + rng.normal(0, 0.08) * np.exp(-(relative_radius**2))
        skin += (
            rng.uniform(1.2, 1.8) * np.exp(-(((relative_radius - 1) / 0.09) ** 2)) * ((_Y - y) / size).clip(0, 1) ** 2
        )
        skin -= rng.uniform(0.5, 1.1) * np.exp(-((np.hypot(_X - x, _Y - y - 0.15 * size) / 7) ** 2))
    mottle = cv2.GaussianBlur(rng.normal(size=(HEIGHT, WIDTH)), (0, 0), 8)
    skin += 0.12 * mottle / mottle.std() + _draw_vessels(rng, centres, size)

    angle, offset = rng.uniform(0, 2 * np.pi), 0.6 * size * rng.random() ** 0.5
    position = centres[rng.integers(2)] + offset * np.array([np.cos(angle), np.sin(angle)])
    inside = cv2.GaussianBlur(_draw_outline(middle, half, level).astype(float), (0, 0), 0.7)
    return Body(room, list(layers.values()), skin, inside, room + 0.001 * (_Y - level), position)


def _draw_outline(middle: float, half: float, level: float) -> np.ndarray:
    """Return a mask of a torso with a waist, a neck and raised arms."""
    across, shoulder = np.abs(_X - middle), level - 160
    torso = (across < half * (1 - 0.14 / (1 + np.exp((level + 75 - _Y) / 18)))) & (shoulder + 0.1 * across - 15 < _Y)
    arms = (np.abs((_Y - shoulder - 55) + 0.9 * (across - half + 20)) < 55) & (across > half - 50)
    return torso | (arms & (shoulder + 120 > _Y)) | (across < 52)


def _draw_vessels(rng: np.random.Generator, centres: list[np.ndarray], size: float) -> np.ndarray:
    canvas = np.zeros((HEIGHT, WIDTH), np.float32)
    for centre in centres:
        for _ in range(rng.integers(1, 5)):
            heading = np.pi / 2 + rng.normal(0, 0.5) + rng.normal(0, 0.3, 14).cumsum()
            path = centre + size * np.array([rng.uniform(-0.8, 0.8), -1.4])
            path = path + 8 * np.column_stack([np.cos(heading), np.sin(heading)]).cumsum(axis=0)
            cv2.polylines(canvas, [np.rint(path / MM_PER_PIXEL).astype(np.int32)], False, (rng.uniform(0.4, 1.1),))
    return cv2.GaussianBlur(canvas, (0, 0), 1.0)
