from hypothesis import given
from hypothesis import strategies as st

from bilinear_studio.io.names import create_file_names, sort_naturally


def test_sort_naturally_orders_embedded_numbers_by_value():
    assert sort_naturally(["img0777", "img744", "Img9"]) == ["Img9", "img744", "img0777"]
    assert sort_naturally(["+15", "-5", "0", "-30", "2.5"]) == ["-30", "-5", "0", "2.5", "+15"]
    assert sort_naturally(["A+005", "A-110", "A-005"]) == ["A-110", "A-005", "A+005"]
    assert sort_naturally(["s-10", "s-2"]) == ["s-2", "s-10"]


def test_create_file_names_keeps_valid_labels_and_numbers_collisions():
    labels = ["Müller [1]", "a", "A", "a (2)", "../x", "nul", "", "end.", "COM¹ .txt"]
    assert create_file_names(labels) == [
        "Müller [1]",
        "a",
        "A (3)",
        "a (2)",
        "_._x",
        "_nul",
        "_",
        "end_",
        "_COM¹ .txt",
    ]


@given(st.lists(st.text("aA./\\: é\n", max_size=3) | st.text(max_size=300), max_size=12))
def test_create_file_names_returns_unique_single_components(labels):
    names = create_file_names(labels)
    assert len({name.casefold() for name in names}) == len(labels)
    for name in names:
        assert 0 < len(name.encode()) < 240 and name[0] != "." and not set(name) & set("/\\:\0")
