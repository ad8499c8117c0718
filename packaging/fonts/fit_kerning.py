"""Learn resources/fonts/kerning.npz from the kerning that the training fonts' designers made.

python packaging/fonts/fit_kerning.py DOWNLOADS
"""

import argparse
import io
import string
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from cut_library import RESOURCES, fetch_package, get_font_file_name, read_family_lines
from fontTools.ttLib import woff2

from bilinear_studio.glyphs.characters import QUOTES_AND_DASHES
from bilinear_studio.glyphs.kerning import Kerning, fit_kerner
from bilinear_studio.io.fonts.kerning import measure_shaped_kerning
from bilinear_studio.io.fonts.library import bundled_library

KERNED = set(string.ascii_letters + ".,:;!?'\"-()/" + QUOTES_AND_DASHES)
"""Figures are left out, so that columns of them stay in line."""
REQUIRED_PAIRS = ("AV", "To", "LT")


def read_designer_kerning(downloads: Path) -> Iterator[Kerning]:
    """That of each face, in the library's order."""
    for line in read_family_lines():
        package, _, *cuts = line.split()
        files = fetch_package(package, downloads)
        for cut in cuts:
            woff2.decompress(io.BytesIO(files[get_font_file_name(cut)]), plain := io.BytesIO())
            yield measure_shaped_kerning(plain.getvalue(), map("".join, product(KERNED, repeat=2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("downloads", type=Path, help="the directory that cut_library.py was given")
    faces = zip(
        bundled_library().typefaces, read_designer_kerning(parser.parse_args().downloads), strict=True
    )
    fonts = [
        (face.glyphs, kerning)
        for face, kerning in faces
        if face.glyphs.keys() >= KERNED and all(pair in kerning for pair in REQUIRED_PAIRS)
    ]
    kerner = fit_kerner(fonts)
    weights, limits = kerner.weights.astype(np.float32), kerner.limits.astype(np.float32)
    np.savez_compressed(RESOURCES / "fonts/kerning.npz", pairs=kerner.pairs, weights=weights, limits=limits)
    print(f"{len(kerner.pairs)} pairs, from {len(fonts)} faces")


if __name__ == "__main__":
    main()
