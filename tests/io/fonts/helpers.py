import numpy as np
import ots
import uharfbuzz as hb

from bilinear_studio.glyphs.outlines import make_polygon
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.fonts.reading import read_font


def create_bar_glyph(top, advance=0.5):
    return Glyph((make_polygon(np.array([[0.1, 0], [0.2, 0], [0.2, top], [0.1, top]])),), advance)


def measure_advances(path, text):
    buffer = hb.Buffer()
    buffer.add_str(text)
    buffer.guess_segment_properties()
    hb.shape(hb.Font(hb.Face(read_font(path).original)), buffer)
    return [position.x_advance for position in buffer.glyph_positions]


def passes_sanitizer(path):
    return ots.sanitize(str(path), capture_output=True).returncode == 0
