"""A hypothesis strategy that corrupts a file's bytes."""

from hypothesis import strategies as st

_REPLACEMENTS = [
    b"",
    b'"',
    b"\n",
    b",",
    b"\0",
    b"\xff\xff",
    b"-",
    b"1e999",
    b"9" * 30,
    b"nan",
    b"<",
    b"null",
    b"[]",
]


@st.composite
def corrupt_bytes(draw, data):
    """Return `data` with one to three ranges replaced, and sometimes truncated."""
    rng = draw(st.randoms(use_true_random=True))
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data) + 1)
        replacement = rng.choice([*_REPLACEMENTS, rng.randbytes(2)])
        data[start : start + rng.choice([len(replacement), len(replacement), 0, 12])] = replacement
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.15 else data)
