"""Measures of a whole process, which the tests take in a new one."""

import contextlib
import gc
import json
import sys
import time

import numpy as np

import cellwise as cw
from tests.abuse.jobs import JOBS, cells
from tests.support.processes import memory_bytes, reset_peak_memory


def leaks():
    """What 10⁵ calls add, of which some fail and some are refused."""
    gc.set_threshold(700)  # Python's default. `run_python` lets garbage pile up, to start sooner.
    x, singular, out = cells(5), np.zeros((5, 3, 3)), np.empty((5, 3, 3))
    calls = [
        *(lambda job=job: job(x) for job in JOBS.values()),
        lambda: cw.linalg.solve(x, x, out=out),
        lambda: cw.linalg.svd(x),
        lambda: cw.linalg.matmul(x, x, out=out),
        lambda: cw.linalg.inv(singular, on_error="nan"),
        lambda: cw.linalg.inv(singular),
        lambda: cw.linalg.inv(x[:, :2]),
    ]

    def state_after(count):
        for _ in range(count // len(calls)):
            for call in calls:
                with contextlib.suppress(ValueError):  # LinAlgError is one.
                    call()
        gc.collect()
        references = sum(map(sys.getrefcount, [x, singular, out, x.dtype, cw.LinAlgError]))
        return references, sys.getallocatedblocks(), memory_bytes("VmRSS")

    before, after = state_after(5000), state_after(100_000)
    growth = [late - early for early, late in zip(before, after, strict=True)]
    print(json.dumps(dict(zip(["references", "objects", "resident bytes"], growth, strict=True))))


def scaling(name):
    """CPU time, and peak memory beyond the results, for 10⁶ cells and ten times as many.

    With fewer, the result would reuse warm pages, and the call could end before the clock has
    counted the other threads' time.
    """
    job, seed = JOBS[name], cells(1000, dtype="float32")
    job(seed)
    for size in 10**6, 10**7:
        x, seconds = np.tile(seed, (size // len(seed), 1, 1)), []
        reset_peak_memory()
        before = memory_bytes("VmRSS")
        for _ in range(3):
            start = time.process_time()
            job(x)
            seconds.append(time.process_time() - start)
        extra = memory_bytes("VmHWM") - before - x.nbytes
        print(
            json.dumps({"job": name, "cells": size, "seconds": min(seconds), "extra bytes": extra})
        )
