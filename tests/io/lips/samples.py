import csv

import numpy as np

from bilinear_studio import (
    Interval,
    Tier,
    Track,
)
from tests.talker import create_ellipse

SHORT_TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"

0
1
<exists>
2
"IntervalTier"
"phones"
0
1
2
0
0.25
""
0.25
1
"ʃ ""a"" b"
"TextTier"
"bursts"
0
1
1
0.5
"p\""""

LONG_TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = 1
tiers? <exists>
size = 2
item []:
    item [1]:
        class = "IntervalTier"
        name = "phones"
        xmin = 0
        xmax = 1
        intervals: size = 2
        intervals [1]:
            xmin = 0
            xmax = 0.25
            text = ""
        intervals [2]:
            xmin = 0.25
            xmax = 1
            text = "ʃ ""a"" b"
    item [2]:
        class = "TextTier"
        name = "bursts"
        xmin = 0
        xmax = 1
        points: size = 1
        points [1]:
            number = 0.5
            mark = "p"
"""

TIERS = [Tier("phones", (Interval(0.25, 1, 'ʃ "a" b'),)), Tier("bursts", (Interval(0.5, 0.5, "p"),))]

CONTOURS = np.array([create_ellipse(60, 30), np.full((40, 2), np.nan), create_ellipse(50, 20)])

TRACK = Track(np.array([0, 0.04, 0.5]), CONTOURS, np.array([0.9, 0, 0.8]), pixel_aspect=2)


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def create_track_with_gap():
    """Five frames at 25 Hz, of which frame 1 is a keyframe and frame 2 has no mouth."""
    contours = np.array([create_ellipse(40, height, centre=32 + 24j) for height in (12, 20, np.nan, 16, 16)])
    return Track(np.arange(5) / 25, contours, np.ones(5), keyframes=np.arange(5) == 1)
