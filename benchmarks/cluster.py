"""Show that a Dask cluster's memory stays flat on data ten times a worker's limit.

Run it as ``python -m benchmarks.cluster``.
"""

import time

import dask.array as da
import distributed
import numpy as np
import psutil

import cellwise as cw

LIMIT = 400 * 10**6
CHUNK = 100_000


def job(multiple: int) -> da.Array:
    """The mean eigenvalue of A⁻¹·A, which is 1, over this many times the limit in cells."""
    cells = multiple * LIMIT // 72
    a = da.random.default_rng(0).random((cells, 3, 3), chunks=(CHUNK, 3, 3)) + 4 * np.eye(3)
    return cw.linalg.eigvalsh(cw.linalg.matmul(cw.linalg.inv(a), a)).mean()


def main() -> None:
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers = [psutil.Process(pid) for pid in client.run(lambda: psutil.Process().pid).values()]
        for multiple in (1, 10):
            start, peak, future = time.perf_counter(), 0, client.compute(job(multiple))
            while not future.done():
                peak = max(peak, *(worker.memory_info().rss for worker in workers))
                time.sleep(0.02)
            np.testing.assert_allclose(future.result(), 1, rtol=1e-12)
            spilled = sum(
                client.run(
                    lambda dask_worker: dask_worker.data.cumulative_metrics.get(
                        ("disk-write", "bytes"), 0
                    )
                ).values()
            )
            print(
                f"{multiple * LIMIT / 1e9:4.1f} GB of cells: {time.perf_counter() - start:5.1f} s, "
                f"peak {peak / 1e6:.0f} MB of a worker's {LIMIT / 1e6:.0f}, "
                f"{spilled:.0f} bytes spilled"
            )


if __name__ == "__main__":
    main()
