"""Placing a program's numbers in the frame of registers: see cpu/program/fused.hpp."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence

from ..._model._dtypes import ITEM_BYTES
from ..._model._shapes import Form
from ..._symbolic import Program
from ._stages import OF_CORE, WITHOUT_VALUE, Stage, prologue_of

# The parts of the frame, in order. Threads copy the first two, which hold all that stages read of
# the prologue. Compiled code touches none of the last two, so they take no room in the cache.
_LITERALS, _SHARED, _BETWEEN, _LOCAL, _PROLOGUE = range(5)
# The most bytes and lanes of a block. Straight code leaves room in the first-level cache for the
# next block. Loops and accesses need more, and the interpreter most, to spread their overhead.
_STRAIGHT, _COMPILED, _INTERPRETED = (24 << 10, 128), (48 << 10, 128), (96 << 10, 256)
# The lanes fix the order of a sum, so with one they follow from the program's length alone.
_SUMMING_LANES, _SUMMING_LANES_IF_LONG, _LONG_PROGRAM = 64, 32, 2000


class Frame:
    """Register 0 is the start of the frame. A register is used again once its value is dead."""

    def __init__(
        self,
        program: Program,
        stages: Sequence[Stage],
        inputs: Sequence[Form],
        vector_bytes: int,
    ) -> None:
        self._code, self.vector_bytes = program.instructions, vector_bytes
        self._kinds: list[tuple[int, str]] = [(_LITERALS, "")]
        """The part and the type of each register."""
        self._free: dict[tuple[int, str], list[int]] = defaultdict(list)
        self.register: dict[int, int] = {}
        """The register of each value, by its position."""
        self.first_of_input: dict[int, int] = {}
        self.of_output: list[int] = []
        """The register of each output. It may differ from that of the value, which is copied."""
        self.spread: dict[int, dict[int, int]] = {}
        """For each store or sum, the registers into which its uniform numbers are copied first."""
        self._place_ends(program, inputs)
        self._place_values(stages, set(self.register), {x.value for x in program.outputs})

        types = {x.type for x in self._code if x.varying and x.op not in WITHOUT_VALUE}
        types |= {self._code[value].type for own in self.spread.values() for value in own}
        types = types or {"float64"}
        self.vector_lanes = vector_bytes // min(map(ITEM_BYTES.__getitem__, types))
        """Of the narrowest type."""
        self.mixed = len({ITEM_BYTES[type] for type in types}) > 1
        self.granule = 2 * self.vector_lanes  # A kernel may take two vectors at a time.
        self.lanes = self._lanes(any(stage.compiled for stage in stages))
        self.offsets, self.ends = self._offsets()

    def _new(self, part: int, type: str) -> int:
        self._kinds.append((part, type))
        return len(self._kinds) - 1

    def _take(self, part: int, type: str) -> int:
        free = self._free[part, type]
        return free.pop() if free else self._new(part, type)

    def _place_ends(self, program: Program, inputs: Sequence[Form]) -> None:
        """The cell of an array takes consecutive registers."""
        code = self._code
        for array, part, value in program.inputs:
            if array not in self.first_of_input:
                kind = _BETWEEN if code[value].varying else _SHARED, code[value].type
                self.first_of_input[array] = len(self._kinds)
                self._kinds += [kind] * inputs[array].real_numbers
            self.register[value] = self.first_of_input[array] + part
        for position, x in enumerate(code):
            if x.op == "literal":
                self.register[position] = self._new(_LITERALS, x.type)
        for _, _, value in program.outputs:
            self.of_output.append(self._new(_BETWEEN, code[value].type))
            if code[value].varying:
                self.register.setdefault(value, self.of_output[-1])

    def _place_values(
        self, stages: Sequence[Stage], placed: Collection[int], outputs: Collection[int]
    ) -> None:
        code = self._code
        runs = [Stage(prologue_of(code), False), *stages]
        last_use = {
            arg: (s, i) for s, run in enumerate(runs) for i in run.positions for arg in code[i].args
        }
        for s, (positions, compiled) in enumerate(runs):
            # A compiled stage that gives up is done again, so its inputs must last.
            spent: list[int] = []
            for position in positions:
                x = code[position]
                made = range(0) if x.op in WITHOUT_VALUE else x.made(position)
                if x.op in ("store", "sum"):
                    self._place_spread(position)
                for value in made:
                    if value not in placed:
                        escapes = value in outputs or last_use.get(value, (s,))[0] > s
                        local = (_LOCAL if compiled else _BETWEEN) if s else _PROLOGUE
                        lasts = escapes or x.op == "variable"
                        part = (_BETWEEN if s else _SHARED) if lasts else local
                        self.register[value] = self._take(part, x.type)
                dead = {arg for arg in x.args if last_use[arg] == (s, position)}
                for value in sorted(dead.union(v for v in made if v not in last_use)):
                    kind = self._kinds[register := self.register[value]]
                    if value not in placed and value not in outputs and kind[0] != _SHARED:
                        later = compiled and kind[0] == _BETWEEN
                        (spent if later else self._free[kind]).append(register)
            for register in spent:
                self._free[self._kinds[register]].append(register)

    def _place_spread(self, position: int) -> None:
        x = self._code[position]
        numbers = dict.fromkeys(x.args[len(x.values[0].axes) :])
        own = {arg: self._take(_BETWEEN, x.type) for arg in numbers if not self._code[arg].varying}
        self.spread[position] = own
        self._free[_BETWEEN, x.type] += own.values()

    def _lanes(self, compiled: bool) -> int:
        if any(x.op == "sum" for x in self._code):
            return _SUMMING_LANES_IF_LONG if len(self._code) > _LONG_PROGRAM else _SUMMING_LANES
        cell_bytes = sum(ITEM_BYTES[type] for part, type in self._kinds if part == _BETWEEN)
        if_compiled = _COMPILED if any(x.op in OF_CORE for x in self._code) else _STRAIGHT
        lanes, (most_bytes, most_lanes) = self.granule, if_compiled if compiled else _INTERPRETED
        while lanes < most_lanes and 2 * lanes * cell_bytes <= most_bytes:
            lanes *= 2
        return lanes

    def is_uniform(self, register: int) -> bool:
        return self._kinds[register][0] not in (_BETWEEN, _LOCAL)

    def is_local(self, register: int) -> bool:
        """Whether only the interpreter needs it."""
        return self._kinds[register][0] == _LOCAL

    def _offsets(self) -> tuple[list[int], list[int]]:
        """The offset in bytes of each register, and of the end of each part."""
        sizes = [
            self.vector_bytes if self.is_uniform(i) else self.lanes * ITEM_BYTES[type]
            for i, (_, type) in enumerate(self._kinds)
        ]
        totals = [0] * (_PROLOGUE + 1)
        within = []
        for (part, _), size in zip(self._kinds, sizes, strict=True):
            within.append(totals[part])
            totals[part] += size
        ends = [*itertools.accumulate(-(-total // 64) * 64 for total in totals)]
        starts = [0, *ends]
        return [starts[part] + at for (part, _), at in zip(self._kinds, within, strict=True)], ends

    @property
    def literal_bytes(self) -> int:
        return self.ends[_LITERALS]

    @property
    def uniform_bytes(self) -> int:
        return self.ends[_SHARED]
