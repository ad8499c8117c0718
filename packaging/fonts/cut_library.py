"""Cut the training fonts in families.txt, and the demo font, from npm's @fontsource packages.

python packaging/fonts/cut_library.py DOWNLOADS
"""

import argparse
import io
import json
import re
import subprocess
import tarfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pathops
from fontTools.pens.qu2cuPen import Qu2CuPen
from fontTools.ttLib import TTFont

from bilinear_studio.glyphs.characters import DRAFTED
from bilinear_studio.glyphs.outlines import OutlinePen, add_extrema, simplify_glyph
from bilinear_studio.glyphs.typeface import Glyph, Typeface
from bilinear_studio.io.fonts.library import FontCredit, FontLibrary, write_library

HERE = Path(__file__).parent
RESOURCES = HERE.parents[1] / "resources"
DEMO = "young-serif@5.3.0 serif 400"
LIBRARY_CHARACTERS = " " + DRAFTED + "\u0131"
GRANT = "This Font Software is licensed under the SIL Open Font License"
OFL = re.compile("ofl|openfont", re.IGNORECASE)
RESERVED = re.compile(r"reserved\s+(font\s+)?name", re.IGNORECASE)
WEIGHTS = ["Thin", "ExtraLight", "Light", "Regular", "Medium", "SemiBold", "Bold", "ExtraBold", "Black"]


def read_family_lines() -> list[str]:
    return [line for line in (HERE / "families.txt").read_text().splitlines() if not line.startswith("#")]


def get_font_file_name(cut: str) -> str:
    return f"latin-{cut[:3]}-{'italic' if cut.endswith('i') else 'normal'}.woff2"


def fetch_package(package: str, downloads: Path) -> dict[str, bytes]:
    """The files of `package`, such as "jost@5.3.0", by name, without the other scripts' fonts."""
    path = downloads / f"fontsource-{package.replace('@', '-')}.tgz"
    if not path.exists():
        subprocess.run(["npm", "pack", "--silent", f"@fontsource/{package}"], cwd=downloads, check=True)
    member_pattern = re.compile(r"(LICENSE|metadata\.json|latin-\d+-\w+\.woff2)$")
    with tarfile.open(path) as archive:
        return {
            match[1]: stream.read()
            for member in archive
            if (match := member_pattern.search(member.name)) and (stream := archive.extractfile(member))
        }


def draw_as_cubics(path: pathops.Path, pen: OutlinePen, tolerance: float) -> None:
    cubic = Qu2CuPen(pen, tolerance, all_cubic=True)
    for verb, points in path.segments:
        if verb == "qCurveTo" and points[-1] is None:  # Qu2CuPen needs a node to start from
            start = tuple((a + b) / 2 for a, b in zip(points[-2], points[0], strict=True))
            cubic.moveTo(start)
            points = (*points[:-1], start)
        getattr(cubic, verb)(*points)


def extract_glyphs(font: TTFont) -> dict[str, Glyph]:
    """Overlap-free cubics, within a thousandth of an em of the font's quadratics."""
    outlines, names, em = font.getGlyphSet(), font.getBestCmap(), font["head"].unitsPerEm
    glyphs = {}
    for character in LIBRARY_CHARACTERS:
        if ord(character) in names:
            outline, path, pen = outlines[names[ord(character)]], pathops.Path(), OutlinePen()
            outline.draw(path.getPen(glyphSet=outlines))
            path.simplify(fix_winding=True)
            draw_as_cubics(path, pen, em / 1000)
            glyph = add_extrema(simplify_glyph(pen.get_glyph(outline.width, em)))
            if glyph.contours or character == " ":
                glyphs[character] = glyph
    return glyphs


def extract_family(downloads: Path, line: str) -> list[tuple[Typeface, FontCredit]]:
    package, category, *cuts = line.split()
    files = fetch_package(package, downloads)
    metadata = json.loads(files["metadata.json"])
    notice, grant, _ = files["LICENSE"].decode().partition(GRANT)
    faces = []
    for cut in cuts:
        italic = cut.endswith("i")
        font = TTFont(io.BytesIO(files[get_font_file_name(cut)]))
        owner, terms, link = (font["name"].getDebugName(number) or "" for number in (0, 13, 14))
        # A package can claim the OFL for a font whose own records name another licence.
        if not (grant and OFL.search(link)) or RESERVED.search(notice + owner + terms):
            raise SystemExit(f"{package} is not under the OFL, or has a Reserved Font Name")
        name = f"{metadata['family']} {WEIGHTS[int(cut[0]) - 1]}{' Italic' * italic}"
        credit = FontCredit(metadata["family"], category, " ".join((owner or notice).split()))
        faces.append((Typeface(name.replace("Regular Italic", "Italic"), extract_glyphs(font)), credit))
    return faces


def build_library(lines: list[str], downloads: Path) -> FontLibrary:
    with ProcessPoolExecutor() as pool:
        faces = [face for family in pool.map(partial(extract_family, downloads), lines) for face in family]
    terms = fetch_package(lines[0].split()[0], downloads)["LICENSE"].decode().partition(GRANT)[2]
    return FontLibrary(
        tuple(face for face, _ in faces), {face.name: credit for face, credit in faces}, GRANT + terms
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("downloads", type=Path, help="a directory to keep the packages in")
    downloads = parser.parse_args().downloads
    downloads.mkdir(parents=True, exist_ok=True)
    write_library(build_library(read_family_lines(), downloads), RESOURCES / "fonts")
    write_library(build_library([DEMO], downloads), RESOURCES / "demos/font")


if __name__ == "__main__":
    main()
