"""The appearance of each synthetic person, as morph weights and colours."""

from dataclasses import dataclass

import numpy as np
from PIL import ImageColor

# Lengths and heights in centimetres: (length, height, curl, sweep to the side, parting's x).
HAIRSTYLES = {
    "cropped": (0.8, 0.7, 0.5, 0.0, 0.0),
    "coils": (1.3, 1.35, 1.8, 0.0, 0.0),
    "short": (4.0, 1.2, 0.22, 0.6, 5.2),
    "swept": (7.0, 1.3, 0.1, 0.5, 5.0),
    "parted": (11.0, 1.4, 0.05, 1.3, 0.0),
    "side": (11.0, 1.35, 0.06, 1.6, 3.2),
}

# Maleness, age (0 is 25 years and 1 is 90), African and Asian fractions, skin, iris, hair, style, stubble.
_PERSON_PARAMETERS = (
    (0.0, 0.00, 0.25, 0.15, "#d19c7c", "#62633c", "#3a2418", "side", 0.0),
    (1.0, 0.10, 0.90, 0.00, "#7b5440", "#3f2616", "#171311", "cropped", 0.5),
    (0.0, 0.00, 0.00, 0.90, "#e0b396", "#452a18", "#1a1616", "parted", 0.0),
    (1.0, 0.10, 0.00, 0.00, "#dcab90", "#587284", "#5c402a", "short", 0.55),
    (0.0, 0.00, 0.90, 0.00, "#8a5e47", "#452915", "#191311", "coils", 0.0),
    (1.0, 0.75, 0.05, 0.05, "#d6a58c", "#6b808c", "#aaa6a0", "swept", 0.5),
    (0.0, 0.00, 0.00, 0.00, "#e4b69e", "#5c7562", "#80452c", "side", 0.0),
    (1.0, 0.00, 0.00, 0.90, "#d5a88a", "#3c2616", "#181515", "short", 0.1),
    (0.0, 0.10, 0.25, 0.20, "#b28264", "#52321b", "#1c1513", "parted", 0.0),
    (1.0, 0.20, 0.20, 0.10, "#bd8c68", "#654521", "#201814", "swept", 0.85),
    (0.0, 0.00, 0.00, 0.05, "#e2b59a", "#5c7c96", "#ab8c64", "parted", 0.0),
    (1.0, 0.70, 0.85, 0.00, "#775342", "#3d281b", "#7a7672", "cropped", 0.15),
    (0.0, 0.65, 0.00, 0.85, "#d9b092", "#432b1c", "#7d7976", "side", 0.0),
    (0.9, 0.00, 0.50, 0.10, "#a87a5c", "#76602d", "#241913", "coils", 0.25),
    (0.0, 0.05, 1.00, 0.00, "#694736", "#382113", "#141110", "cropped", 0.0),
    (0.9, 0.00, 0.00, 0.00, "#e5b69e", "#64796c", "#855638", "short", 0.6),
    (0.0, 0.00, 0.15, 0.65, "#c49474", "#4a2d18", "#271a15", "side", 0.0),
    (1.0, 0.35, 0.25, 0.20, "#9d7156", "#402818", "#272321", "short", 0.7),
    (0.0, 0.70, 0.00, 0.00, "#e2b7a3", "#6d8ba1", "#c0bbb4", "swept", 0.0),
    (1.0, 0.60, 0.00, 0.90, "#cda286", "#3d281a", "#605d5b", "swept", 0.15),
    (0.0, 0.00, 0.55, 0.05, "#b5805c", "#7d5a28", "#472a1a", "coils", 0.0),
    (0.9, 0.05, 0.00, 0.05, "#e0b194", "#688498", "#957a55", "swept", 0.3),
    (0.0, 0.55, 0.80, 0.00, "#8c624c", "#402818", "#6e6965", "coils", 0.0),
    (1.0, 0.00, 1.00, 0.00, "#624335", "#342013", "#131010", "coils", 0.2),
)

# Pairs of opposite targets that make a face its own; * stands for both sides.
_FEATURES = """
    nose/nose-scale-horiz-:decr:incr nose/nose-point-:down:up nose/nose-hump-:decr:incr
    nose/nose-point-width-:decr:incr nose/nose-volume-:decr:incr chin/chin-width-:decr:incr
    chin/chin-prominent-:decr:incr chin/chin-bones-:decr:incr cheek/*-cheek-bones-:decr:incr
    cheek/*-cheek-volume-:decr:incr mouth/mouth-lowerlip-volume-:decr:incr
    mouth/mouth-upperlip-volume-:decr:incr mouth/mouth-cupidsbow-:decr:incr eyes/*-eye-eyefold-:down:up
"""


def convert_to_linear_rgb(colour: str) -> np.ndarray:
    """A CSS colour as linear RGB."""
    return (np.array(ImageColor.getrgb(colour)) / 255) ** 2.2


@dataclass(frozen=True)
class Person:
    seed: int
    male: float
    age: float
    african: float
    asian: float
    skin: str
    iris: str
    hair: str
    hairstyle: str
    stubble: float

    def compute_morph_weights(self) -> dict[str, float]:
        """Target weights for `Head.apply_morphs`: a relaxed face with the start of a smile."""
        ancestry = {"african": self.african, "asian": self.asian, "caucasian": 1 - self.african - self.asian}
        weights = {
            f"macrodetails/{origin}-{sex}-{age}": fraction * of_sex * of_age
            for origin, fraction in ancestry.items()
            for sex, of_sex in (("male", self.male), ("female", 1 - self.male))
            for age, of_age in (("old", self.age), ("young", 1 - self.age))
        }
        features = {
            "expression/units/caucasian/mouth-corner-puller": 0.26,
            "mouth/mouth-angles-up": 0.35,
            "eyes/*-eye-scale-incr": 0.35 - 0.1 * self.male,
            "expression/units/caucasian/eye-left-opened-up": 0.25 * self.male,
            "expression/units/caucasian/eye-right-opened-up": 0.25 * self.male,
            "expression/units/caucasian/mouth-compression": 0.12,
            "neck/neck-scale-horiz-decr": 0.4,
            "head/head-fat-decr": 0.1,
            "head/head-scale-horiz-decr": 0.12,
            "head/head-invertedtriangular": 0.25 * (1 - self.male),
            "ears/*-ear-flap-decr": 0.1,
            "head/head-oval": 0.3,
        }
        random = np.random.default_rng(self.seed)
        for feature in _FEATURES.split():
            stem, *ends = feature.split(":")
            features[stem + random.choice(ends)] = random.uniform(0, 0.4)
        return weights | {name.replace("*", side): w for name, w in features.items() for side in "lr"}


PEOPLE = tuple(Person(seed, *row) for seed, row in enumerate(_PERSON_PARAMETERS))
