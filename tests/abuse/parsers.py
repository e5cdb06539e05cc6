"""What the parsers must do with any bytes: refuse them with ValueError, or be right."""

import re

import numpy as np

import cellwise as cw
from cellwise.snippets import _signature

_EINSUM_WORDS = [*"ijkAB,,. ->", "...", "->"]
_SIGNATURE_WORDS = [
    *"axyn()[],: 03_",
    *["->", "mut ", "int32", "real", "float32", "ret", "adj_", "a(n,n)", "x[m]", "y()", ", "],
]


def _text(data, words):
    """ASCII stands for itself, and the other bytes for words of the grammar."""
    return "".join(chr(byte) if byte < 128 else words[byte % len(words)] for byte in data)


def einsum(data):
    """It agrees with NumPy on what is valid, and on the result. Eight bytes choose the shapes."""
    choices, subscripts = data[:8].ljust(8, b"\0"), _text(data[8:40], _EINSUM_WORDS)
    operands = []
    for position, term in enumerate(subscripts.partition("->")[0].split(",")[:8]):
        choice = choices[position]
        rank = sum(map(str.isalpha, term)) + (choice % 3 if "." in term else choice == 255)
        shape = [(2, 2, 2, 2, 2, 1, 3, 0)[(choice >> 2 + axis % 4) % 8] for axis in range(rank)]
        if rank > 6:
            shape[6:] = [1] * (rank - 6)
        operands.append((np.arange(np.prod(shape, dtype=int)) % 7 - position).reshape(shape))
    if np.prod([max(x.size, 1) for x in operands], dtype=float) > 1e5:
        return
    try:
        expected = np.einsum(subscripts.replace("\0", "?"), *operands)  # It would stop at a NUL.
    except ValueError:
        expected = None
    try:
        got = cw.einsum(subscripts, *operands)
    except ValueError:
        assert expected is None, f"{subscripts!r} was refused for {[x.shape for x in operands]}"
        return
    assert expected is not None, f"{subscripts!r} was taken for {[x.shape for x in operands]}"
    np.testing.assert_array_equal(got, expected, subscripts, strict=True)


def _spelling(parameter):
    axes = ",".join(map(str, parameter.axes))
    name = "" if parameter.name == _signature.RETURNED else parameter.name
    shape = f"[{axes}]" if parameter.whole else f"({axes})"
    return "mut " * parameter.mutable + name + shape + f":{parameter.kind}" * bool(parameter.kind)


def signature(data):
    """What it accepts holds only plain names, reads back the same, and loses no character."""
    text = _text(data, _SIGNATURE_WORDS)
    try:
        inputs, outputs = _signature.parse(text)
    except ValueError:
        return
    for parameter in inputs + outputs:
        for word in parameter.name, *parameter.axes:
            assert re.fullmatch(r"[A-Za-z]\w*|\d+", str(word), re.ASCII), text
    respelt = "->".join(",".join(map(_spelling, side)) for side in (inputs, outputs))
    assert _signature.parse(respelt) == (inputs, outputs), text
    assert re.sub(r"[\s,0]|->", "", text) == re.sub(r"[\s,0]|->", "", respelt), text


TARGETS = {"einsum": einsum, "signature": signature}
