"""``python -m cellwise``, held to what ``python`` does with the same words."""

import os
import py_compile
import signal
import subprocess
import sys
import textwrap
import zipfile

import pytest

from cellwise.__main__ import main

DESCRIBE = """
    "A docstring."
    import sys
    print(sys.argv, sys.path, sorted(globals()), vars(sys.modules["__main__"]) is globals())
    print(__name__, __doc__, __file__, __package__, globals().get("__cached__"), __builtins__)
    print(type(__loader__), getattr(__loader__, "name", None), getattr(__loader__, "path", None))
    print(__spec__ and (__spec__.name, __spec__.origin))
    raise ValueError("the end")
"""

OUTLIVES_ITS_MAIN_MODULE = """
    import atexit, multiprocessing, pickle, sys, threading

    class Point:
        pass

    def describe(when):
        again = pickle.loads(pickle.dumps(Point()))
        print(when, type(again) is Point, sys.argv, sys.path[0], flush=True)

    def after_main():
        threading.main_thread().join()
        describe("thread")

    if __name__ == "__main__":
        for method in sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}):
            child = multiprocessing.get_context(method).Process(target=describe, args=(method,))
            child.start()
            child.join()
        atexit.register(describe, "exit")
        threading.Thread(target=after_main).start()
"""

CALLS_AT_EACH_STAGE = """
    import atexit, io, os, sys, threading
    import numpy as np

    a = np.tile(np.eye(3), (5, 1, 1))

    def after_main():
        threading.main_thread().join()
        np.linalg.det(a)

    def at_exit():
        np.linalg.cholesky(a)
        print("the program's last words")
        sys.stderr = io.StringIO()

    np.linalg.inv(a)
    if hasattr(os, "fork"):
        if os.fork() == 0:
            sys.exit()
        os.wait()
    atexit.register(at_exit)
    threading.Thread(target=after_main).start()
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file in the working directory, which is a new one."""
    monkeypatch.chdir(tmp_path)
    for name in ("PYTHONSAFEPATH", "PYTHONUNBUFFERED"):
        monkeypatch.delenv(name, raising=False)

    def write(name, source, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(source).lstrip(), encoding)
        return path

    return write


def python(*words, stderr=subprocess.PIPE):
    # From 3.12, Python warns of a fork beside threads, and BLAS has some.
    command = [sys.executable, "-Wignore:This process:DeprecationWarning", *words]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=stderr, text=True, timeout=120)
    return done.returncode, done.stdout, done.stderr


def as_python(*words, flags=(), options=(), stderr=subprocess.PIPE):
    """The status, stdout and stderr of the command, which must be those of python."""
    wanted = python(*flags, *words, stderr=stderr)
    assert python(*flags, "-m", "cellwise", *options, *words, stderr=stderr) == wanted
    return wanted


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "./folder/script.py --report -h -m x -- --min-batch 0 --"),
        ("", "-- link.py -- x"),
        ("", "compiled.pyc"),
        ("", "folder -h"),
        ("", "archive.zip x"),
        ("", "-m folder.script -- --report -m x -h"),
        ("", "-mfolder --report"),
        ("-P", "folder/script.py"),
        ("-I", "."),
    ],
)
def test_a_program_starts_and_fails_as_under_python(write, flags, words):
    script = write("folder/script.py", DESCRIBE)
    write("folder/__init__.py", "import sys; print(sys.argv)")
    write("folder/__main__.py", DESCRIBE)
    write("__main__.py", DESCRIBE)
    os.symlink(script, "link.py")
    py_compile.compile(script, "compiled.pyc")
    with zipfile.ZipFile("archive.zip", "w") as archive:
        archive.write(script, "__main__.py")
    status, _, errors = as_python(*words.split(), flags=flags.split(), options=["--min-batch", "2"])
    assert (status, errors.splitlines()[-1]) == (1, "ValueError: the end")


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("raise SystemExit", 0),
        ("raise SystemExit(7)", 7),
        ("raise SystemExit('a message')", 1),
        ("raise KeyboardInterrupt", -signal.SIGINT),
        ("x = = 1", 1),
    ],
)
def test_the_exit_status_and_the_order_of_output_are_pythons(write, source, status):
    write("script.py", f"print('buffered')\n{source}")
    assert as_python("script.py", stderr=subprocess.STDOUT)[0] == status


@pytest.mark.parametrize(
    ("words", "status"),
    [("absent.py", 2), ("-m absent", 1), ("folder", 1), ("-m folder.broken", 1)],
)
def test_a_program_that_cannot_start_gets_pythons_message(write, words, status):
    write("folder/broken.py", "x = = 1")
    assert as_python(*words.split())[0] == status


def test_a_script_declares_its_encoding(write):
    write("script.py", "# coding: latin-1\nprint(ascii('é'))", "latin-1")
    assert as_python("script.py") == (0, "'\\xe9'\n", "")


def test_the_programs_excepthook_sees_only_the_programs_frames(write):
    source = """
        import atexit, sys, traceback

        def hook(kind, error, frames):
            print(sys.excepthook is hook, error.__traceback__ is frames is sys.last_traceback)
            traceback.print_tb(frames)
            raise RuntimeError("the hook fails too")

        sys.excepthook = hook
        atexit.register(lambda: print(sys.excepthook is hook))
        try:
            1 / 0
        except ZeroDivisionError as error:
            raise KeyError from error
    """
    write("script.py", source)
    status, printed, errors = as_python("script.py")
    assert (status, printed) == (1, "True True\nTrue\n")
    assert "Error in sys.excepthook" in errors


@pytest.mark.parametrize("words", ["folder/script.py x", "-m folder.script x"])
def test_workers_threads_and_exit_handlers_find_the_main_module(write, words):
    write("folder/script.py", OUTLIVES_ITS_MAIN_MODULE)
    status, printed, errors = as_python(*words.split())
    assert (status, errors) == (0, "")
    stages = [line.split()[:2] for line in printed.splitlines()]
    assert stages[-3:] == [["spawn", "True"], ["thread", "True"], ["exit", "True"]]


@pytest.mark.parametrize(("ending", "status"), [("pass", 0), ("sys.exit(3)", 3), ("1 / 0", 1)])
def test_the_report_comes_once_and_last_and_covers_the_whole_program(write, ending, status):
    write("script.py", f"{CALLS_AT_EACH_STAGE}    {ending}")
    words = ["-m", "cellwise", "--report", "--min-batch=1", "script.py"]
    returned, output, _ = python(*words, stderr=subprocess.STDOUT)
    before, _, report = output.partition("the program's last words\n")
    assert returned == status
    assert "numpy.linalg" not in before
    assert [report.count(f"numpy.linalg.{x}") for x in ("inv", "det", "cholesky")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "script.py -m is required"),
        ("--report", "script.py -m is required"),
        ("-m", "-m: expected one argument"),
        ("--min-batch", "--min-batch: expected one argument"),
        ("--min-batch 0 x.py", "must be an integer of at least 1, not '0'"),
        ("--min-batch -3 x.py", "must be an integer of at least 1, not '-3'"),
        ("--min-batch=1.5 -m x", "must be an integer of at least 1, not '1.5'"),
        ("--min-batch x.py", "must be an integer of at least 1, not 'x.py'"),
        ("--rep x.py", "unrecognized arguments: --rep"),
        ("-u x.py", "unrecognized arguments: -u"),
    ],
)
def test_a_bad_option_is_a_usage_error(monkeypatch, capsys, words, message):
    monkeypatch.setattr(sys, "argv", ["cellwise", *words.split()])
    with pytest.raises(SystemExit, match="2"):
        main()
    errors = capsys.readouterr().err
    assert "python -m cellwise [--report]" in errors
    assert message in errors
