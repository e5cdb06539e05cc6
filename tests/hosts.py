"""``python -m tests.hosts [SUITE ...]``: NumPy's and SciPy's own tests, under cellwise.

They ship in the wheels. Each suite runs plainly and under ``python -m cellwise --min-batch 1``,
side by side, and every test that passes plainly must pass there too. The logs go to build/hosts/.
"""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

LOGS = Path(__file__).resolve().parents[1] / "build" / "hosts"
INSTALLED = Path(sysconfig.get_path("platlib"))
ACCELERATED = ["-m", "cellwise", "--report", "--min-batch", "1"]
# A warning is an error, as in the hosts' own checkouts, so that a new one fails a test.
# Our pytest may be newer than the one that their tests were written for.
CONFIGURATION = """
[pytest]
filterwarnings =
    error
    ignore::pytest.PytestDeprecationWarning
"""


class Suite(NamedTuple):
    functions: str
    """How the names in the report start, of which some call must be taken."""
    paths: list[str]
    keywords: str = ""


class Run(NamedTuple):
    status: int
    outcomes: dict[str, str]
    """For each test, "passed", or what pytest says happened instead."""
    stderr: str


SUITES = {
    "linalg": Suite("numpy.linalg.", ["numpy/linalg/tests"]),
    "einsum": Suite("numpy.einsum", ["numpy/_core/tests/test_einsum.py"]),
    "matmul": Suite(
        "numpy.matmul",
        ["numpy/_core/tests/test_multiarray.py", "numpy/_core/tests/test_ufunc.py"],
        # The tests of axes, keepdims and the like use these functions without naming them.
        "matmul or matvec or vecmat or vecdot or TestUfunc",
    ),
    "scipy": Suite("scipy.linalg.", ["scipy/linalg/tests"]),
}


def read_outcomes(path):
    outcomes = {}
    for case in ElementTree.parse(path).iter("testcase") if path.exists() else ():
        events = [x for x in case if x.tag in ("error", "failure", "skipped")]
        told = [f"{x.tag}: {' '.join(x.get('message', '').split())[:120]}" for x in events]
        # A test that fails twice, in its body and its teardown, has two entries.
        name = f"{case.get('classname')}::{case.get('name')}"
        outcomes.setdefault(name, told[0] if told else "passed")
    return outcomes


def run_tests(suite, label, command):
    """Run pytest in an empty folder, where cellwise's configuration does not apply."""
    results, log = LOGS / f"{label}.xml", LOGS / f"{label}.log"
    results.unlink(missing_ok=True)  # They must not stand in for those of a run that crashes.
    with tempfile.TemporaryDirectory() as folder, log.open("w") as output:
        Path(folder, "pytest.ini").write_text(CONFIGURATION)
        options = ["-q", "-c", "pytest.ini", f"--rootdir={INSTALLED}"]
        # xdist's workers would be new processes, which are not accelerated.
        options += ["-p", "no:xdist", "-p", "no:cacheprovider", f"--junitxml={results}"]
        selection = ["-k", suite.keywords, *(INSTALLED / path for path in suite.paths)]
        done = subprocess.run(
            [sys.executable, *command, "-m", "pytest", *options, *selection],
            cwd=folder,
            # Both runs must name their tests alike, also those that come from a set.
            env={**os.environ, "PYTEST_ADDOPTS": "", "PYTHONHASHSEED": "0"},
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
        )
        output.write(done.stderr)
    return Run(done.returncode, read_outcomes(results), done.stderr)


def calls_taken(report, functions):
    """In the report's table, the first number of a row is how many calls were taken."""
    counts = re.findall(rf"(?m)^{re.escape(functions)}\S* +([\d,]+)", report)
    return sum(int(count.replace(",", "")) for count in counts)


def problems(suite, plain, accelerated):
    for label, run in ("plain", plain), ("accelerated", accelerated):
        # pytest's status is 1 if tests failed. Any other but 0 means that it did not run them all.
        if run.status not in (0, 1) or "passed" not in run.outcomes.values():
            yield f"the {label} run broke off or passed no test; its status was {run.status}"
            return
    for name, outcome in plain.outcomes.items():
        now = accelerated.outcomes.get(name, "missing")
        if outcome == "passed" and now != "passed":
            yield f"{name}: {now}"
    if not calls_taken(accelerated.stderr, suite.functions):
        yield f"no call of {suite.functions}* was taken, so the run shows nothing"


def check(name):
    """Print how the suite fares, and return whether it has no problem."""
    suite, start = SUITES[name], time.monotonic()
    print(f"== {name}", flush=True)
    with ThreadPoolExecutor() as pool:
        labels = f"{name}-plain", f"{name}-accelerated"
        plain, accelerated = pool.map(run_tests, [suite] * 2, labels, [[], ACCELERATED])
    found = [*problems(suite, plain, accelerated)]
    passed = [[*run.outcomes.values()].count("passed") for run in (plain, accelerated)]
    summary = (
        f"{name}: of {len(plain.outcomes)} tests, {passed[0]} pass plainly and {passed[1]} "
        f"accelerated, with {calls_taken(accelerated.stderr, suite.functions)} calls of "
        f"{suite.functions}* taken, in {time.monotonic() - start:.0f} s"
    )
    print(*(f"FAILED {problem}" for problem in found), summary, sep="\n", flush=True)
    return not found


def main(names):
    if unknown := set(names) - set(SUITES):
        sys.exit(f"there is no suite {', '.join(sorted(unknown))}; choose from {', '.join(SUITES)}")
    LOGS.mkdir(parents=True, exist_ok=True)
    if failed := [name for name in names or SUITES if not check(name)]:
        sys.exit(f"{', '.join(failed)} failed: see {LOGS}")


if __name__ == "__main__":
    main(sys.argv[1:])
