"""Everything that needs a GPU, in stages. It uses no network, and saves its results as it goes."""

import argparse
import os
import signal
import sys
from pathlib import Path

import pytest

from tests.cuda.gpu import agenda, runner


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.cuda.gpu", description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help="default: all")
    parser.add_argument("--list", action="store_true", help="print the stages, and run none")
    parser.add_argument("--out", type=Path, help="the folder for the logs and the timings")
    parser.add_argument("--rehearse", action="store_true", help="on the emulator, at tiny sizes")
    parser.add_argument("-k", metavar="EXPRESSION", help="only the tests that match, as in pytest")
    parser.add_argument(
        "--seconds", type=float, default=agenda.SECONDS, help="for the setup and any one stage"
    )
    arguments = parser.parse_args()

    scratch = agenda.ROOT / "build" / ("gpu-rehearsal" if arguments.rehearse else "gpu")
    stages = agenda.stages(scratch)
    if arguments.list:
        return print(*(f"{name:20} {stage.about}" for name, stage in stages.items()), sep="\n")
    names = [name for text in arguments.stages for name in text.replace(",", " ").split()]
    if unknown := [name for name in names if name not in stages]:
        parser.error(f"no stage is called {unknown[0]!r}; there are {', '.join(stages)}")
    chosen = {name: stages[name] for name in [agenda.SETUP, *(names or stages)]}

    out = (arguments.out or scratch / "results").resolve()
    out.mkdir(parents=True, exist_ok=True)
    environment = runner.environment(scratch, out, arguments.rehearse)
    run = runner.Run(chosen, environment, out, arguments.seconds, arguments.k)

    print(f"The logs and the timings go to {out}", flush=True)
    if arguments.rehearse:
        print("This is the emulator, so the timings say nothing of a GPU.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the stage is ended too.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    options = ["-v", "-s", "--noconftest", "--no-header", "-p", "no:cacheprovider"]
    return pytest.main([runner.__file__, *options], plugins=[run])


if __name__ == "__main__":
    sys.exit(main())
