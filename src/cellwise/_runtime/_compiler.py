"""Finding the host's C++ compiler, and compiling a shared library through the disk cache."""

import functools
import importlib.util
import os
import platform
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .._model._errors import CompileError
from . import _cache, _headers

FRAME_LIMIT = 2**20
"""In bytes, for each C++ function. The core provides more: kSnippetStackBytes in cpu/stack.hpp."""

_FLAGS = (
    "-std=c++20",
    "-O3",
    "-fPIC",
    "-fvisibility=hidden",
    # With no implicit fusing, the source alone decides the bits of a result.
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-strict-aliasing",
    # Checked mode ends a call by unwinding through the snippet.
    "-fno-exceptions",
    "-funwind-tables",
    "-Werror=return-type",
    # Recursion can still exhaust the stack. It must not step over the guard into other memory.
    *["-fstack-clash-protection"] * (sys.platform == "linux"),
    "-Wno-narrowing",
    "-Wno-psabi",
)
# Loops of constant length must unroll fully for a cell to stay in registers.
_GCC_FLAGS = (
    "--param=max-completely-peeled-insns=4000",
    "--param=vect-epilogues-nomask=0",
    "-fno-tree-loop-distribute-patterns",  # A call of memset would keep it in memory.
    "-pipe",
)
_GCC_WIDE_FLAGS = ("-DCW_INLINE_FROM_TOP", "-fno-tree-vectorize", "-fno-ipa-cp-clone")
_GCC_NO_LOOP_COPIES = ("-fno-unswitch-loops", "-fno-split-loops", "-fno-version-loops-for-strides")
_GCC_STRAIGHT_FLAGS = ("-O2", "-fpeel-loops", "-DCW_INLINE_FROM_TOP")
_LINKING = ("-shared", "-s", *["-Wl,--no-undefined"] * (sys.platform == "linux"))
_CLANG_FLAGS = ("-mllvm", "-unroll-threshold=2000", "-Wno-pass-failed")
_AVX2 = ("-mavx2", "-mfma")
_AVX512 = ("-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mprefer-vector-width=512")
_ISA_FLAGS = {"baseline": (), "avx2": _AVX2, "avx512": _AVX2 + _AVX512}
_VECTOR_BITS = {"avx2": 256, "avx512": 512}

_FAILED_WRITE = re.compile(
    rb"No space left on device|Disk quota exceeded|Read-only file system|File too large"
    rb"|File size limit exceeded"
)


class Compiler(NamedTuple):
    command: tuple[str, ...]
    macros: str
    """The macros that it predefines, which tell its version and its target."""

    def flags(self, isa: str) -> tuple[str, ...]:
        if "__clang__" in self.macros:
            return _FLAGS + _ISA_FLAGS[isa] + _CLANG_FLAGS
        return _FLAGS + _ISA_FLAGS[isa] + _GCC_FLAGS + self._whole_moves(isa)

    def _whole_moves(self, isa: str) -> tuple[str, ...]:
        """GCC copies a struct of packs in halves, and loading a whole pack from them stalls.

        From version 12 on it can be told not to.
        """
        version = re.search(r"__GNUC__ (\d+)", self.macros)
        if isa not in _VECTOR_BITS or version is None or int(version[1]) < 12:
            return ()
        return f"-mmove-max={_VECTOR_BITS[isa]}", f"-mstore-max={_VECTOR_BITS[isa]}"

    def wide_flags(self) -> tuple[str, ...]:
        """Code with a wide ``T`` is vectors already, so the rest of -O3 would only cost time."""
        quicker = () if "__clang__" in self.macros else _GCC_WIDE_FLAGS + _GCC_NO_LOOP_COPIES
        return ("-DCW_WIDE=1", "-Wfatal-errors", *quicker)

    def frame_flags(self, limit: int) -> tuple[str, ...]:
        """Make it an error for a function to take more bytes of the stack."""
        if "__clang__" in self.macros:
            return (f"-Wframe-larger-than={limit}", "-Werror=frame-larger-than")
        return (f"-Werror=frame-larger-than={limit}",)


def find() -> Compiler | None:
    """The first that works and knows C++20, of ``CXX``, the system's compilers and ziglang.

    Raises Unwritable if none can be tried.
    """
    return _find(os.environ.get("CXX", ""), os.environ.get("PATH", ""))


@functools.cache
def _find(chosen: str, path: str) -> Compiler | None:
    """`path` only keys the cache, since another PATH may give another compiler."""
    for command in _candidates(chosen):
        try:
            macros = _run(command, "", ["-std=c++20", "-dM", "-E"]).decode(errors="replace")
        except _cache.Unwritable:
            raise
        except (OSError, CompileError):
            continue
        if "__cpp_concepts" in macros:
            return Compiler(command, "\n".join(sorted(macros.splitlines())))
    return None


def _candidates(chosen: str) -> Iterator[tuple[str, ...]]:
    if chosen.strip():
        try:
            yield (chosen,) if os.path.isfile(chosen) else tuple(shlex.split(chosen))
        except ValueError as error:
            raise ValueError(f"cannot read the command in CXX, {chosen!r}: {error}") from None
    yield from (("c++",), ("g++",), ("clang++",))
    if (zig := importlib.util.find_spec("ziglang")) is not None and zig.origin is not None:
        # Without -mcpu it would target this very processor, whatever the core's instruction set.
        yield (str(Path(zig.origin).with_name("zig")), "cc", "-mcpu=baseline", "-g0")


def _run(
    command: Sequence[str], source: str, flags: Sequence[str], fatal: bytes | None = None
) -> bytes:
    """Return the file that the compiler makes of a source. A warning that says `fatal` fails."""
    with _cache.writing_temporaries():
        temporary = tempfile.TemporaryDirectory(prefix="cellwise-")
    with temporary as folder:
        given, made = Path(folder, "snippet.cpp"), Path(folder, "snippet.so")
        with _cache.writing_temporaries():
            given.write_text(source, encoding="utf-8")
        done = subprocess.run(
            [*command, *flags, given, "-o", made],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "LC_ALL": "C"},  # The message is searched for "error".
            check=False,
        )
        if done.returncode == -signal.SIGXFSZ:
            raise _cache.Unwritable.because("File size limit exceeded")
        if done.returncode != 0 and (found := _FAILED_WRITE.search(done.stdout)):
            raise _cache.Unwritable.because(found[0].decode())
        if done.returncode < 0:
            raise OSError(f"the compiler {command[0]} was ended by signal {-done.returncode}")
        if done.returncode != 0 or not made.exists() or (fatal and fatal in done.stdout):
            raise CompileError(done.stdout.decode(errors="replace").strip())
        return made.read_bytes()


@functools.cache
def _processor() -> str:
    """``CXX`` may hold a flag such as -march=native, and machines may share a home directory."""
    try:
        with open("/proc/cpuinfo", encoding="utf-8") as info:
            features = re.findall(r"(?m)^(?:flags|Features)\s*:.*", info.read(16384))[:1]
    except OSError:
        features = []
    return " ".join([platform.machine(), *features])


def library(
    compiler: Compiler, source: str, isa: str, try_wide: bool, composed: bool, or_scalar: bool
) -> Path:
    """Return the path of the compiled source. Raises CompileError with the compiler's message.

    With `try_wide`, ``T`` is a whole pack. If that does not compile, `or_scalar` has it compiled
    for scalars. `composed` says that the source joins the snippets of several functions.
    """
    flags, whole = compiler.flags(isa), _headers.inline(source)
    scalar = compiler.frame_flags(FRAME_LIMIT)
    # Locals are up to 16 times larger when wide, and the limit is on each function, not their sum.
    wide = compiler.wide_flags() + compiler.frame_flags(FRAME_LIMIT // 2) if try_wide else ()
    includes = re.search(r'(?m)^\s*#\s*include(?! "cellwise/)', source) is not None
    if includes and compiler.command[1:2] == ("cc",):
        # As `zig c++` it has a standard library, which takes it minutes to build the first time.
        compiler = compiler._replace(command=(compiler.command[0], "c++", *compiler.command[2:]))
    key = [whole, *compiler.command, compiler.macros, *flags, *scalar, *wide, _processor()]
    key.append(str(or_scalar))
    if includes:
        # Only the preprocessor knows what the user's own files hold now.
        # One function's file could change another's macro, and GCC 12 has no -Werror for that.
        fatal = b" redefined" if composed else None
        expanded = _run(compiler.command, whole, [*flags, "-E", "-P"], fatal)
        key.append(expanded.decode(errors="replace"))

    def build() -> bytes:
        if try_wide:
            try:
                return _run(compiler.command, whole, [*flags, *_LINKING, *wide])
            except CompileError:
                if not or_scalar:  # It needs scalars or less stack, or has an error either way.
                    raise
        return _run(compiler.command, whole, [*flags, *_LINKING, *scalar])

    return _cache.cached_file(key, ".so", build)


def why_interpreted() -> str | None:
    """Why fused functions and epilogues are not to be compiled for the CPU, or None."""
    if os.environ.get("CELLWISE_COMPILE") == "0":
        return "CELLWISE_COMPILE is 0"
    try:
        return None if find() else "no C++20 compiler was found"
    except _cache.Unwritable as error:
        return f"nothing can be compiled, since {error}"


def vector_library(source: str, isa: str) -> Path:
    """Like `library`, for a source of cellwise's own that is straight-line code on vectors."""
    if (compiler := find()) is None:
        raise CompileError("no C++20 compiler was found")
    own = ("-O2",) if "__clang__" in compiler.macros else _GCC_STRAIGHT_FLAGS
    flags, whole = [*compiler.flags(isa), *own, *_LINKING], _headers.inline(source)
    key = [whole, *compiler.command, compiler.macros, *flags, _processor()]
    return _cache.cached_file(key, ".so", lambda: _run(compiler.command, whole, flags))


def why_too_large(log: str) -> str | None:
    """The limit on the stack, if a compiler's message says that the code has passed it."""
    if "-Wframe-larger-than]" not in log and "[-Werror=frame-larger-than=]" not in log:
        return None
    return (
        f"its cells and local variables need more than the limit of {FRAME_LIMIT} bytes of "
        "stack; keep large arrays in whole arguments, with square brackets"
    )
