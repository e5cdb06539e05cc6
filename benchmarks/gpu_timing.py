"""Timing one case on a CUDA device. A run is several calls, and then one wait.

A batch is a sample of distinct cells, repeated. It starts as the sample and grows until it is full
or a run is slow: some routines loop over their matrices, and would take minutes on a full batch.
Times are compared per cell.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import cellwise as cw

from .devices import LIBRARIES, Library
from .harness import Labels, Result, Run, best_time, parts


@dataclass(frozen=True)
class Scale:
    distinct: int
    """The cells of the sample."""
    elements: int
    """The elements in a full batch's largest array. That batch holds the sample at least twice."""
    calls: int
    """The calls in one run."""
    slow: float
    """The seconds of a run past which a batch stops growing."""


FULL = Scale(distinct=1024, elements=2**26, calls=5, slow=0.05)  # Far larger than any cache.
TINY = Scale(distinct=5, elements=0, calls=2, slow=float("inf"))

# A peer's last few cells are checked, loosely: the question is only whether it computed them.
LAST, PEERS_ERROR = 4, 1000

Arrays = Sequence[Any]
Timer = Callable[[Run], float]


@dataclass(frozen=True)
class DeviceCase:
    scale: Scale
    sample: Arrays
    """NumPy arrays."""
    ours: Callable[..., Any]
    theirs: Callable[..., Any]
    """Takes a peer's namespace, and then the arrays."""
    error: Callable[[Arrays, Arrays], float]
    """Takes inputs and their results, as NumPy arrays. It is below 1 if those are right."""
    shared: Collection[int] = ()
    """The arrays that all cells share. The others have the batch as their first axis."""
    summed: Collection[int] = ()
    """The results that are sums over the batch. For a peer, `error` gets None in their place."""
    peers: Sequence[str] = tuple(LIBRARIES)
    first_for_peers: int = 2**63
    """The cells of a peer's first batch, if it is to be smaller than the sample."""
    most_for_peers: int = 2**63
    """A limit on the cells of a peer's batch."""
    replays: bool = False
    """Whether our call is captured in a CUDA graph, whose replay is timed."""

    def timings(self, labels: Labels, budget: float, rounds: int) -> Iterator[Result]:
        """Yield the result again after each contender, since the next may end the process."""

        def timer(run: Run) -> float:
            return min(best_time(run, budget) for _ in range(rounds)) / self.scale.calls

        yield (result := self._time_ours(labels, timer))
        errors = []
        for name in self.peers:
            try:
                for cells, seconds in self._time_peer(name, timer):
                    peers = {**result.peers, name: seconds * result.cells / cells}
                    notes = {**result.notes, f"{name} cells": cells}
                    yield (result := replace(result, peers=peers, notes=notes))
            except Exception as error:
                if name in result.peers:  # It has a limit, and a time from below that.
                    notes = {**result.notes, f"{name} on more cells": repr(error)[:500]}
                    yield (result := replace(result, notes=notes))
                else:
                    error.add_note(f"in the peer {name}")
                    errors.append(error)
        if errors:
            raise ExceptionGroup("some peers could not be timed", errors)

    def verify(self, copies: int = 2) -> tuple[str, int]:
        """Check both ends of a batch. Return the backend, and the bytes that a call must move."""
        cupy, distinct = LIBRARIES["cupy"](), self.scale.distinct
        arrays = self._batch(cupy, copies * distinct)
        results = parts(self._call_ours(arrays)())
        cupy.wait(results)
        sums = {i: cupy.get(results[i]) / copies for i in self.summed}
        assert all(len(x) == copies * distinct for i, x in enumerate(results) if i not in sums)
        first, last = (
            [sums[i] if i in sums else cupy.get(x[end]) for i, x in enumerate(results)]
            for end in (slice(distinct), slice(-distinct, None))
        )
        for found in [first] if all(map(np.array_equal, first, last)) else [first, last]:
            error = self.error(self.sample, found)
            assert error < 1, f"the result is wrong: its error is {error:.3g} times the bound"
        return cw.explain(self.ours, *arrays).backend, sum(x.nbytes for x in (*arrays, *results))

    def _call_ours(self, arrays: Arrays) -> Run:
        call = partial(self.ours, *arrays)
        return _captured(call) if self.replays else call

    def _time_ours(self, labels: Labels, timer: Timer) -> Result:
        cupy = LIBRARIES["cupy"]()
        try:
            *_, (cells, seconds) = self._growing(cupy, self._call_ours, timer, self.scale.distinct)
            backend, moved = self.verify(cells // self.scale.distinct)
            # Between dense arrays of one dtype this is a memcpy, where `copy` would be a kernel.
            # The source holds the sample's bytes, as zeros can be copied faster than data.
            data = cupy.put(self._largest()).ravel().view("uint8")
            source = cupy.xp.tile(data, moved // 2 // data.size + 1)[: moved // 2]
            copy = partial(cupy.xp.copyto, cupy.xp.empty_like(source), source)
            floor = timer(self._run(cupy, copy))
            del source, copy
        finally:
            cupy.release()
        return Result(labels, cells, seconds, floor=floor, notes={"backend": backend})

    def _time_peer(self, name: str, timer: Timer) -> Iterator[tuple[int, float]]:
        library, distinct = LIBRARIES[name](), self.scale.distinct
        function = library.compile(partial(self.theirs, library.xp))
        limits = min(self.first_for_peers, distinct), self.most_for_peers
        try:
            growing = self._growing(library, lambda x: partial(function, *x), timer, *limits)
            for cells, seconds in growing:
                # A routine that gives up on a large batch may not say so, and would seem fast.
                results = enumerate(parts(function(*self._batch(library, cells))))
                last = [None if i in self.summed else library.get(x[-LAST:]) for i, x in results]
                del results
                inputs = enumerate(self.sample)
                inputs = [x if i in self.shared else x[:cells][-LAST:] for i, x in inputs]
                error = self.error(inputs, last)
                assert error < PEERS_ERROR, f"its result on {cells} cells is wrong"
                yield cells, seconds
        finally:
            library.release()

    def _growing(
        self,
        library: Library,
        call_on: Callable[[Arrays], Run],
        timer: Timer,
        cells: int,
        most: int = 2**63,
    ) -> Iterator[tuple[int, float]]:
        """Yield the cells of ever larger batches, each with the seconds of a call."""
        scale = self.scale
        full = min(max(scale.elements // self._largest().size, 2) * scale.distinct, most)
        while True:
            seconds = timer(self._run(library, call_on(self._batch(library, cells))))
            yield cells, seconds
            room = scale.slow / (seconds * scale.calls)
            if cells == full or room <= 1:
                return
            # Few and long steps, because JAX compiles for each.
            cells = int(min(cells * 4 * room, full))
            cells -= cells % scale.distinct if cells > scale.distinct else 0

    def _largest(self) -> Any:
        return max((x for i, x in enumerate(self.sample) if i not in self.shared), key=np.size)

    def _batch(self, library: Library, cells: int) -> list[Any]:
        """`cells` is a multiple of the sample's, or else fewer."""
        copies = max(cells // self.scale.distinct, 1)

        def repeated(x: Any) -> Any:
            return library.xp.tile(library.put(x[:cells]), (copies, *[1] * (x.ndim - 1)))

        return [
            library.put(x) if i in self.shared else repeated(x) for i, x in enumerate(self.sample)
        ]

    def _run(self, library: Library, call: Run) -> Run:
        def run() -> None:
            for _ in range(self.scale.calls):
                result = call()
            library.wait(result)

        run()  # Compiles it, and fills the library's pool of memory.
        return run


def _captured(call: Run) -> Run:
    """Capture a call on CuPy arrays in a CUDA graph. What this returns replays it."""
    cupy = LIBRARIES["cupy"]()
    cupy.wait(None)  # The new stream is not ordered after the making of the arrays.
    with cupy.xp.cuda.Stream(non_blocking=True) as stream:
        call()
        stream.begin_capture()
        results = parts(call())
        graph = stream.end_capture()
        for x in results:  # The pool may have given the first call's memory, right results and all.
            x.data.memset_async(0xFF, x.nbytes, stream)

    def replay(inputs: Run = call) -> Any:  # The graph reads the arrays that `call` keeps alive.
        graph.launch(stream)
        return results

    return replay
