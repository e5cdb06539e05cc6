"""A pytest plugin that keeps one test's failure, hang or crash from costing the others' results."""

import faulthandler
import os
import signal
import sys
import tempfile

import pytest

IN_WORKER = "PYTEST_XDIST_WORKER" in os.environ
STACKS = pytest.StashKey[int]()


def pytest_addoption(parser):
    parser.addoption(
        "--patience",
        type=float,
        default=120,
        help="the seconds after which a test's process is ended; 0 for no limit",
    )


@pytest.hookimpl(trylast=True)  # After pytest has pointed faulthandler at stderr.
def pytest_configure(config):
    """Give this process a file of its own for its stacks, which the runner adds to the log.

    faulthandler writes a word at a time, so in one file the stacks of two processes would be mixed.
    """
    role = os.environ.get("PYTEST_XDIST_WORKER", "controller")
    file, _ = tempfile.mkstemp(prefix=f"{role}.", dir=os.environ["CELLWISE_TEST_STACKS"])
    config.stash[STACKS] = file
    faulthandler.enable(file)
    faulthandler.register(signal.SIGTERM, file, chain=True)


@pytest.hookimpl(wrapper=True)
def pytest_report_teststatus():
    category, _, word = yield
    return category, "", word  # No dot or letter: each test has a line.


def pytest_runtest_logreport(report):
    """pytest itself would tell nothing until the session ends, which it may never do."""
    if not IN_WORKER and (report.when == "call" or not report.passed):
        _write(f"{report.outcome} {report.duration:5.1f} s {report.nodeid}", report)


def pytest_collectreport(report):
    if not IN_WORKER and report.failed:
        _write(f"cannot collect {report.nodeid}", report)


def _write(heading, report):
    lines = [heading, report.capstdout, report.capstderr]
    lines += [report.longreprtext] if report.longrepr else []
    print(*(line.rstrip() for line in lines if line), sep="\n", file=sys.__stdout__, flush=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """End a worker that hangs, or whose device is lost. xdist then fails the test, and goes on."""
    if patience := item.config.getoption("patience"):
        faulthandler.dump_traceback_later(patience, exit=True, file=item.config.stash[STACKS])
    try:
        return (yield)
    finally:
        if IN_WORKER and (cupy := sys.modules.get("cupy")):
            _exit_if_the_device_is_lost(cupy.cuda.runtime)
        faulthandler.cancel_dump_traceback_later()


def _exit_if_the_device_is_lost(runtime):
    """After a fault such as an illegal address, CUDA refuses all work until the process ends."""
    try:
        runtime.deviceSynchronize()
    except runtime.CUDARuntimeError as error:
        print(f"the device is lost: {error}", file=sys.__stderr__, flush=True)
        os._exit(1)
