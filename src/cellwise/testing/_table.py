"""Every operation that the oracle knows. It shares no code with the operations themselves."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from .._model._typing import Array
from . import _conventions as conventions
from . import _domains as on
from . import _factorisations as identities
from . import _functions as functions
from ._definition import Definition
from ._measures import Errors

_SQUARE = "a(n,n) -> x(n,n)"
_SYSTEM = "a(n,n), b(n,k) -> x(n,k)"


def _on_vectors(solver: Definition) -> Definition:
    """The form in which b is 1-D."""

    def errors(a: Array, b: Array, *rest: Array, **options: Any) -> Errors:
        *others, x = rest
        return solver.identities(a, b[..., None], *others, x[..., None], **options)

    shapes = solver.shapes.replace(",k)", ")")
    return replace(solver, shapes=shapes, identities=errors, batched=False)


def _solvers() -> Iterator[Definition]:
    inv = Definition("inv", _SQUARE, identities.inv, on.INVERTIBLE, spoil=on.singular)
    yield inv
    solve = replace(inv, name="solve", shapes=_SYSTEM, identities=identities.solve, solves=True)
    yield solve
    yield replace(_on_vectors(solve), name="solve_vector", batched=True)
    for triangle, domain, options in ("lower", on.LOWER, {}), ("upper", on.UPPER, {"upper": True}):
        side: dict[str, Any] = {"triangle": triangle, "options": options}
        yield Definition(
            "cholesky", _SQUARE, identities.cholesky, on.DEFINITE, spoil=on.indefinite, **side
        )
        on_factor = replace(solve, domain=domain, **side)
        yield replace(on_factor, name="solve_triangular", identities=identities.solve_triangular)
        yield replace(on_factor, name="cho_solve", identities=identities.cho_solve, reach=(0.5, 1))
    yield Definition("det", "a(n,n) -> x()", identities.det, on.GENERAL, outgrows=True)
    yield Definition("slogdet", "a(n,n) -> sign(), log():real", identities.slogdet, on.GENERAL)


def _decompositions() -> Iterator[Definition]:
    def define(name: str, shapes: str, domain: on.Domain, **more: Any) -> Definition:
        convention = getattr(conventions, name, None)
        return Definition(
            name, shapes, getattr(identities, name), domain, conventions=convention, **more
        )

    yield define("qr", "a(m,n) -> Q(m,r), R(r,n)", on.GENERAL)
    yield define("qr", "a(m,n) -> Q(m,m), R(m,n)", on.GENERAL, options={"mode": "complete"})
    yield define("eigh", "a(n,n) -> w(n):real, V(n,n)", on.HERMITIAN, triangle="lower")
    yield define("eigvalsh", "a(n,n) -> w(n):real", on.HERMITIAN, triangle="lower")
    yield define("eig", "a(n,n) -> w(n):complex, V(n,n):complex", on.BALANCED, same_bits=False)
    yield define("eigvals", "a(n,n) -> w(n):complex", on.BALANCED, same_bits=False)
    yield define("svd", "a(m,n) -> U(m,m), S(r):real, Vh(n,n)", on.GENERAL)
    reduced = {"full_matrices": False}
    yield define("svd", "a(m,n) -> U(m,r), S(r):real, Vh(r,n)", on.GENERAL, options=reduced)
    yield define("svdvals", "a(m,n) -> S(r):real", on.GENERAL)
    yield define("polar", "a(m,n) -> U(m,n), P(n,n)", on.GENERAL)
    yield define("nearest_rotation", "a(n,n):real -> R(n,n)", on.GENERAL)


def _function(name: str, shapes: str, domain: on.Domain = on.NUMBERS, **more: Any) -> Definition:
    return Definition(name, shapes, getattr(functions, name), domain, **more)


def _with_weights(function: Callable[..., Any], a: Array, b: Array, weights: Array) -> Any:
    return function(a, b, weights=weights)


def _by_position(function: Callable[..., Any], a: Array, **options: Any) -> Any:
    return function(a, *options.values())


def _matrix_functions() -> Iterator[Definition]:
    for domain, options in (on.CLEAR_RANK, {}), (on.GAPPED, {"rtol": on.GAP_TOLERANCE}):
        yield _function("pinv", "a(m,n) -> x(n,m)", domain, options=options)
        yield _function("matrix_rank", "a(m,n) -> rank():index", domain, options=options)
        yield _function("lstsq", "a(m,n), b(m,k) -> x(n,k)", domain, options=options, solves=True)
    weighted = "a(m,n), b(m,k), weights(m):real -> x(n,k)"
    yield Definition(
        "lstsq", weighted, functions.weighted_lstsq, on.TAME, solves=True, invoke=_with_weights
    )
    yield _function("cond", "a(m,n) -> x():real", on.GENERAL)
    yield _function("expm", _SQUARE, on.EXPONENTS, reach=(0,))
    yield _function("expmh", _SQUARE, on.HERMITIAN, triangle="lower", reach=(0,))
    positive: dict[str, Any] = {"triangle": "lower", "spoil": on.indefinite}
    yield _function("sqrtmh", _SQUARE, on.SEMIDEFINITE, **positive)
    yield _function("logmh", _SQUARE, on.DEFINITE, **positive)
    power = _function("powmh", _SQUARE, on.DEFINITE, invoke=_by_position, **positive)
    yield replace(power, options={"p": -0.5})
    yield replace(power, options={"p": 1.5}, reach=(0.6,))


def _norms() -> Iterator[Definition]:
    vector = _function("vector_norm", "x(n) -> norm():real", factorises=False)
    for order in {}, *({"ord": p} for p in (1, 3, math.inf, -1)):
        yield replace(vector, options={"axis": -1, **order})
    matrix = _function("matrix_norm", "a(m,n) -> norm():real", on.GENERAL, factorises=False)
    yield matrix
    for name in "nuc", 1, 2, math.inf, -2:
        yield replace(matrix, options={"ord": name})


def _products() -> Iterator[Definition]:
    plain: dict[str, Any] = {"factorises": False, "same_bits": False}

    def product(name: str, subscripts: str, **more: Any) -> Definition:
        terms, _, result = subscripts.partition("->")
        cells = [f"x{i}({','.join(term)})" for i, term in enumerate(terms.split(","), 1)]
        shapes = f"{', '.join(cells)} -> x({','.join(result)})"
        errors = functions.summed(subscripts, conjugate=name == "vecdot")
        return Definition(
            name, shapes, errors, reach=[1 / len(cells)] * len(cells), **plain, **more
        )

    def einsum(subscripts: str) -> Definition:
        text = "..." + subscripts.replace(",", ",...").replace("->", "->...")
        return product("einsum", subscripts, invoke=lambda function, *x: function(text, *x))

    yield product("matmul", "mn,nk->mk")
    yield product("matvec", "mn,n->m")
    yield product("vecdot", "n,n->")
    yield product("outer", "m,n->mn", batched=False)
    yield product("tensordot", "kmn,mn->k", batched=False)
    yield product("tensordot", "nm,kn->mk", batched=False, options={"axes": ((0,), (1,))})
    yield product("contract", "mn,kn->mk", batched=False)
    yield from map(einsum, ["mn,nk->km", "nn->", "mn,n,kn->mk"])
    yield _function("cross", "x1(3), x2(3) -> x(3)", reach=(0.5, 0.5), **plain)
    yield _function("matrix_transpose", "a(m,n) -> x(n,m)", **plain)
    yield _function("diagonal", "a(m,n) -> x(r)", **plain)
    yield _function("trace", "a(m,n) -> x()", **plain)
    yield _function("trace", "a(m,n) -> x()", options={"offset": -1}, **plain)
    power = _function("matrix_power", _SQUARE, on.TAME, invoke=_by_position, **plain)
    yield replace(power, options={"n": 3}, reach=(1 / 3,))
    yield replace(power, options={"n": -2}, reach=(1 / 2,), spoil=on.singular)


DEFINITIONS: dict[str, list[Definition]] = {}
for _family in _solvers, _decompositions, _matrix_functions, _norms, _products:
    for _definition in _family():
        DEFINITIONS.setdefault(_definition.name, []).append(_definition)
        if _definition.solves and _definition.ranks[1] == 2 and not _definition.options:
            DEFINITIONS[_definition.name].append(_on_vectors(_definition))


def definitions_of(name: str) -> list[Definition]:
    """The plainest call comes first."""
    if not isinstance(name, str) or name not in DEFINITIONS:
        raise ValueError(f"name must be one of {', '.join(sorted(DEFINITIONS))}, not {name!r}")
    return DEFINITIONS[name]
