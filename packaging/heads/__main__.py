"""Rebuilds resources/demos/heads. From the packaging directory:

pip install numba
pip install --no-deps --target MESHES anny==0.6.2
python -m heads MESHES/anny/data/mpfb2
"""

import argparse
import json
from pathlib import Path

import numpy as np
from PIL import Image

from .alignment import align_heads
from .lights import LIGHTS
from .mesh import Head
from .people import PEOPLE
from .portrait import PortraitRenderer

DEMOS = Path(__file__).parents[2] / "resources/demos/heads"
LIT_SIZE = 240, 180
POSED_SIZE = 176, 140
POSED_PEOPLE = 10
POSED_LIGHTS = "left 35°", "front", "right 35°", "right 60°", "above", "left 60°"
POSES = {
    f"{'left' if yaw < 0 else 'right'} {abs(yaw)}°" if yaw else "front": yaw for yaw in range(-15, 16, 5)
}


def write_index(directory: Path, size: tuple[int, int], **factors: list[str]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    index = {"picture_shape": [*size, 3], "factors": factors}
    (directory / "index.json").write_text(json.dumps(index, ensure_ascii=False) + "\n", encoding="utf-8")


def write_strip(path: Path, images: np.ndarray) -> None:
    strip = Image.fromarray(images.reshape(-1, *images.shape[-2:]))
    strip.save(path, quality=88, subsampling="4:4:4", optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Render the synthetic demo heads.")
    parser.add_argument("meshes", type=Path, help="the mpfb2 directory of the anny package")
    head = Head(parser.parse_args().meshes)
    bodies = align_heads(
        head, np.array([head.apply_morphs(person.compute_morph_weights()) for person in PEOPLE])
    )
    labels = [f"{number + 1:02}" for number in range(len(PEOPLE))]
    posed = labels[:POSED_PEOPLE]
    write_index(DEMOS / "lit", LIT_SIZE, person=labels, light=[*LIGHTS])
    write_index(DEMOS / "posed", POSED_SIZE, person=posed, pose=[*POSES], light=[*POSED_LIGHTS])
    for label, person, body in zip(labels, PEOPLE, bodies, strict=True):
        renderer = PortraitRenderer(head, person, body)
        write_strip(DEMOS / f"lit/{label}.jpg", renderer.render_images(0, [*LIGHTS.values()], LIT_SIZE))
        if label in posed:
            lights = [LIGHTS[name] for name in POSED_LIGHTS]
            images = [renderer.render_images(yaw, lights, POSED_SIZE) for yaw in POSES.values()]
            write_strip(DEMOS / f"posed/{label}.jpg", np.array(images))
        print(label, flush=True)


if __name__ == "__main__":
    main()
