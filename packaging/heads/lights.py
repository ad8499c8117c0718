"""The lighting set-ups, each a few soft lamps fixed to the camera."""

from dataclasses import dataclass

import numpy as np

from .people import convert_to_linear_rgb


@dataclass(frozen=True)
class Lamp:
    """A soft source. Angles are degrees; positive azimuth is the viewer's right."""

    azimuth: float
    elevation: float
    power: float
    colour: str = "#fffaf4"
    spread: float = 11.5

    @property
    def direction(self) -> np.ndarray:
        across, up = np.radians([self.azimuth, self.elevation])
        return np.array([np.sin(across) * np.cos(up), np.sin(up), np.cos(across) * np.cos(up)])

    @property
    def rgb(self) -> np.ndarray:
        return self.power * convert_to_linear_rgb(self.colour)


def _create_studio_lamps(azimuth: float, elevation: float) -> tuple[Lamp, ...]:
    """A key lamp, a cool fill, and a rim lamp behind each side that is stronger opposite the key."""
    lean = np.clip(azimuth / 30, -1, 1)
    return (
        Lamp(azimuth, elevation, 1.15),
        Lamp(0, -5, 0.15, "#e4ecff", 50),
        Lamp(-132, 22, 0.6 + 0.5 * lean, "#cfe2ff"),
        Lamp(132, 22, 0.6 - 0.5 * lean, "#cfe2ff"),
    )


def _create_fill_lamp(colour: str, power: float) -> Lamp:
    return Lamp(0, 10, power, colour, 50)


# The white key goes once round the face, and the coloured set-ups follow.
LIGHTS = {
    "left 35°": _create_studio_lamps(-35, 27),
    "front": _create_studio_lamps(0, 20),
    "right 35°": _create_studio_lamps(35, 27),
    "right 60°": _create_studio_lamps(60, 15),
    "right 85°": _create_studio_lamps(85, 12),
    "high right": _create_studio_lamps(52, 48),
    "above": _create_studio_lamps(0, 60),
    "high left": _create_studio_lamps(-52, 48),
    "left 85°": _create_studio_lamps(-85, 12),
    "left 60°": _create_studio_lamps(-60, 15),
    "sunset": (
        Lamp(-62, 8, 1.5, "#ffdcb4"),
        _create_fill_lamp("#b4c0ff", 0.16),
        Lamp(130, 20, 0.8, "#c8c0ff"),
    ),
    "firelight": (
        Lamp(-25, -32, 1.0, "#ffdcb8", 15),
        _create_fill_lamp("#ffe0d0", 0.07),
        Lamp(130, 30, 0.6, "#90b4ff"),
    ),
    "amber and blue": (
        Lamp(-55, 18, 1.2, "#ffe6c8"),
        Lamp(88, 12, 1.6, "#78c0ff"),
        _create_fill_lamp("#d0e0ff", 0.1),
    ),
    "neon": (Lamp(-85, 15, 1.3, "#ff90d8"), Lamp(85, 15, 1.9, "#68a8ff"), _create_fill_lamp("#d8d8ff", 0.3)),
    "moonlight": (
        Lamp(52, 32, 1.3, "#98c4ff"),
        _create_fill_lamp("#80a8ff", 0.12),
        Lamp(-132, 22, 0.9, "#b0d0ff"),
    ),
}
