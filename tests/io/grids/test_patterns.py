from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.grids.pattern_inference import infer_pattern
from bilinear_studio.io.grids.patterns import FileNamePattern


@pytest.mark.parametrize(
    ("pattern", "name", "labels"),
    [
        ("{person}/*_{light}.pgm", "b01/b01_A+005E-10.PGM", ("b01", "A+005E-10")),
        ("{person}/*_{light}.pgm", "b01/b01_x.png", None),
        ("{person}/*{tilt}{pan}", "Person01/person01100-90+0.jpg", ("Person01", "-90", "+0")),
        ("{person}/*{tilt}{pan}.jpg", "Person01/person01146+0+0.jpg", ("Person01", "+0", "+0")),
        ("p{id:2}{series:1}*", "deep/er/p01146.jpg", ("01", "1")),
        ("{letter}{size}", "ab12.png", ("ab", "12")),
        ("{a}\\{a}_{b}", "x_y/x_y_z.png", ("x_y", "z")),
        ("{a}/{a}_{b}", "x/y_z.png", None),
        ("{a}_{b:word}", "van_gogh_left.png", ("van_gogh", "left")),
        ("[1]/{a}.{b}", "[1]/subject01.happy", ("subject01", "happy")),
        ("{a}/**/{b}.*", "x/y/z/w.png", ("x", "w")),
    ],
)
def test_match_labels_extracts_fields(pattern, name, labels):
    assert FileNamePattern(pattern).match_labels(name) == labels


@pytest.mark.parametrize("pattern", ["{a/{b}", "{}/{b}", "{a:z}/{b}", "{a}/b}"])
def test_file_name_pattern_rejects_invalid_syntax(pattern):
    with pytest.raises(InputError):
        FileNamePattern(pattern)


@given(st.text("{}*?/:a2_.([\\", max_size=12))
def test_file_name_pattern_compiles_or_raises_input_error(text):
    try:
        pattern = FileNamePattern(text)
    except InputError:
        return
    labels = pattern.match_labels("a/a_2.png")
    assert labels is None or len(labels) == len(pattern.fields)


@pytest.mark.parametrize(
    ("template", "factors", "names"),
    [
        ("obj{0}__{1}.png", [range(1, 12), range(5)], ["object", "view"]),
        ("b{0}/b{0}_P00A{1}.pgm", [range(3), ["+000E+00", "-110E+15", "+005E-10"]], ["subject", "light"]),
        (
            "{0}/{0}_{1}_{2}_2.pgm",
            [["an2i", "bpm"], ["left", "up"], ["sad", "happy"]],
            ["subject", "pose", "expression"],
        ),
        ("subject0{0}.{1}", [range(3), ["happy", "sad", "wink"]], ["subject", "expression"]),
        ("P{0}/p{0}{n}{1}{2}.jpg", [["01", "02"], ["-30", "+0"], ["-15", "+0", "+15"]], None),
        ("s{0}c{1}.png", [range(3), range(12)], None),
        ("{0}-{1}.png", [["ann", "bob"], range(3)], None),
        ("{0}_{1}.png", [["ann", "bob"], [-30, 0, 30]], None),
        ("{0}_{1}.png", [["ann", "bob"], ["-1.5", "+0.5", "+2.5"]], None),
        ("{0}_{1}.png", [["van_gogh", "monet", "de_la_tour"], "abc"], None),
        ("{0}_{1}.png", [["ann", "bob"], ["top", "far_left", "far_right"]], None),
        ("{0}/{0}_{1}.png", [["van_gogh", "monet"], "abc"], None),
        ("{0}/{0}_{1}.png", [["ann", "bob"], ["top", "far_left", "far_right"]], None),
        ("{0}/{1}_{0}.png", [["ann", "bob"], "abc"], None),
        ("{0}/img_{0}_{1}.png", [["ann", "bob"], "abc"], None),
        ("all/{0}/{1}/{2}.png", ["ab", "cd", "ef"], ["style", "content", "factor3"]),
        ("{0}/{1}/photo.png", ["ab", "cd"], None),
        ("IMG_{n}_{0}_{1}.JPG", [["ann", "bob"], "abc"], None),
        ("{0} ({1}).png", [["ann", "bob"], range(3)], None),
    ],
)
def test_infer_pattern_finds_factors(template, factors, names):
    files = [template.format(*cell, n=n) for n, cell in enumerate(product(*factors))]
    pattern = FileNamePattern(infer_pattern(files))
    columns = zip(*map(pattern.match_labels, files), strict=True)
    assert [len(set(column)) for column in columns] == [len(factor) for factor in factors]
    assert names in (None, pattern.fields)


LABELS = st.lists(st.text("ab1_-+. {}*[é顔", min_size=1, max_size=6), min_size=2, max_size=4, unique=True)


@given(LABELS, LABELS)
def test_infer_pattern_preserves_any_labels_in_style_content_layout(styles, contents):
    cells = list(product(styles, contents))
    files = [f"{style}/{content}.png" for style, content in cells]
    assert list(map(FileNamePattern(infer_pattern(files)).match_labels, files)) == cells


def test_infer_pattern_does_not_split_names_of_sparse_style_content_layout():
    files = ["a/x_1.png", "a/x_2.png", "a/y_1.png", "a/y_2.png", "b/x_1.png"]
    assert infer_pattern(files) == "{style}/{content}"


@given(st.lists(st.text("ab1+-_./{*é\udcfc", min_size=1, max_size=7), min_size=1, max_size=8))
def test_infer_pattern_returns_valid_pattern_or_none(names):
    text = infer_pattern([name + ".png" for name in names])
    assert text is None or len(FileNamePattern(text).fields) >= 2
