"""The disk cache of compiled code.

An entry is its content followed by the SHA-256 of that content, so a truncated or damaged one is
noticed and built again. Loaders of shared libraries ignore the trailing bytes. An entry appears by
an atomic rename: processes that race each build it, and none sees half a file. Entries are code
that will run, so a directory that another user could write to is never used.

Reading an entry renews its time, and writing one evicts the oldest others beyond the size limit.
"""

import functools
import hashlib
import os
import re
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .._model._errors import warn

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_DEFAULT_MEGABYTES = 512
# The names of entries, and of the partial ones that a killed process leaves. Only these are
# evicted, since the directory may hold other files too.
_OURS = re.compile(r"[0-9a-f]{64}\.\w+|tmp\w{8}\.partial")
# Another process may be about to load an entry that it has just looked up, or be writing one.
_GRACE_SECONDS = 60

# For each directory that proved unusable, the temporary one that stands in until exit.
_substitutes: dict[str, tempfile.TemporaryDirectory[str]] = {}


class Unwritable(OSError):
    """The temporary directory takes no files."""

    @classmethod
    def because(cls, cause: str) -> "Unwritable":
        return cls(
            f"files cannot be written in the temporary directory ({cause}); make room there, or "
            "set TMPDIR to a directory that you can write"
        )


@contextmanager
def writing_temporaries() -> Iterator[None]:
    """Tell an OSError of this block as Unwritable."""
    try:
        yield
    except OSError as error:
        raise Unwritable.because(error.strerror or str(error)) from error


def cached_bytes(key: Iterable[str], suffix: str, build: Callable[[], bytes]) -> bytes:
    """Return what `build` returns, calling it only if no sound entry has this key.

    `key` must hold everything that the content depends on: source, headers, compiler and flags.
    """
    build = functools.cache(build)
    try:
        return _fetch(key, suffix, build)[1]
    except Unwritable as error:
        warn(f"cellwise keeps no compiled kernels: {error}.")
        return build()


def cached_file(key: Iterable[str], suffix: str, build: Callable[[], bytes]) -> Path:
    """Like `cached_bytes`, but return the entry's path, for a library that is loaded by name.

    Raises Unwritable if neither the cache nor the temporary directory can hold it.
    """
    return _fetch(key, suffix, build)[0]


def directory() -> str:
    """Return where the cache is configured to be."""
    if chosen := os.environ.get("CELLWISE_CACHE_DIR"):
        return os.path.abspath(os.path.expanduser(chosen))
    base = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "cellwise")


def _fetch(key: Iterable[str], suffix: str, build: Callable[[], bytes]) -> tuple[Path, bytes]:
    name, configured, limit = _digest(key) + suffix, directory(), _size_limit()
    try:
        folder = _private(configured)
    except OSError as error:
        folder = _substitute(configured, error)

    content = _read(folder / name)
    if content is None and configured in _substitutes:
        folder = Path(_substitutes[configured].name)
        content = _read(folder / name)
    if content is None:
        content = build()
        try:
            _write(folder / name, content)
        except OSError as error:
            folder = _substitute(configured, error)
            with writing_temporaries():
                _write(folder / name, content)
        _evict(folder, limit)
    return folder / name, content


def _size_limit() -> float:
    text = os.environ.get("CELLWISE_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise ValueError(f"CELLWISE_CACHE_MB must be a number of megabytes, not {text!r}")
    return float(text) * 2**20


def _evict(folder: Path, limit: float) -> None:
    entries = []
    for path in folder.iterdir():
        with suppress(OSError):  # Other processes evict too.
            entries += [(path.stat(), path)] if _OURS.fullmatch(path.name) else []
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        limit -= status.st_size
        if limit < 0 and status.st_mtime < time.time() - _GRACE_SECONDS:
            with suppress(OSError):
                path.unlink()


def _digest(key: Iterable[str]) -> str:
    # Hashing each part by itself keeps ("ab", "c") apart from ("a", "bc").
    parts = (hashlib.sha256(part.encode(errors="surrogatepass")).digest() for part in key)
    return hashlib.sha256(b"".join(parts)).hexdigest()


def _private(name: str) -> Path:
    """Create the directory if need be, and raise unless only this user can write to it."""
    folder = Path(name)
    if not folder.is_absolute():
        raise FileNotFoundError("this user has no home directory")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if hasattr(os, "geteuid"):
        status = folder.stat()
        if status.st_uid != os.geteuid():
            raise PermissionError("it belongs to another user")
        if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError("other users can write to it")
    return folder


def _substitute(configured: str, error: OSError) -> Path:
    if configured not in _substitutes:
        with writing_temporaries():
            _substitutes.setdefault(configured, tempfile.TemporaryDirectory(prefix="cellwise-"))
        warn(
            f"cellwise cannot keep compiled kernels in {configured} ({error}), so each process "
            "will compile its own. Set CELLWISE_CACHE_DIR to a directory that only you can write."
        )
    # A forked child removes the directory when it exits, so it may need making again.
    return _private(_substitutes[configured].name)


def _read(path: Path) -> bytes | None:
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):  # The cache may be read-only.
        os.utime(path)
    content, checksum = entry[:-_CHECKSUM_BYTES], entry[-_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def _write(path: Path, content: bytes) -> None:
    descriptor, partial = tempfile.mkstemp(dir=path.parent, suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content + hashlib.sha256(content).digest())
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)
