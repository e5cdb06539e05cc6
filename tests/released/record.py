"""Record what a release promises to keep: its pickles, and the signatures of its public names.

Run it with the Python that has the release installed, and commit the folder that it writes:

    python tests/released/record.py tests/released/<commit>
"""

import inspect
import json
import pickle
import sys
from pathlib import Path

import numpy as np

import cellwise as cw

MATRICES = np.array([[[4.0, 1.0], [1.0, 3.0]], [[2.0, 0.0], [0.0, 1.0]]])
ONE_SINGULAR = np.array([[[2.0]], [[0.0]]])
RESULT_TUPLES = ("eig", "eigh", "polar", "qr", "slogdet", "svd")


def public_objects(owner=cw, prefix="cellwise"):
    """Yield each public function and class, with its dotted name."""
    for name in owner.__all__:
        found = getattr(owner, name)
        if inspect.ismodule(found):
            yield from public_objects(found, f"{prefix}.{name}")
        else:
            yield f"{prefix}.{name}", found


def native_functions():
    """A function with no reference, and one that has a reference and calls the first.

    That reference pickles by name. One that pickles by value would suit only one Python version.
    """

    @cw.native("x() -> y()", "y = ONE * trunc(x);", header="constexpr int ONE = 1;")
    def truncated(x): ...

    split = cw.native(
        "x() -> fraction(), whole()",
        "whole = truncated(x); fraction = x - whole;",
        "adj_x += adj_fraction;",
        uses=[truncated],
    )(np.modf)
    return truncated, split


def _raised(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return error
    raise AssertionError(f"{function} did not raise")


def stored_objects():
    truncated, split = native_functions()
    broken = cw.native("x() -> y()", "y = nothing;")(lambda x: x)
    return {
        "functions": dict(public_objects()),
        "namespace's einsum": cw.array_namespace(MATRICES).einsum,
        "results": {name: getattr(cw.linalg, name)(MATRICES) for name in RESULT_TUPLES},
        "error": _raised(cw.linalg.inv, ONE_SINGULAR),
        "compile error": _raised(broken, np.ones(1)),
        "native without reference": truncated,
        "native": split,
        "native result": split(np.array([1.5, -2.25])),
        "explanation": cw.explain(cw.linalg.inv, MATRICES),
        "dim3": cw.launch.Dim3(4, 2),
    }


def signatures():
    """For each public callable: the name, kind and default of each parameter."""
    native = type(native_functions()[0])
    methods = {f"native.{x}": getattr(native, x) for x in ("__call__", "vjp", "check", "source")}
    fused = type(cw.fuse("x()")(np.sin))
    methods |= {f"fused.{x}": getattr(fused, x) for x in ("__call__", "check", "source")}
    explanation = {"explanation": type(cw.explain(cw.linalg.inv, MATRICES))}
    return {
        name: [
            f"{x.name} {x.kind.name.lower()}"
            + ("" if x.default is x.empty else f" = {x.default!r}")
            for x in inspect.signature(function).parameters.values()
        ]
        for name, function in (dict(public_objects()) | methods | explanation).items()
        if function is not np.linalg.LinAlgError
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    (folder / "objects.pickle").write_bytes(pickle.dumps(stored_objects(), protocol=4))
    lines = (f" {json.dumps(name)}: {json.dumps(x)}" for name, x in signatures().items())
    (folder / "signatures.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
