"""Instructions as the statements of one thread, or of each lane of a team.

A plain instruction defines a variable. A block is a loop that writes a span of the frame. It reads
an argument where it is if all its numbers lie in one array, and otherwise gathers them first.

Every lane of a team has every variable. The lanes deal out the steps of a block, and leave any
other write to one of them, by the rules of cellwise/teamwork.hpp.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..._symbolic import Instruction
from ..._symbolic._machine import EFFECTS, KernelUse
from ..._symbolic._printing import expression
from ._boxes import Access
from ._frame import TYPES, Frame, Place
from ._indexing import Indexer
from ._kernels import Kernels

Value = Place | str
"""Where a number is: in an array, or in an expression that names a variable or a literal."""

# A loop would force an array that is this short out of registers.
MOST_COPIED_APART = 32
# A box of an array is loaded or stored number by number up to this size, that of an 8 × 8 matrix.
_LARGEST_BOX_APART = 64


class Listing(NamedTuple):
    """A program, and what the statements of all its launches know about it."""

    code: Sequence[Instruction]
    values: dict[int, Value]
    """Where the value of each instruction is. It starts with the inputs and the literals."""
    parts: Sequence[int]
    """How many numbers an element of each array has."""
    lengths: Mapping[int, str]
    """The parameter that holds each length of a loop."""
    pointers: Collection[str]
    """The inputs whose cells are dense arrays of their own type."""


class Statements:
    """The C++ of the instructions at `positions`, which are to be `run` in their order."""

    def __init__(
        self,
        listing: Listing,
        positions: Sequence[int],
        last_use: Mapping[int, float],
        frame: Frame,
        team: bool,
    ) -> None:
        self.code, self._values, self._parts, self._lengths, self._pointers = listing
        self.team, self._writing = team, False
        self._last_use, self.frame, self._now = last_use, frame, 0
        own = [self.code[position] for position in positions]
        self.kernels = Kernels((x.values[0] for x in own if x.op == "kernel"), team)
        self.indexer = Indexer()
        self._lines: list[str] = []
        self.reads = {arg for x in own for arg in x.args}
        """The instructions whose values it needs."""
        self.arrays: set[int] = set()
        """The arrays that it loads from, stores in or adds to."""
        self.length = 0
        """Roughly how many operations the compiler sees, apart from those inside kernels."""

    def run(self, positions: Sequence[int]) -> list[int]:
        """Write the lines of these instructions, and return the values that they make."""
        made: list[int] = []
        blocks = {"kernel": self._kernel, "product": self._product, "lookup": self._lookup}
        for self._now in positions:
            x = self.code[self._now]
            if x.op in EFFECTS:
                new = self._effect(x)
            elif x.results:
                block = blocks.get(x.op, self._each)
                new = dict(enumerate(block(x), self._now + 1))
            else:
                args = [str(self._values[arg]) for arg in x.args]
                text = expression(x, args, TYPES[x.type])
                self._emit(f"const {TYPES[x.type]} v{self._now} = {text};", len(args) // 2)
                new = {self._now: f"v{self._now}"}
            self._values.update(new)
            made += new
        return made

    def take_lines(self) -> list[str]:
        """Remove and return the lines that have been written so far."""
        self._end_writes()
        lines, self._lines = self._lines, []
        return lines

    def keep(self, made: Sequence[int]) -> None:
        """Let those of these values that are still needed outlast the C++ function."""
        later = (i for i in made if self._last_use.get(i, 0) > self._now)
        self.move_to_frame([i for i in later if isinstance(self._values[i], str)])

    def move_to_frame(self, moved: Collection[int]) -> None:
        """Store these values in the frame, from which they are read from now on."""
        for type in TYPES:
            if own := sorted(i for i in moved if self.code[i].type == type):
                until = max(self._last_use[i] for i in own)
                array, start = place = self.frame.take(type, len(own), self._now, until)
                self.copy(own, place)
                self._values.update((i, Place(array, at)) for at, i in enumerate(own, start))

    def copy(self, sources: Sequence[int], to: Place) -> None:
        """Store the values of these instructions one after another."""
        self.reads.update(sources)
        groups: dict[str, list[int]] = defaultdict(list)
        for offset, source in enumerate(sources):
            value = self._values[source]
            groups[value if isinstance(value, str) else value.array].append(offset)
        for offsets in groups.values():
            if len(offsets) > MOST_COPIED_APART:
                target = self.indexer.expression(np.add(offsets, to.at), "i")
                read = self._read(np.take(sources, offsets), "i")
                self._loop(len(offsets), f"{to.array}[{target}] = {read};")
                continue
            for offset in offsets:
                self._write(f"{to.array}[{to.at + offset}] = {self._values[sources[offset]]};")

    def _emit(self, line: str, length: int = 1) -> None:
        self._end_writes()
        self._lines.append(line)
        self.length += max(length, 1)

    def _write(self, line: str) -> None:
        """A statement that changes memory. In a team, those in a row share their barriers."""
        if self.team and not self._writing:
            self._lines.append("CW_ONCE {")
            self._writing = True
        self._lines.append(line)
        self.length += 1

    def _end_writes(self) -> None:
        if self._writing:
            self._lines.append("}")
            self._writing = False

    def _loop(self, count: int, statement: str) -> None:
        head = (
            f"CW_SPLIT(i, 0, {count})"
            if self.team
            else f"CW_ROLLED for (int i = 0; i < {count}; ++i)"
        )
        self._emit(f"{head} {statement}", 10)

    def _gathered(self, sources: Sequence[int], type: str) -> Place:
        place = self.frame.take(type, len(sources), self._now, self._now)
        self.copy(sources, place)
        return place

    def _read(self, sources: np.ndarray, counters: Sequence[str]) -> str:
        """Return C++ for the value of the instruction ``sources[counters]``."""
        values = [self._values[source] for source in sources.ravel().tolist()]
        if len(set(values)) == 1:
            return str(values[0])
        places = [value for value in values if isinstance(value, Place)]
        if len(places) == len(values) and len({place.array for place in places}) == 1:
            array, indices = places[0].array, np.array([place.at for place in places])
        else:
            order = {x: i for i, x in enumerate(dict.fromkeys(sources.ravel().tolist()))}
            array, start = self._gathered([*order], self.code[sources.flat[0]].type)
            indices = start + np.array([order[source] for source in sources.ravel().tolist()])
        return f"{array}[{self.indexer.expression(indices.reshape(sources.shape), counters)}]"

    def _results(self, x: Instruction) -> list[Place]:
        made = x.made(self._now)
        until = max(self._last_use.get(value, self._now) for value in made)
        array, start = self.frame.take(x.type, x.results, self._now, until)
        return [Place(array, start + i) for i in range(x.results)]

    def _filled(self, x: Instruction, element: str) -> list[Place]:
        """The results of a block, which a loop computes. `element` is the C++ of result ``i``."""
        results = self._results(x)
        self._loop(x.results, f"{results[0].array}[{results[0].at} + i] = {element};")
        return results

    def _effect(self, x: Instruction) -> Mapping[int, Value]:
        now = self._now
        if x.op == "load":
            return self._load(x)
        if x.op in ("store", "sum"):
            self._store(x)
        elif x.op == "variable":
            self._emit(f"[[maybe_unused]] {TYPES[x.type]} v{now} = {self._values[x.args[0]]};")
            return {now: f"v{now}"}
        elif x.op == "assign":
            target, value = (self._values[arg] for arg in x.args)
            (self._write if isinstance(target, Place) else self._emit)(f"{target} = {value};")
        elif x.op == "loop":
            tests = [f"s{now} < {self._lengths[x.values[0]]}"]
            tests += (f"{self._values[going]} != 0" for going in x.args)
            self._emit(f"CW_ROLLED for (Index s{now} = 0; {' && '.join(tests)}; ++s{now}) {{")
        else:
            self._emit("}")
        return {}

    def _access(self, x: Instruction) -> Access:
        self.arrays.add(x.slot)
        indices = [str(self._values[arg]) for arg in x.args[: len(x.values[0].axes)]]
        return Access(x, self._parts[x.slot], indices)

    def _load(self, x: Instruction) -> Mapping[int, Value]:
        type, first = TYPES[x.type], self._now + 1
        if not (used := [i for i in range(first, first + x.results) if i in self._last_use]):
            return {}
        access = self._access(x)
        if len(used) <= _LARGEST_BOX_APART:
            for i in used:
                self._emit(
                    f"const {type} v{i} = cuda::load<{type}>({access.of_number(i - first)});"
                )
            return {i: f"v{i}" for i in used}
        results = self._filled(x, f"cuda::load<{type}>({access.in_loop(self.indexer)})")
        return dict(enumerate(results, first))

    def _store(self, x: Instruction) -> None:
        access, numbers = self._access(x), x.args[len(x.values[0].axes) :]
        if access.count > _LARGEST_BOX_APART:
            value = self._read(np.array(numbers), "i")
            self._loop(access.count, f"cuda::{x.op}({value}, {access.in_loop(self.indexer)});")
            return
        for i, number in enumerate(numbers):
            self._write(f"cuda::{x.op}({self._values[number]}, {access.of_number(i)});")

    def _each(self, x: Instruction) -> Sequence[Value]:
        args = [self._read(argument, "i") for argument in x.arguments()]
        return self._filled(x, expression(x, args, TYPES[x.type]))

    def _lookup(self, x: Instruction) -> Sequence[Value]:
        table, indices = x.arguments()
        entry, index = self._read(table, "k"), self._read(indices, "i")
        return self._filled(x, f"[&](int k) {{ return {entry}; }}(within({index}, {table.size}))")

    def _product(self, x: Instruction) -> Sequence[Value]:
        rows, columns, terms = x.values
        reads = [self._read(factor, "ki") for factor in x.arguments()]
        a, b = (f"[&](int k, int i) {{ return {read}; }}" for read in reads)
        results = self._results(x)
        self._emit(f"cuda::product<{rows}, {columns}, {terms}>(&{results[0]}, {a}, {b});", 30)
        return results

    def _kernel(self, x: Instruction) -> Sequence[Value]:
        use: KernelUse = x.values[0]
        given = use.split(x.args)[: use.inputs]
        counts = [count * (1 + is_complex) for count, is_complex in use.operands[use.inputs :]]
        if self.kernels.in_registers(use):
            return self._kernel_in_registers(x, given, [*counts, 1])
        operands = [self._in_a_row(sources) or self._gathered(sources, x.type) for sources in given]
        results = self._results(x)
        operands += [results[start] for start in np.cumsum([0, *counts[:-1]])]
        call = self.kernels.call(use, (f"&{place}" for place in operands))
        self._emit(f"put<{TYPES[x.type]}>({results[-1]}, {call});")
        return results

    def _in_a_row(self, sources: Sequence[int]) -> Place | None:
        """Where these values already lie one after another in a team's memory, if they do."""
        values = [self._values[source] for source in sources]
        if not (self.team and values and isinstance(first := values[0], Place)):
            return None
        if first.array not in {*self._pointers, *self.frame.arrays}:
            return None
        in_order = all(x == (first.array, at) for at, x in enumerate(values, first.at))
        return first if in_order else None

    def _kernel_in_registers(
        self, x: Instruction, given: Sequence[Sequence[int]], counts: Sequence[int]
    ) -> Sequence[Value]:
        """Its results are not `Place`s, or a loop that indexed them would force them to memory."""
        type, names = TYPES[x.type], [f"k{self._now}_{i}" for i in range(len(given) + len(counts))]
        for name, sources in zip(names, given, strict=False):
            numbers = ", ".join(str(self._values[source]) for source in sources)
            self._emit(f"{type} {name}[] = {{{numbers or 0}}};", len(sources))
        made = [*zip(names[len(given) :], counts, strict=True)]
        self._emit(f"{type} {', '.join(f'{name}[{max(count, 1)}]' for name, count in made[:-1])};")
        call = self.kernels.call(x.values[0], names[:-1])
        self._emit(f"[[maybe_unused]] const {type} {names[-1]}[] = {{{type}({call})}};")
        return [f"{name}[{i}]" for name, count in made for i in range(count)]
