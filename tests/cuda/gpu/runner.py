"""Running the stages. Each is one test of a pytest session, which reports and counts them."""

import contextlib
import os
import platform
import re
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from benchmarks.report import Report
from tests.cuda.gpu.agenda import ROOT, SETUP, Stage

LINES_SHOWN = 25
SECONDS_TO_END = 5
# pytest's summary, or the end of a step.
OUTCOME = re.compile(r"\d+ (passed|failed|error)|\$ exit")


def test_stage(run, stage, request):
    run.stage(stage, request.session)


def environment(scratch, out, rehearsal):
    def extended(name, *first):
        return os.pathsep.join(filter(None, [*map(str, first), os.environ.get(name)]))

    variables = {
        "CELLWISE_TEST_CUDA": "gpu",
        "CELLWISE_TEST_REHEARSAL": "1" if rehearsal else "",
        "CELLWISE_TEST_TIMINGS": str(out / "timings.json"),
        "CELLWISE_CACHE_DIR": str(scratch / "cache"),
        # The kernels need no compiled core, so the sources serve if the build fails.
        "PYTHONPATH": extended("PYTHONPATH", scratch / "site", ROOT / "src", ROOT),
        "PYTHONUNBUFFERED": "1",
        # The machine's own plugins are unknown, and some warn when they meet xdist.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "OPENBLAS_NUM_THREADS": "1",  # There is a worker for each core.
        # Several processes and libraries share the device, and JAX never gives memory back.
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "XLA_CLIENT_MEM_FRACTION": "0.4",
        "XLA_PYTHON_CLIENT_MEM_FRACTION": "",  # JAX refuses to have both names of it.
    }
    if platform.machine() == "x86_64":
        # Tests hold the device to the bits of a CPU that has FMA. The core, which is built for the
        # baseline alone, and the snippets for the CPU are both compiled by this command.
        variables["CXX"] = f"{os.environ.get('CXX', 'c++')} -mfma"
    if rehearsal:
        variables["PATH"] = extended("PATH", ROOT / "tests/cuda/emulator/bin")
        variables["JAX_PLATFORMS"] = "cpu"
    return os.environ | variables


@dataclass(eq=False)
class Run:
    """A pytest plugin, which gives `test_stage` its arguments."""

    stages: dict[str, Stage]
    environment: dict[str, str]
    out: Path
    seconds: float
    """The time that the setup and any one stage may take together."""
    only: str | None = None
    """pytest's -k, for every stage but the setup."""

    def pytest_generate_tests(self, metafunc):
        metafunc.parametrize(("run", "stage"), [(self, x) for x in self.stages], ids=[*self.stages])

    def stage(self, name, session):
        log, report = self.out / f"{name}.log", Report(self.out / "timings.json")
        if report.path.exists():
            report.forget(name)
        start = time.monotonic()
        log.write_text("")
        try:
            faults = self._steps(name, log, start + self.seconds, session)
        finally:
            if name == SETUP:
                self.seconds -= time.monotonic() - start
        lines = log.read_text(errors="replace").splitlines()
        outcomes = [line for line in lines if OUTCOME.match(line)]
        print("", *outcomes, *report.verdicts(name), sep="\n")
        if faults:
            tail = [line[:200] for line in lines[-LINES_SHOWN:]]
            pytest.fail("\n".join([f"{'; '.join(faults)}: see {log}", *tail]), pytrace=False)

    def _steps(self, name, log, deadline, session):
        """Run each step whatever became of the last, and return what went wrong."""
        faults, statuses = [], []
        selection = ["-k", self.only] if self.only and name != SETUP else []
        harmless = [0, pytest.ExitCode.NO_TESTS_COLLECTED] if selection else [0]
        for number, step in enumerate(self.stages[name].steps, 1):
            variables = self.environment | {"CELLWISE_TEST_STAGE": name}
            status = _logged([*map(str, step.command), *selection], variables, log, deadline)
            statuses.append(status)
            if status is None:
                faults.append(f"step {number} ran out of time")
            elif status not in harmless:
                faults.append(f"step {number} ended with status {status}")
            if status != 0 and (step.vital or (status is None and name == SETUP)):
                session.shouldfail = "no other stage can run"
            if status is None or session.shouldfail:
                break
        return faults if faults or 0 in statuses else [f"no test matches {self.only!r}"]


def _logged(command, variables, log, deadline):
    """Run a command, which writes straight to `log`. Return its status, or None at the deadline."""
    with log.open("a") as file, tempfile.TemporaryDirectory(".stacks", dir=log.parent) as stacks:
        print("$", shlex.join(command), file=file, flush=True)
        start = time.monotonic()
        process = subprocess.Popen(
            command,
            env=variables | {"CELLWISE_TEST_STACKS": stacks},
            cwd=ROOT,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            process_group=0,
        )
        try:
            status = process.wait(deadline - start)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            _end_group(process)
            for path in sorted(Path(stacks).iterdir()):
                if text := path.read_text(errors="replace"):
                    print(f"\n$ stacks of {path.stem}:\n{text}", file=file)
        outcome = "out of time" if status is None else f"status {status}"
        print(f"\n$ exit: {outcome}, after {time.monotonic() - start:.0f} s", file=file)
    return status


def _end_group(process):
    """End what is left of a command and its children, which could hold the device."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)  # The journal answers with each thread's stack.
        deadline = time.monotonic() + SECONDS_TO_END
        while time.monotonic() < deadline:
            time.sleep(0.05)
            process.poll()  # Until it is reaped, it counts as a member.
            os.killpg(process.pid, 0)  # Raises once the group is empty.
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
