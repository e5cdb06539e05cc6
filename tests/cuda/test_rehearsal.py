"""The GPU run, with faults planted in it. Each must fail the run, and cost no other result."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.cuda.gpu import agenda

# The command itself, but with no build, and with a stage NAME for each test_NAME.py in a folder.
MAIN = """
import pathlib, sys
from tests.cuda.gpu import __main__, agenda

stages = agenda.stages(agenda.ROOT) | {agenda.SETUP: agenda.Stage("", [agenda.Command(["true"])])}
for file in pathlib.Path(sys.argv.pop(1)).glob("test_*.py"):
    name = file.stem.removeprefix("test_")
    command = agenda.pytest_command(file, alone=True, vital=name == agenda.SETUP)
    stages[name] = agenda.Stage("", [command])
agenda.stages = lambda scratch: stages
sys.exit(__main__.main())
"""

SOUND = "def test_sound(): pass"


@pytest.fixture
def rehearse(tmp_path):
    """Run the command, with these modules on its PYTHONPATH. Return its status and its output."""

    def run(*arguments, variables=(), **modules):
        for name, text in modules.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
        path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
        done = subprocess.run(
            [sys.executable, "-c", MAIN, tmp_path, "--rehearse", f"--out={tmp_path}", *arguments],
            env=os.environ | {"PYTHONPATH": path, **dict(variables)},
            cwd=agenda.ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return done.returncode, done.stdout

    return run


def summary(output):
    return re.fullmatch(r"=+ (.*) in [\d.]+s.* =+", output.splitlines()[-1])[1]


def stacks(log):
    """The functions on each process's stacks. No line of them may hold another's words."""
    functions = {}
    for process, text in re.findall(r"(?ms)^\$ stacks of (\w+):$(.*?)(?=^\$ )", log):
        frames = [line for line in text.splitlines() if "File" in line]
        matches = [re.fullmatch(r'  File "[^"]+", line \S+ in ([\w<>]+)', x) for x in frames]
        assert all(matches), text
        functions[process] = [match[1] for match in matches]
    return functions


def test_a_sound_stage_passes_and_keeps_the_callers_pythonpath(rehearse):
    status, output = rehearse("mine", needed="", test_mine=f"import needed\n{SOUND}")
    assert (status, summary(output)) == (0, "2 passed")


def test_faults_of_the_benchmark(rehearse, tmp_path):
    faults = """
        import os, pytest

        @pytest.fixture(autouse=True)
        def plant(monkeypatch):
            if "CELLWISE_TEST_STAGE" in os.environ:
                import cellwise as cw
                from benchmarks.devices import LIBRARIES

                solve = cw.linalg.solve
                monkeypatch.setattr(cw.linalg, "inv", lambda a: 1 / 0)
                monkeypatch.setattr(cw.linalg, "solve", lambda a, b: solve(a.mT, b))
                monkeypatch.setitem(LIBRARIES, "torch", lambda: __import__("no_torch"))
    """
    status, output = rehearse(
        *["time-solvers", "next", "-k", "timed and peers or sound"],
        variables={"PYTEST_PLUGINS": "faults"},
        faults=faults,
        test_next=SOUND,
    )
    assert (status, summary(output)) == (1, "1 failed, 2 passed")
    suite = json.loads((tmp_path / "timings.json").read_text())["suites"]["time-solvers"]
    reasons = {failure["labels"]["op"]: failure["why"] for failure in suite["failures"]}
    log = (tmp_path / "time-solvers.log").read_text()
    expected = {"inv": "ZeroDivisionError", "solve": "result is wrong", "cholesky": "no_torch"}
    for op, text in expected.items():
        assert text in reasons[op]
        assert text in log
    (result,) = suite["results"]
    assert (result["labels"]["op"], [*result["peers"]]) == ("cholesky", ["cupy", "jax"])


def test_a_stage_that_runs_out_of_time_keeps_its_tracebacks_and_leaves_no_process(
    rehearse, tmp_path
):
    slow = """
        import pathlib, subprocess

        def test_that_fails():
            raise ValueError("an early " + "failure")

        def test_that_hangs():
            child = subprocess.Popen(["sleep", "1000"])
            pathlib.Path(__file__).with_name("pid").write_text(str(child.pid))
            child.wait()
    """
    status, output = rehearse("slow", "next", "--seconds=20", test_slow=slow, test_next=SOUND)
    assert (status, summary(output)) == (1, "1 failed, 2 passed")
    assert "ran out of time" in output
    log = (tmp_path / "slow.log").read_text()
    assert "ValueError: an early failure" in log
    functions = stacks(log)
    assert "test_that_hangs" in functions["gw0"]
    assert "pytest_runtestloop" in functions["controller"]
    command_line = Path("/proc", (tmp_path / "pid").read_text(), "cmdline")
    assert not command_line.exists() or not command_line.read_text()


def test_the_tests_after_a_crash_a_hang_or_a_lost_device_still_run(rehearse, tmp_path):
    rough = """
        import os, resource, sys, time, types

        def test_that_is_killed():
            os.kill(os.getpid(), 9)

        def test_that_crashes():
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.abort()

        def test_that_loses_the_device():
            def refuse():
                raise OSError("an illegal address")

            runtime = types.SimpleNamespace(deviceSynchronize=refuse, CUDARuntimeError=OSError)
            sys.modules["cupy"] = types.SimpleNamespace(cuda=types.SimpleNamespace(runtime=runtime))

        def test_that_hangs():
            time.sleep(1000)

        def test_in_a_new_process():
            assert "cupy" not in sys.modules
    """
    variables = {"PYTEST_PLUGINS": "impatient"}
    impatient = "def pytest_configure(config): config.option.patience = 3"
    status, output = rehearse("rough", variables=variables, impatient=impatient, test_rough=rough)
    assert (status, summary(output)) == (1, "1 failed, 1 passed")
    log = (tmp_path / "rough.log").read_text()
    failed = re.findall(r"(?m)^failed .*::test_that_(\w+)", log)
    assert sorted(failed) == ["crashes", "hangs", "is_killed", "loses_the_device"]
    tests = [name for names in stacks(log).values() for name in names if name.startswith("test_")]
    assert sorted(tests) == ["test_that_crashes", "test_that_hangs"]
    assert "the device is lost: an illegal address" in log
    assert re.search(r"(?m)^passed .*test_in_a_new_process", log)


def test_no_stage_runs_without_what_all_need(rehearse, tmp_path):
    status, output = rehearse("next", test_setup="import no_cupy", test_next=SOUND)
    assert (status, summary(output)) == (1, "1 failed")
    assert "No module named 'no_cupy'" in output
    assert not (tmp_path / "next.log").exists()


def test_choosing_nothing_is_a_failure(rehearse):
    status, output = rehearse("next", "-k", "misspelt", test_next=SOUND)
    assert (status, "no test matches 'misspelt'" in output) == (1, True)
    status, output = rehearse("kernel")
    assert (status, "no stage is called 'kernel'; there are setup, kernels" in output) == (2, True)
