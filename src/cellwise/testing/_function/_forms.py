"""The sizes and dtypes in which a kernel is tried."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

from ..._model._dtypes import COMPLEX, FLOATING, complex_of, epsilon
from ..._model._promotion import dtype_of
from ..._model._signature import Argument, Signature
from .._agreement import Operand
from .._arrays import Home
from .._given import operand
from .._options import LARGEST, dtype_names, is_size, listed
from ._samples import Samples, sizes_in

Sizes = dict[str, int]

# Each tuple gives the first named size, the second and so on. Unequal ones show mixed-up axes.
_DEFAULT_SIZES = ((3,), (2, 3, 4), (9, 7, 3), (1,), (4, 2, 5))
_MOST_ELEMENTS = LARGEST**2


def parse(text: Any) -> Signature:
    if not isinstance(text, str):
        raise TypeError(f'signature must be a string such as "a(n,n), b(n)", not {text!r}')
    try:
        signature = Signature.parse(text)
    except ValueError as error:
        raise ValueError(f"the signature {text!r} is wrong: {error}") from None
    if all(x.whole for x in signature.inputs):
        raise ValueError("the signature needs an input that is a cell, in round brackets")
    signature.check_pure("a kernel under test must leave its inputs; wrap it to write a copy")
    return signature


def forms_of(
    home: Home, signature: Signature, sizes: Any, dtypes: Any, samples: Mapping[str, Samples]
) -> list[tuple[Sizes, str]]:
    """Every size in every dtype. Where each costs compilation, the default sizes take turns."""
    sets, names = _size_sets(signature, sizes, samples), _dtypes_for(home, dtypes, samples)
    if sizes is not None or not home.compiles:
        return [*itertools.product(sets, names)]
    return [*itertools.product(sets[:1], names), *zip(sets[1:3], itertools.cycle(names))]


def _size_sets(signature: Signature, sizes: Any, samples: Mapping[str, Samples]) -> list[Sizes]:
    names = [*dict.fromkeys(a for x in signature.inputs for a in x.axes if isinstance(a, str))]
    sampled = _sampled_sizes(signature, samples)
    if sizes is None:
        usual = [dict(zip(names, itertools.cycle(x))) for x in _DEFAULT_SIZES]
        count = max(len(usual), len(sampled))
        sets = [usual[i % len(usual)] | sampled[i % len(sampled)] for i in range(count)]
    else:
        # A number need not repeat what the samples have settled.
        free = [x for x in names if len({own.get(x) for own in sampled}) > 1 or x not in sampled[0]]
        sets = []
        for request in _requests(sizes, names, free or names):
            fitting = [own for own in sampled if own | request == request | own]
            if not fitting:
                raise ValueError(f"sizes asks for {request}, but inputs has only {sampled}")
            sets += [dict.fromkeys(names, 3) | own | request for own in fitting]
    if not sets:
        raise ValueError("sizes must hold at least one size")
    for own, x in itertools.product(sets, signature.inputs):
        if x.name not in samples and math.prod(x.cell_shape(own)) > _MOST_ELEMENTS:
            raise ValueError(
                f"a cell of {x.name} would have the shape {x.cell_shape(own)}; beyond "
                f"{_MOST_ELEMENTS} elements, give its cells in inputs"
            )
    return [own for i, own in enumerate(sets) if own not in sets[:i]]


def _sampled_sizes(signature: Signature, samples: Mapping[str, Samples]) -> list[Sizes]:
    """The sizes in which every sampled argument has cells."""
    joined: list[Sizes] = [{}]
    for x in (x for x in signature.inputs if x.name in samples):
        own = [sizes_in(x, cell) or {} for cell in samples[x.name].cells]
        before, joined = joined, [a | b for a in joined for b in own if a | b == b | a]
        if not joined:
            raise ValueError(f"in inputs {x.name} has the sizes {own}, but the others {before}")
    return joined


def _requests(sizes: Any, names: list[str], free: list[str]) -> list[Sizes]:
    requests: list[Sizes] = []
    for size in [sizes] if isinstance(sizes, Mapping) else listed(sizes):
        if isinstance(size, Mapping):
            choices = {name: listed(values) for name, values in size.items()}
        else:
            sides = listed(size)
            chosen = free if len(sides) in (1, len(free)) else names
            if len(sides) not in (1, len(chosen)):
                raise ValueError(f"sizes holds {size!r}, but the signature has the sizes {names}")
            choices = {x: [side] for x, side in zip(chosen, itertools.cycle(sides))}
        if unknown := [name for name in choices if name not in names]:
            raise ValueError(f"sizes names {unknown[0]!r}, but the signature has the sizes {names}")
        if not all(map(is_size, itertools.chain(*choices.values()))):
            raise ValueError(f"each size must be from 1 to {LARGEST}, not {size!r}")
        for values in itertools.product(*choices.values()):
            requests.append(dict(zip(choices, map(int, values), strict=True)))
    return requests


def _dtypes_for(home: Home, dtypes: Any, samples: Mapping[str, Samples]) -> list[str]:
    """Most kernels are real, so complex dtypes are tried only if they are asked for or sampled."""
    given = [x.dtype for x in samples.values() if x.dtype in FLOATING]
    if dtypes is None:
        single = any(epsilon(x) > epsilon("float64") for x in given)
        usual = ["float32"] if single else ["float64", "float32"]
        is_complex = any(x in COMPLEX for x in given)
        names = dtype_names(home, None, [*map(complex_of, usual)] if is_complex else usual)
    else:
        names = dtype_names(home, dtypes, FLOATING)
    if not names:
        raise ValueError("dtypes must hold at least one dtype that the device has")
    return names


def operand_of(home: Home, x: Argument, dtype: str, samples: Samples | None) -> Operand:
    """The input in a trial of this dtype. Sampled integers keep their own."""
    integer = "int64" if home.has("int64") else "int32"
    own = dtype_of(x, dtype, integer)
    if samples is not None and not x.kind:
        if samples.dtype in COMPLEX:
            own = complex_of(dtype)
        elif samples.dtype not in FLOATING:
            own = samples.dtype if home.has(samples.dtype) else integer
    if not home.has(own):
        raise ValueError(f"{x.name} would be {own}, which {home.library} does not have here")
    return operand(x, own)
