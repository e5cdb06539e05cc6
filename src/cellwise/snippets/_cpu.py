"""Running a pass on the core."""

import ctypes
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _dtypes
from .._cache import Unwritable
from .._errors import CompileError
from .._extension import core, load_error
from .._memory import Region
from .._typing import Array
from ..backends._backend import why_unreadable
from ..frameworks._adapter import Adapter, Buffer, Spec
from . import _compiler, _cpu_source
from ._passes import Pass, Program, out_of_range
from ._source import compile_error

_NO_COMPILER = (
    "no C++20 compiler was found; set CXX to one, install g++ or clang++, or install "
    "cellwise[compiler]"
)


def why_unable(adapter: Adapter, specs: Sequence[Spec]) -> str | None:
    return why_unreadable(specs, "cpu") or _why_missing()


def _why_missing() -> str | None:
    if load_error is not None:
        return f"the compiled core did not load ({load_error})"
    try:
        return None if _compiler.find() else _NO_COMPILER
    except Unwritable as error:
        return f"nothing can be compiled, since {error}"


def warn_if_missing(reason: str) -> None:
    if reason == _why_missing():
        _warn_once(reason)


@functools.cache
def _warn_once(reason: str) -> None:
    message = f"cellwise runs the much slower references of native functions: {reason}."
    warnings.warn(message, RuntimeWarning, stacklevel=2)


def source(work: Pass) -> str:
    return _cpu_source.source(work.program)


def compiled(program: Program) -> "core.Snippet":
    """The program's kernel for the current instruction set."""
    isa, kernels = core.current_isa(), program.definition.memo
    if (program, isa) not in kernels:
        compiler = _compiler.find()
        if compiler is None:
            raise RuntimeError(f"{program.definition.name}: {_NO_COMPILER}")
        text, try_wide = _cpu_source.source(program), _cpu_source.suits_wide(program)
        try:
            path = _compiler.library(compiler, text, isa, try_wide, bool(program.definition.uses))
        except CompileError as error:
            raise compile_error(program, str(error)) from None
        except Unwritable as error:
            raise OSError(f"{program.definition.name} cannot be compiled: {error}") from None
        operands = [
            (_cpu_source.access(program, slot), slot.stored, slot.computed, slot.cell_shape)
            for slot in program.slots
        ] + [("whole_write", "int64", "int64", ())] * program.checked
        numbered = _cpu_source.is_numbered(program)
        # In order, checked mode finds the same fault and takes the same atomic slots each time.
        try:
            kernels[program, isa] = core.Snippet(
                str(path), isa, program.computing_type, operands, numbered, serial=program.checked
            )
        except RuntimeError as error:
            raise RuntimeError(
                f"{program.definition.name} was compiled, but does not load: {error}. If that "
                "directory is mounted noexec, set CELLWISE_CACHE_DIR to another"
            ) from None
    kernel: core.Snippet = kernels[program, isa]
    return kernel


def prepare(work: Pass, adapter: Adapter, specs: Sequence[Spec]) -> Callable[..., list[Array]]:
    """Return the pass as a function of its arrays."""
    program, batch = work.program, work.batch
    given = [slot for slot in program.slots if slot.source is not None]
    made = list(zip(program.slots[len(given) :], work.results, strict=True))
    # A result that is no cell, or is summed, starts as NumPy's zeros in the slot's own dtype.
    results = [
        (*form, s.stored if s.parameter.whole or s.role == "sum" else None) for s, form in made
    ]
    plain = all(slot.role == "read" and not specs[i].needs_copy for i, slot in enumerate(given))
    read, allocate, finish = adapter.read, adapter.allocate, adapter.finish
    # With no cell to compute, the results are complete as they are allocated: nothing is compiled.
    launches: dict[str, Callable[..., int]] = (
        dict.fromkeys(core.isas, lambda *_: 0) if 0 in batch else {}
    )

    def run(arrays: Sequence[Array], like: Array) -> list[Array]:
        isa = core.current_isa()
        launch = launches.get(isa) or launches.setdefault(isa, compiled(program).run)
        if plain:
            buffers = [*map(read, arrays)]
        else:
            originals, arrays = arrays, _resolved(program, adapter, specs, arrays)
            buffers = [_buffer(adapter, s.role, s.copied, arrays[s.source or 0]) for s in given]
        owners = []
        for shape, dtype, zeroed in results:
            owner, buffer = (
                (np.zeros(shape, zeroed),) * 2 if zeroed else allocate(shape, dtype, like)
            )
            owners.append(owner)
            buffers.append(buffer)
        if program.checked:
            buffers.append(np.zeros(8, np.int64))

        if unfit := launch(buffers, batch):
            _run_on_copies(launch, work, buffers, unfit)
        if program.checked and buffers[-1][0]:
            raise out_of_range(program, buffers[-1].tolist())
        if not plain:
            for slot in given:
                if slot.parameter.mutable and specs[slot.source or 0].needs_copy:
                    adapter.assign(originals[slot.source or 0], arrays[slot.source or 0])
        return [
            _converted(adapter, owner, zeroed, dtype, like) if zeroed else finish(owner, like)
            for owner, (_, dtype, zeroed) in zip(owners, results, strict=True)
        ]

    return run


def _resolved(
    program: Program, adapter: Adapter, specs: Sequence[Spec], arrays: Sequence[Array]
) -> list[Array]:
    """The arrays, with copies of those whose memory does not hold what the kernel needs."""
    resolved, xp = list(arrays), adapter.xp
    for slot in program.slots:
        if (i := slot.source) is None:
            continue
        if slot.copied or (slot.parameter.mutable and specs[i].needs_copy):
            resolved[i] = adapter.resolve(arrays[i])
            resolved[i] = xp.astype(resolved[i], adapter.dtype(slot.stored), copy=not slot.copied)
        elif specs[i].needs_copy:
            resolved[i] = adapter.resolve(arrays[i])
    return resolved


def _buffer(adapter: Adapter, role: str, copied: bool, x: Array) -> Buffer:
    if copied:
        return bytes_of(adapter.region(x)).copy()
    return adapter.read(x) if role == "read" else adapter.write(x)


def bytes_of(region: Region) -> Any:
    """View any library's memory, of any dtype, as a NumPy array."""
    low, high = region.bounds()
    memory: Any = (ctypes.c_char * (high - low)).from_address(low) if high > low else None
    dtype, offset = f"V{region.item_bytes}", region.address - low
    return np.ndarray(region.shape, dtype, memory, offset, region.strides if memory else None)


def _run_on_copies(
    launch: Callable[..., int], work: Pass, buffers: list[Buffer], unfit: int
) -> None:
    """Run with copies of the operands whose bits are set: they are misaligned, or overlap."""
    replaced, written = list(buffers), []
    for number, slot in enumerate(work.program.slots):
        if unfit >> number & 1:
            view = buffers[number]
            if isinstance(view, tuple):
                address, shape, steps = view
                size = _dtypes.ITEM_BYTES[slot.stored]
                view = bytes_of(Region(address, tuple(shape), tuple(s * size for s in steps), size))
            replaced[number] = view.copy()
            if slot.role != "read":
                written.append((view, replaced[number]))
    unfit = launch(replaced, work.batch)
    assert not unfit
    for view, copy in written:
        view[...] = copy


def _converted(adapter: Adapter, values: Any, stored: str, dtype: str, like: Array) -> Array:
    """Make the library's array of a result that was computed in NumPy's memory."""
    if stored != _dtypes.computing_type(dtype):
        with np.errstate(over="ignore"):
            values = values if dtype in _dtypes.COMPLEX else values.real
            values = values.astype(_dtypes.computing_type(dtype))
    result = adapter.from_numpy(values, like)
    if dtype not in _dtypes.HALF:
        return result
    with np.errstate(over="ignore"):
        return adapter.xp.astype(result, adapter.dtype(dtype))
