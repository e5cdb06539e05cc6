"""Running a script or a module as ``python`` does, in a process that ``python -m`` started.

`runpy.run_path` and `runpy.run_module` will not do. They put back ``__main__`` and ``sys.argv``
when the main module ends, while its threads and exit handlers still need them.
"""

import builtins
import io
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import BuiltinImporter, SourceFileLoader, SourcelessFileLoader
from types import ModuleType, TracebackType
from typing import Any

# What the interpreter itself calls for -m, a directory or a zip file. So its messages are python's,
# and so are its two frames in a traceback.
_run_as_main: Callable[[str, bool], object] = runpy._run_module_as_main  # type: ignore[attr-defined]


def run(program: str, arguments: list[str], *, is_module: bool) -> None:
    """Make the program this process's ``__main__``, for good. What it raises is raised."""
    sys.argv[:] = ["-m" if is_module else program, *arguments]
    main = sys.modules["__main__"] = _empty_main()
    try:
        if is_module:
            _run_as_main(program, True)
        else:
            _run_path(program, vars(main))
    except SystemExit:
        raise
    except BaseException as error:
        # The interpreter must get the exception, to exit as it would: by SIGINT after Ctrl-C.
        _report_with(_without_our_frames(error.__traceback__))
        raise


def _empty_main() -> ModuleType:
    main = ModuleType("__main__")
    vars(main).update(__loader__=BuiltinImporter, __builtins__=builtins)
    if sys.version_info < (3, 14):
        main.__annotations__ = {}
    return main


def _run_path(given: str, names: dict[str, Any]) -> None:
    # python makes the path absolute, but does not normalise it.
    path = os.getcwd() if given in ("", ".") else os.path.join(os.getcwd(), given)
    if not sys.flags.safe_path:
        del sys.path[0]  # The working directory, which is there for `-m cellwise`.
    if pkgutil.get_importer(path) is not None:
        sys.path.insert(0, path)
        _run_as_main("__main__", False)
        return
    if not sys.flags.safe_path:
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    content = _read(path)
    compiled = pkgutil.read_code(io.BytesIO(content))
    loader = SourcelessFileLoader if compiled else SourceFileLoader
    names.update(__file__=path, __cached__=None, __loader__=loader("__main__", path))
    try:
        exec(compiled or compile(content, path, "exec", dont_inherit=True), names)
    finally:
        flush_streams()  # So that a log of both has the script's output before its traceback.


def flush_streams() -> None:
    """Flush stderr and stdout, which the program may have replaced, closed or removed."""
    for name in ("stderr", "stdout"):
        with suppress(Exception):
            getattr(sys, name).flush()


def _read(path: str) -> bytes:
    try:
        with io.open_code(path) as file:
            return file.read()
    except OSError as error:
        reason = f"[Errno {error.errno}] {error.strerror}"
        print(f"{sys.orig_argv[0]}: can't open file {path!r}: {reason}", file=sys.stderr)
        sys.exit(2)


def _without_our_frames(traceback: TracebackType | None) -> TracebackType | None:
    while traceback and traceback.tb_frame.f_globals is globals():
        traceback = traceback.tb_next
    return traceback


def _report_with(traceback: TracebackType | None) -> None:
    """Have the next uncaught exception reach the program's `sys.excepthook` with this traceback.

    Trimming the exception's own would not last: each frame that it leaves adds itself.
    """
    hook = getattr(sys, "excepthook", sys.__excepthook__)

    def once(kind: type[BaseException], error: BaseException, _: object) -> None:
        sys.excepthook = hook
        sys.last_traceback = error.__traceback__ = traceback
        try:
            hook(kind, error, traceback)
        except BaseException as failure:
            failure.__traceback__ = _without_our_frames(failure.__traceback__)
            raise  # A bare raise does not add this frame again.

    sys.excepthook = once
