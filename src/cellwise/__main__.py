"""``python -m cellwise``: run a program under `cellwise.accelerate`."""

import argparse
import atexit
import os
import sys
from contextlib import ExitStack, suppress

import cellwise

from .acceleration._command import flush_streams, run


def _batch_size(text: str) -> int:
    with suppress(ValueError):
        if (size := int(text)) >= 1:
            return size
    raise argparse.ArgumentTypeError(f"must be an integer of at least 1, not {text!r}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m cellwise",
        usage="%(prog)s [--report] [--min-batch N] (script.py | -m module) [arguments]",
        description="Run a program as python does, with its batched linear algebra on cellwise's "
        "kernels. Everything after the script or the module goes to the program.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--report", action="store_true", help="at the end, print the calls taken and left to stderr"
    )
    parser.add_argument(
        "--min-batch",
        type=_batch_size,
        metavar="N",
        help="take calls of at least N cells; default: those on which cellwise is faster",
    )
    program = parser.add_mutually_exclusive_group(required=True)
    program.add_argument(
        "script",
        nargs="?",
        metavar="script.py",
        help="a file, or a directory or zip file that holds a __main__.py",
    )
    program.add_argument("-m", dest="module", metavar="module", help="run a module as a script")
    return parser


def _own_words(words: list[str]) -> int:
    """How many of the words are the command's: all up to the name of the program.

    argparse must not see the rest. It would act on an option there, and drop a ``--``.
    """
    for position, word in enumerate(words):
        if word in ("-m", "--"):
            return position + 2
        is_value = position > 0 and words[position - 1] == "--min-batch"
        if not is_value and (word.startswith("-m") or not word.startswith("-")):
            return position + 1
    return len(words)


def _print_report(report: object, process: int) -> None:
    if os.getpid() != process:  # A forked child inherits the exit handlers.
        return
    flush_streams()
    # By descriptor, since the program may have redirected or closed `sys.stderr`.
    encoding = getattr(sys.__stderr__, "encoding", None) or "utf-8"
    with suppress(OSError):
        os.write(2, f"{report}\n".encode(encoding, "backslashreplace"))


def main() -> None:
    words = sys.argv[1:]
    count = _own_words(words)
    options = _parser().parse_args(words[:count])
    # A program outlives its main module. Python waits for its threads and then runs the exit
    # handlers, latest first, so this one follows all of the program's.
    at_exit = ExitStack()
    atexit.register(at_exit.close)
    report = at_exit.enter_context(cellwise.accelerate(min_batch=options.min_batch))
    if options.report:
        at_exit.callback(_print_report, report, os.getpid())
    is_module = options.module is not None
    run(options.module if is_module else options.script, words[count:], is_module=is_module)


if __name__ == "__main__":
    main()
