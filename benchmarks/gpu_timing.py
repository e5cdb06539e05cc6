"""Timing one case on a CUDA device. A run is several calls, and then one wait.

A batch is a sample of distinct cells, repeated. It starts as the sample and grows until it is full
or a run is slow: some routines loop over their matrices, and would take minutes on a full batch.
Times are compared per cell.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cellwise as cw

from .devices import LIBRARIES, Library
from .harness import Labels, Result, Run, best_time
from .native import parts


@dataclass(frozen=True)
class Scale:
    distinct: int
    """The cells of the sample."""
    elements: int
    """Of the first array of a full batch, which has at least two copies of the sample."""
    calls: int
    """In a run."""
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
    theirs: Callable[..., Any] | None
    """Takes a peer's namespace, and then the arrays."""
    error: Callable[[Arrays, Arrays], float]
    """Takes inputs and their results, as NumPy arrays. It is below 1 if those are right."""
    most_for_peers: int = 2**63
    """A limit on the cells of a peer's batch."""

    def timings(self, labels: Labels, budget: float, rounds: int) -> Iterator[Result]:
        """Yield the result again after each contender, since the next may end the process."""

        def timer(run: Run) -> float:
            return min(best_time(run, budget) for _ in range(rounds)) / self.scale.calls

        yield (result := self._time_ours(labels, timer))
        errors = []
        for name in LIBRARIES if self.theirs else ():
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
        arrays = self._batch(cupy, copies)
        results = parts(self.ours(*arrays))
        assert all(len(x) == copies * distinct for x in results)
        for end in slice(distinct), slice(-distinct, None):
            error = self.error(self.sample, [cupy.get(x[end]) for x in results])
            assert error < 1, f"the result is wrong: its error is {error:.3g} times the bound"
        return cw.explain(self.ours, *arrays).backend, sum(x.nbytes for x in (*arrays, *results))

    def _time_ours(self, labels: Labels, timer: Timer) -> Result:
        cupy = LIBRARIES["cupy"]()
        try:
            *_, (cells, seconds) = self._growing(cupy, self.ours, timer)
            backend, moved = self.verify(cells // self.scale.distinct)
            # Between dense arrays of one dtype this is a memcpy, where `copy` would be a kernel.
            # The source holds the sample's bytes, as zeros can be copied faster than data.
            data = cupy.put(self.sample[0]).ravel().view("uint8")
            source = cupy.xp.tile(data, moved // 2 // data.size + 1)[: moved // 2]
            floor = timer(self._run(cupy, cupy.xp.copyto, [cupy.xp.empty_like(source), source]))
            del source
        finally:
            cupy.release()
        return Result(labels, cells, seconds, floor=floor, notes={"backend": backend})

    def _time_peer(self, name: str, timer: Timer) -> Iterator[tuple[int, float]]:
        assert self.theirs is not None
        library = LIBRARIES[name]()
        function = library.compile(partial(self.theirs, library.xp))
        try:
            for cells, seconds in self._growing(library, function, timer, self.most_for_peers):
                # A routine that gives up on a large batch may not say so, and would seem fast.
                results = parts(function(*self._batch(library, cells // self.scale.distinct)))
                last = [library.get(x[-LAST:]) for x in results]
                del results
                error = self.error([x[-LAST:] for x in self.sample], last)
                assert error < PEERS_ERROR, f"its result on {cells} cells is wrong"
                yield cells, seconds
        finally:
            library.release()

    def _growing(
        self, library: Library, function: Callable[..., Any], timer: Timer, most: int = 2**63
    ) -> Iterator[tuple[int, float]]:
        """Yield the cells of ever larger batches, each with the seconds of a call."""
        scale, copies = self.scale, 1
        full = min(max(scale.elements // self.sample[0].size, 2), most // scale.distinct)
        while True:
            seconds = timer(self._run(library, function, self._batch(library, copies)))
            yield copies * scale.distinct, seconds
            room = scale.slow / (seconds * scale.calls)
            if copies == full or room <= 1:
                return
            # Few and long steps, because JAX compiles for each.
            copies = int(min(copies * 4 * room, full))

    def _batch(self, library: Library, copies: int) -> list[Any]:
        return [library.xp.tile(library.put(x), (copies, *[1] * (x.ndim - 1))) for x in self.sample]

    def _run(self, library: Library, function: Callable[..., Any], arrays: Arrays) -> Run:
        def run() -> None:
            for _ in range(self.scale.calls):
                result = function(*arrays)
            library.wait(result)

        run()  # Compiles it, and fills the library's pool of memory.
        return run
