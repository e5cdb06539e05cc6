"""A table of every aspect of the contract, for each function of a module."""

import argparse
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ._arrays import DTYPES, Home
from ._aspects import ASPECTS
from ._check import SIZES, cases_of, check_aspects, check_gradients, small
from ._options import check_gradients_option
from ._table import DEFINITIONS

# Other libraries give other meanings to the names beyond the standard, such as lstsq.
STANDARD = """
    cholesky cross det diagonal eig eigh eigvals eigvalsh inv matmul matrix_norm matrix_power
    matrix_rank matrix_transpose outer pinv qr slogdet solve svd svdvals tensordot trace vecdot
    vector_norm
""".split()  # noqa: SIM905
_LIBRARIES = {"torch": "torch", "jax": "jax.numpy", "cupy": "cupy", "dask": "dask.array"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m cellwise.testing",
        description="Print how the functions of a linalg module fare. Exits with 1 on a failure.",
    )
    add = parser.add_argument
    add("module", help="such as numpy.linalg, torch.linalg or jax.numpy.linalg")
    add("--xp", help="the library whose arrays it takes (default: by its name, or else numpy)")
    add("--level", choices=["accuracy", "contract"], default="contract")
    add("--only", nargs="+", choices=sorted(DEFINITIONS), metavar="NAME", help="default: standard")
    add("--dtypes", nargs="+", choices=DTYPES)
    add("--sizes", nargs="+", type=int, default=SIZES, metavar="N")
    add("--gradients", action="store_true", help="also test derivatives, in torch or JAX")
    add("--verbose", action="store_true", help="show the input of each failure")
    return parser


def _library_of(module: str) -> str:
    packages = module.removeprefix("array_api_compat.").split(".")
    return (
        packages[0] if packages[0] == "array_api_strict" else _LIBRARIES.get(packages[0], "numpy")
    )


def _row(cells: Sequence[str]) -> str:
    name, *marks = cells
    return f"| {name:16} | " + " | ".join(f"{mark:11}" for mark in marks) + " |"


def main(arguments: Sequence[str]) -> int:
    parser = _parser()
    given = parser.parse_args(arguments)
    try:
        module = pkgutil.resolve_name(given.module)
        home = Home(import_module(given.xp or _library_of(given.module)))
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        parser.error(f"cannot load {given.module} and its library: {error}")
    module = getattr(module, "linalg", module)
    names = given.only or STANDARD
    if not any(hasattr(module, name) for name in names):
        parser.error(f"{given.module} has none of {', '.join(names)}")
    try:
        failures = _survey(module, names, home, given)
    except ValueError as error:
        parser.error(str(error))
    for failure in failures:
        print(f"\n{failure}" if given.verbose else f"- {failure.splitlines()[0][:150]}")
    return 1 if failures else 0


def _survey(module: Any, names: Sequence[str], home: Home, given: argparse.Namespace) -> list[str]:
    aspects = ["accuracy"] if given.level == "accuracy" else list(ASPECTS)
    check_gradients_option(home, given.gradients)
    aspects += ["gradients", "ties"] * given.gradients
    dtypes = given.dtypes or [dtype for dtype in DTYPES if home.has(dtype)]
    print(f"{given.module}, in {', '.join(dtypes)}\n")
    print(_row(["function", *aspects]), _row(["-" * 16, *["-" * 11] * len(aspects)]), sep="\n")
    failures = []
    for name in names:
        if not hasattr(module, name):
            print(_row([name, *["missing"] * len(aspects)]))
            continue
        marks, cases = [], cases_of(name, getattr(module, name), home, dtypes, given.sizes)
        for aspect in aspects:
            try:
                if aspect in ASPECTS:
                    check_aspects(cases, [aspect])
                else:
                    chosen = small(cases, home) if given.sizes is SIZES else cases
                    check_gradients(chosen, [aspect], allows_nan=given.level == "accuracy")
                marks.append("pass")
            except AssertionError as failure:
                marks.append("FAIL")
                failures.append(str(failure))
        print(_row([name, *marks]))
        sys.stdout.flush()
    print()
    return failures
