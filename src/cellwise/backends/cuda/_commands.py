"""What a call asks of a device: worked out once for a layout, and then replayed on any arrays.

Only `Commands.read` copies or waits, and nothing allocates, so a replay can be captured in a graph.
"""

import math
from array import array
from collections.abc import Callable, Hashable, Sequence
from itertools import compress

from ..._model._memory import Address, Bits, Region
from ...frameworks._cuda_context import context_of, driver, on_device, read, runtime

# The widest load. A kernel's source may depend on an address modulo this.
VECTOR_BYTES = 16
_MOST_ALIGNMENTS = 64

# Takes a stream, and the address of each array.
Command = Callable[[int, Sequence[int]], None]


class Commands:
    """A list in the making. In place of an array's address, each method takes its `Address`."""

    def __init__(self, device: int) -> None:
        self.device = device
        self.listed: list[Command] = []

    def launch(
        self, function: int, groups: int, group_size: int, shared_bytes: int, words: Sequence[int]
    ) -> None:
        """Run a loaded kernel, whose one parameter is a struct of these 64-bit words."""
        # The driver takes a list of the parameters' addresses. That list is the first word here.
        blank = array("q", [0, *words])
        gaps = [(i, x.array, x.offset) for i, x in enumerate(words, 1) if isinstance(x, Address)]
        launch_kernel = driver().launchKernel

        def launch(stream: int, addresses: Sequence[int]) -> None:
            filled = blank[:]  # Other threads run while the driver reads it.
            for place, number, offset in gaps:
                filled[place] = addresses[number] + offset
            start = filled.buffer_info()[0]
            filled[0] = start + 8
            launch_kernel(function, groups, 1, 1, group_size, 1, 1, shared_bytes, stream, start, 0)

        self.listed.append(launch)

    def clear(self, address: int, size: int) -> None:
        """Zero `size` bytes."""
        assert isinstance(address, Address)
        number, offset, memset = address.array, address.offset, runtime().memsetAsync
        self.listed.append(lambda stream, at: memset(at[number] + offset, 0, size, stream))

    def read(self, address: int, size: int, take: Callable[[bytes], None]) -> None:
        """Wait for the stream, and call `take` on `size` bytes."""
        assert isinstance(address, Address)
        number, offset = address.array, address.offset
        self.listed.append(lambda stream, at: take(read(stream, at[number] + offset, size)))


class Replayer:
    """Does the work that `record` lists, on arrays that are like `regions` but for their addresses.

    It records once for each device and alignment.
    """

    def __init__(
        self, record: Callable[[Commands, Sequence[Region]], None], regions: Sequence[Region]
    ) -> None:
        self._record, self._regions, self._current = record, regions, driver().ctxGetCurrent
        self._is_array = [not isinstance(x.address, Bits) for x in regions]
        self._has_numbers = not all(self._is_array)
        self._known: dict[Hashable, tuple[int, list[Command]]] = {}

    def enqueue(self, device: int, stream: int, addresses: Sequence[int]) -> None:
        key: Hashable = device
        placed = [*compress(addresses, self._is_array)] if self._has_numbers else addresses
        if math.gcd(VECTOR_BYTES, *placed) != VECTOR_BYTES:
            key = device, *[x % VECTOR_BYTES for x in placed]
        context, commands = self._known.get(key) or self._recorded(key, device, addresses)
        # A kernel runs on the current device, wherever its operands are.
        if self._current() == context:
            for command in commands:
                command(stream, addresses)
        else:
            with on_device(device):
                for command in commands:
                    command(stream, addresses)

    def _recorded(
        self, key: Hashable, device: int, addresses: Sequence[int]
    ) -> tuple[int, list[Command]]:
        commands, regions = Commands(device), list(self._regions)
        for i in compress(range(len(regions)), self._is_array):
            # No stand-in looks better aligned than all the addresses that it will stand for.
            regions[i] = Region(
                Address(VECTOR_BYTES + addresses[i] % VECTOR_BYTES, i), *regions[i][1:]
            )
        self._record(commands, regions)
        if len(self._known) >= _MOST_ALIGNMENTS:
            self._known.clear()
        self._known[key] = found = context_of(device), commands.listed
        return found
