"""Print the seconds that a fused function's first call takes, with tracing and compiling.

The suite runs this in a new process, where no kernel or header is left over from an earlier call.
"""

import sys
import time

import cellwise as cw

from .fusion_functions import JOBS, generated


def first_call(name: str, cells: int | None = None) -> float:
    """`name` is a key of `JOBS`, or the number of operations of a generated function."""
    job = generated(int(name)) if name.isdigit() else JOBS[name]
    inputs = job.inputs(cells)
    start = time.perf_counter()
    results = cw.fuse(job.signature)(job.function)(*inputs)
    seconds = time.perf_counter() - start
    # Only the batched inputs are this long. NumPy would take longer than the call on all cells.
    sample = [x[:1000] if x.shape[:1] == inputs[0].shape[:1] else x for x in inputs]
    job.check(job.function(*sample), tuple(y[:1000] for y in results))
    return seconds


if __name__ == "__main__":
    print(first_call(sys.argv[1]))
