"""Compiling a pass for the core, and binding it to a batch."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._model._errors import CompileError, warn
from .._model._shapes import Shapes
from .._model._typing import Array
from .._runtime import _compiler
from .._runtime._cache import Unwritable
from .._runtime._extension import core
from ..backends._problem import FitOnHost
from ..frameworks._adapter import Buffer, HostLaunch
from . import _cpu_source
from ._passes import Program, out_of_range
from ._source import compile_error

_NO_COMPILER = (
    "no C++20 compiler was found; set CXX to one, install g++ or clang++, or install "
    "cellwise[compiler]"
)


def why_no_compiler() -> str | None:
    try:
        return None if _compiler.find() else _NO_COMPILER
    except Unwritable as error:
        return f"nothing can be compiled, since {error}"


@functools.cache
def warn_once(reason: str) -> None:
    warn(f"cellwise runs the much slower references of native functions: {reason}.")


def _library(program: Program, or_scalar: bool = True) -> Path:
    compiler, definition = _compiler.find(), program.definition
    if compiler is None:
        raise RuntimeError(f"{definition.name}: {_NO_COMPILER}")
    text, wide = _cpu_source.source(program), _cpu_source.why_not_wide(program) is None
    try:
        isa, composed = core.current_isa(), bool(definition.uses)
        return _compiler.library(compiler, text, isa, wide, composed, or_scalar)
    except CompileError as error:
        raise compile_error(program, str(error)) from None
    except Unwritable as error:
        raise OSError(f"{definition.name} cannot be compiled: {error}") from None


def compiled(program: Program) -> "core.Snippet":
    """The program's kernel for the current instruction set."""
    isa, kernels = core.current_isa(), program.definition.memo
    if (program, isa) not in kernels:
        path, arrays = str(_library(program)), program.arrays
        slots = [
            (_cpu_source.access(program, x), x.stored, x.computed, x.cell_shape, array, x.copied)
            for x, array in zip(program.slots, arrays, strict=True)
        ]
        slots += [("whole_write", "int64", "int64", (), max(arrays) + 1, False)] * program.checked
        numbered = _cpu_source.is_numbered(program)
        # In order, checked mode finds the same fault and takes the same atomic slots each time.
        try:
            kernels[program, isa] = core.Snippet(
                path, isa, program.computing_type, slots, numbered, serial=program.checked
            )
        except RuntimeError as error:
            raise RuntimeError(
                f"{program.definition.name} was compiled, but does not load: {error}. If that "
                "directory is mounted noexec, set CELLWISE_CACHE_DIR to another"
            ) from None
    kernel: core.Snippet = kernels[program, isa]
    return kernel


def prepare(program: Program, inputs: Sequence[str], results: Sequence[str]) -> FitOnHost:
    """Given the dtypes of the pass's arrays. It compiles only when a call needs the kernel."""
    dtypes = core.Dtypes(inputs, [*results, *["int64"] * program.checked])
    kernel = functools.cache(lambda isa, report: compiled(program._replace(reports=report)))

    def fit(shapes: Shapes, _: Any) -> HostLaunch:
        runs: dict[tuple[str, bool], Callable[..., Array]] = {}

        def launch(buffers: list[Buffer], report: bool) -> Array | None:
            key = core.current_isa(), report
            run = runs.get(key) or runs.setdefault(key, kernel(*key).on(dtypes, shapes.batch).run)
            if not program.checked:
                return run(buffers, report)
            fault = np.empty(8, np.int64)
            failed = run([*buffers, fault], report)
            if fault[0]:
                raise out_of_range(program, fault.tolist())
            return failed

        return launch

    return fit


def describe(program: Program) -> list[str]:
    """Whether it has lanes and threads, and if not why. Only compiling it can tell for sure."""
    reason = _cpu_source.why_not_wide(program)
    try:
        if reason is None and not compiled(program).is_wide:
            _library(program, or_scalar=False)
    except CompileError as error:
        fault = " ".join(str(error).partition("\n\n")[0].partition(": ")[2].split())
        reason = f"with a T that stands for several cells, {fault}"
    lanes = "one cell in each"
    if reason is not None:
        lanes = f"only if the compiler vectorises the loop over the cells, because {reason}"
    threads = "one, because the call is checked" if program.checked else "as many as have work"
    return [f"lanes: {lanes}", f"threads: {threads}"]
