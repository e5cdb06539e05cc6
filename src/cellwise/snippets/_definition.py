"""What a user wrote, checked: a native function as data."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._engine._dispatch import DEVICES
from .._engine._operation import Operation, operations
from .._model._shapes import Labels
from .._model._signature import Argument, Signature
from ._clashes import Unit, why_clashing
from ._signature import check_name, parse, size_names
from ._text import words

MAX_BLOCK_DIM = 1024

Text = str | Mapping[str, str]

_OF_A_BLOCK = re.compile(r"__shared__|__syncthreads\w*")
_ONLY_CUDA = re.compile(
    rf"{_OF_A_BLOCK.pattern}|threadIdx|blockIdx|blockDim|gridDim|__syncwarp|__\w+_sync|__device__"
    r"|atomic(Add|Sub|Min|Max|Exch|CAS|And|Or|Xor)"
)


class Code(NamedTuple):
    """A function's snippets for one device."""

    snippet: str | None
    adj_snippet: str | None
    replay_snippet: str | None


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    code: Mapping[str, Code]
    header: str
    uses: tuple["Definition", ...]
    block_dim: int | None
    reference: Callable[..., Any] | None
    memo: dict[Any, Any] = field(default_factory=dict, repr=False)
    """Kernels and the like, which go when the function does."""

    @property
    def mutates(self) -> bool:
        return any(x.mutable for x in self.inputs)

    @functools.cached_property
    def names(self) -> list[str]:
        return [x.name for x in self.inputs]

    @property
    def differentiable(self) -> list[int]:
        """The places of the inputs that have adjoints."""
        return [i for i, x in enumerate(self.inputs) if x.has_adjoint]

    @property
    def seeded(self) -> list[Argument]:
        """The results that have adjoints, which are the *seeds* of the backward pass."""
        return [x for x in self.outputs if x.has_adjoint]

    @property
    def has_adj_snippet(self) -> bool:
        """For any device."""
        return any(code.adj_snippet is not None for code in self.code.values())

    def backward_labels(self, forward: Labels, kept: int) -> Labels:
        """The labels of a backward pass that is given the first `kept` results."""
        inputs, outputs = forward
        seeds = (t for x, t in zip(self.outputs, outputs, strict=True) if x.has_adjoint)
        adjoints = tuple(inputs[i] for i in self.differentiable)
        return Labels((*inputs, *outputs[:kept], *seeds), adjoints)

    @property
    def signature(self) -> Signature:
        return Signature(self.inputs, self.outputs)

    @functools.cached_property
    def why_not_split(self) -> str | None:
        """Why parts of a batch cannot be computed apart, as chunks and shards are."""
        if self.mutates or any(x.whole for x in self.outputs):
            return "it writes a mut argument or a whole result"
        if any("tid" in self.mentions(d, False) | self.mentions(d, True) for d in DEVICES):
            return "it reads tid"
        return "it states block_dim" if self.block_dim else None

    def kernels(self, device: str, backward: bool) -> list[Operation]:
        """The operations of `cellwise.linalg` that a pass mentions."""
        mentioned = self.mentions(device, backward)
        return [x for x in operations().values() if x.in_snippets in mentioned]

    def keeps_results(self, device: str) -> bool:
        """Whether the backward pass starts from the forward results, or computes them again."""
        stated = self.code[device].replay_snippet is not None
        return stated or any(x.whole for x in self.outputs)

    @property
    def is_given_results(self) -> bool:
        """Whether the backward pass gets them. JAX decides that before it knows the device."""
        return any(map(self.keeps_results, DEVICES))

    def parts(self, device: str, backward: bool) -> list[tuple["Definition", str]]:
        """Each function and field of `Code` that a pass needs, callees first."""
        return list(dict.fromkeys(self._parts(device, not backward, backward)))

    def _parts(
        self, device: str, forward: bool, backward: bool
    ) -> Iterator[tuple["Definition", str]]:
        code = self.code[device]
        fields = ["snippet"] * (forward or (backward and not self.keeps_results(device)))
        if backward:
            fields += ["replay_snippet"] * bool(code.replay_snippet) + ["adj_snippet"]
        mentioned = frozenset().union(*(words(getattr(code, name)) for name in fields))
        for used in self.uses:
            adjoint = f"adj_{used.name}" in mentioned
            called = used.name in mentioned or (adjoint and not used.mutates)
            yield from used._parts(device, called, adjoint)
        yield from ((self, name) for name in fields)

    def texts(self, device: str, backward: bool) -> list[str]:
        """All the user's code in a pass."""
        parts = self.parts(device, backward)
        headers = dict.fromkeys(function.header for function, _ in parts)
        return [*headers, *(getattr(f.code[device], name) or "" for f, name in parts)]

    def mentions(self, device: str, backward: bool) -> frozenset[str]:
        return frozenset().union(*map(words, self.texts(device, backward)))

    def why_missing(self, device: str, backward: bool) -> str | None:
        """Why there is no code for a pass on this device."""
        for function, name in self.parts(device, backward):
            if getattr(function.code[device], name) is None:
                others = [d for d in DEVICES if getattr(function.code[d], name) is not None]
                if others:
                    return f"the {name} of {function.name} is for {others[0].upper()} only"
                return f"{function.name} has no {name}"
        return None

    def synchronises(self, backward: bool) -> bool:
        return any(word.startswith("__syncthreads") for word in self.mentions("cuda", backward))


def define(
    name: str,
    signature: str,
    texts: Mapping[str, Text | None],
    uses: tuple[Definition, ...],
    header: str,
    block_dim: int | None,
    reference: Callable[..., Any] | None,
) -> Definition:
    """Check the decorator's arguments. `texts` has the fields of `Code`."""
    for label, value in (("signature", signature), ("header", header)):
        if not isinstance(value, str):
            raise TypeError(f"{name}: {label} must be a string, not {type(value).__name__}")
    try:
        inputs, outputs = parse(signature)
    except ValueError as error:
        raise ValueError(f"{name}: in the signature {signature!r}, {error}") from None
    per_field = [_per_device(name, label, texts[label], header) for label in Code._fields]
    code = {device: Code(*(each.get(device) for each in per_field)) for device in DEVICES}
    block_dim = _block_dim(name, block_dim, uses)
    definition = Definition(name, inputs, outputs, code, header, uses, block_dim, reference)
    _check_uses(definition)
    _check_clashes(definition)
    _check_code(definition)
    return definition


def _per_device(name: str, label: str, text: Text | None, header: str) -> Mapping[str, str]:
    if text is None and label != "snippet":
        return {}
    if isinstance(text, str):
        mentioned = words(text) | words(header)
        guarded = "__CUDA_ARCH__" in mentioned or "__CUDACC__" in mentioned
        only_cuda = not guarded and any(map(_ONLY_CUDA.fullmatch, mentioned))
        return dict.fromkeys(["cuda"] if only_cuda else DEVICES, text)
    if not isinstance(text, Mapping) or not all(isinstance(x, str) for x in text.values()):
        raise TypeError(f"{name}: {label} must be a string, or a dict of one for each device")
    if not text or set(text) - set(DEVICES):
        raise ValueError(f'{name}: the keys of {label} must be "cpu" or "cuda", not {list(text)}')
    return dict(text)


def _block_dim(name: str, given: int | None, uses: tuple[Definition, ...]) -> int | None:
    if given is not None and (type(given) is not int or not 1 <= given <= MAX_BLOCK_DIM):
        raise ValueError(
            f"{name}: block_dim must be an integer from 1 to {MAX_BLOCK_DIM}, not {given!r}"
        )
    stated = {given, *(used.block_dim for used in uses)} - {None}
    if len(stated) > 1:
        raise ValueError(f"{name}: it and the functions it uses state different block_dim values")
    return stated.pop() if stated else None


def _check_uses(definition: Definition) -> None:
    taken = {x.name for x in definition.inputs + definition.outputs}
    for used in definition.uses:
        try:
            check_name(used.name)
        except ValueError as error:
            raise ValueError(f"{definition.name}: in uses, {error}") from None
        if used.name in taken:
            raise ValueError(f"{definition.name}: in uses, {used.name} names two things")
        taken.add(used.name)


def _check_clashes(definition: Definition) -> None:
    for device in DEVICES:
        units: dict[Definition, Unit] = {}
        _add_units(definition, device, units)
        if (reason := why_clashing(units.values())) is not None:
            raise ValueError(f"{definition.name}: {reason}")


def _add_units(function: Definition, device: str, units: dict[Definition, Unit]) -> Unit:
    if function not in units:
        used = [_add_units(callee, device, units) for callee in function.uses]
        parameters = function.inputs + function.outputs
        names = [x.name for x in parameters] + [callee.name for callee in function.uses]
        units[function] = Unit(
            function.name,
            function.header,
            [text for text in function.code[device] if text],
            frozenset(["T", "tid", *size_names(parameters), *names]),
            frozenset(used).union(*(unit.callees for unit in used)),
        )
    return units[function]


def _check_code(definition: Definition) -> None:
    name = definition.name
    for device, code in definition.code.items():
        if code.replay_snippet is not None and not definition.has_adj_snippet:
            raise ValueError(f"{name}: replay_snippet runs before adj_snippet, which is missing")
        runs_backward = code.snippet is not None and code.adj_snippet is not None
        if runs_backward and definition.mutates and code.replay_snippet is None:
            raise ValueError(
                f"{name}: the backward pass would run snippet again and repeat its writes to a mut "
                f'argument; give replay_snippet to run instead on {device}, or "" for nothing'
            )
    mentioned = frozenset().union(*map(words, definition.code["cuda"]))
    if definition.block_dim is None and any(map(_OF_A_BLOCK.fullmatch, mentioned)):
        raise ValueError(f"{name}: a snippet with __shared__ or __syncthreads must state block_dim")
