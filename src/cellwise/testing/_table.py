"""Every operation that the oracle knows. The modules of `_families` fill this table."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._model._typing import Array
from ._definition import Definition
from ._domains import NUMBERS, Domain
from ._measures import Errors

SQUARE, SYSTEM = "a(n,n) -> x(n,n)", "a(n,n), b(n,k) -> x(n,k)"
DEFINITIONS: dict[str, list[Definition]] = {}


def define(
    identities: Any, shapes: str, domain: Domain = NUMBERS, conventions: Any = None, **more: Any
) -> Definition:
    """Enter one way of calling the operation that `identities` is named after."""
    plain = Definition(identities.__name__, shapes, identities, domain, conventions=conventions)
    return add(plain, **more)


def add(model: Definition, **changes: Any) -> Definition:
    definition = replace(model, **changes)
    DEFINITIONS.setdefault(definition.name, []).append(definition)
    if definition.solves and definition.ranks[1] == 2 and not definition.options:
        DEFINITIONS[definition.name].append(on_vectors(definition))
    return definition


def on_vectors(solver: Definition) -> Definition:
    """The form in which b is 1-D."""

    def errors(a: Array, b: Array, *rest: Array, **options: Any) -> Errors:
        *others, x = rest
        return solver.identities(a, b[..., None], *others, x[..., None], **options)

    shapes = solver.shapes.replace(",k)", ")")
    return replace(solver, shapes=shapes, identities=errors, batched=False)


def by_position(function: Callable[..., Any], a: Array, **options: Any) -> Any:
    return function(a, *options.values())


def definitions_of(name: str) -> list[Definition]:
    """The plainest call comes first."""
    if not isinstance(name, str) or name not in DEFINITIONS:
        raise ValueError(f"name must be one of {', '.join(sorted(DEFINITIONS))}, not {name!r}")
    return DEFINITIONS[name]
