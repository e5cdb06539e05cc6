"""Having torch or JAX differentiate array code."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from importlib import import_module

from .._model._dtypes import FLOATING
from .._model._primitive import Primitive
from .._model._typing import Array, Arrays, Namespace
from ..reference._cells import conj
from . import adapter_for
from ._adapter import Adapter

# From a list of arrays to a list of floating ones.
Function = Callable[[Arrays], Arrays]


def _of_some(
    function: Function, arrays: Arrays, places: Sequence[int]
) -> Callable[..., tuple[Array, ...]]:
    """The function of the arrays at these places, with the others held fixed."""

    def restricted(*varied: Array) -> tuple[Array, ...]:
        replaced = dict(zip(places, varied, strict=True))
        return tuple(function([replaced.get(i, x) for i, x in enumerate(arrays)]))

    return restricted


def vjp(
    adapter: Adapter, function: Function, arrays: Arrays, places: Sequence[int], seeds: Arrays
) -> list[Array]:
    """The adjoints of the arrays at `places`, in torch's convention. A seed of None is zero."""
    xp = adapter.xp

    def converted(x: Array) -> Array:
        """JAX's complex gradients are the conjugates of torch's and of a snippet's."""
        return conj(xp, x) if adapter.library == "JAX" else x

    restricted, primals = _of_some(function, arrays, places), [arrays[i] for i in places]
    results, pullback = import_module(str(adapter.autodiff)).vjp(restricted, *primals)
    typed = (
        xp.zeros_like(y) if seed is None else xp.astype(seed, y.dtype, copy=False)
        for y, seed in zip(results, seeds, strict=True)
    )
    return [*map(converted, pullback(tuple(map(converted, typed))))]


def jvp(
    adapter: Adapter, function: Function, arrays: Arrays, places: Sequence[int], tangents: Arrays
) -> list[Array]:
    """The results' tangents, from those of the arrays at `places`."""
    library = import_module(str(adapter.autodiff))
    restricted, primals = _of_some(function, arrays, places), [arrays[i] for i in places]
    if adapter.transposes_tangents:
        return list(library.jvp(restricted, primals, list(tangents))[1])
    # torch.func.jvp cannot run within a dual level. The pullback is linear, so transpose it.
    results, pullback = library.vjp(restricted, *primals)
    _, transposed = library.vjp(pullback, tuple(map(adapter.xp.zeros_like, results)))
    return list(transposed(tuple(tangents))[0])


class ByReference(Primitive):
    """A primitive with no rule. The framework differentiates array code with the same results."""

    has_own_modes = True

    @property
    def needs_results(self) -> bool:
        return False

    def _adapter(self, arrays: Arrays) -> Adapter:
        return adapter_for(self.name, "", arrays[0])

    @abstractmethod
    def _by_reference(self, arrays: Arrays) -> list[Array]:
        """The floating results, in array code that the library can differentiate."""

    def push_forward(self, inputs: Arrays, results: Arrays, tangents: Arrays) -> Arrays:
        places = [i for i, x in enumerate(tangents) if x is not None]
        given = [tangents[i] for i in places]
        return jvp(self._adapter(inputs), self._by_reference, inputs, places, given)

    def pull_back(self, xp: Namespace, inputs: Arrays, results: Arrays, adjoints: Arrays) -> Arrays:
        adapter = self._adapter(inputs)
        places = [i for i, x in enumerate(inputs) if adapter.specify(x).dtype in FLOATING]
        found = vjp(adapter, self._by_reference, inputs, places, adjoints)
        return [*map(dict(zip(places, found, strict=True)).get, range(len(inputs)))]
