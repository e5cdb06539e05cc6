"""Running a graph on CUDA. Nothing here waits for the device."""

import functools
from collections.abc import Collection, Mapping, Sequence

from ..._model._dtypes import COMPLEX
from ..._model._memory import Region, dense_region
from ..._model._shapes import Form, Shapes
from ..._symbolic._graph import Graph
from ...backends.cuda._backend import Enqueuer
from ...backends.cuda._batch import Operand
from ...backends.cuda._commands import Commands
from . import _launches
from ._call import Call, Roles
from ._code import code_for
from ._launches import BodyLaunch, PrologueLaunch
from ._workspace import Workspace, accumulator_dtype

_MASK = -1  # The key of the mask of failed cells, beside the numbers of the program's arrays.


class FusedEnqueuer:
    """The launches of a graph, for any batch. The `shared` inputs are the same for every cell."""

    def __init__(self, graph: Graph, shared: Collection[int], report: bool) -> None:
        self.graph, self.report = graph, report
        self.code = code = code_for(graph, frozenset(shared))
        body, start = code.body, len(graph.operands)
        forms = dict(enumerate([*graph.operands, *graph.results])) | code.scratch
        forms |= {i: forms[i]._replace(dtype=accumulator_dtype(forms[i].dtype)) for i in code.sums}
        forms[_MASK] = Form((), "bool")
        written = {start + i: type for i, type in body.results.items()}
        written |= {_MASK: "bool"} if report else {}

        copied = [*(i for i in body.inputs if i not in code.in_place), *written]
        batched = {*body.inputs, *body.arrays}.difference(shared, code.scratch)
        self._roles = Roles(copied, sorted(batched.difference(copied)), {*code.scratch, *code.sums})
        self._batched = [*copied, *self._roles.located]

        types = {i: forms[i].dtype for i in body.arrays}
        types |= (code.prologue.inputs if code.prologue else {}) | body.inputs | written
        self._described = {}
        """The arguments of `Operand.of` for each array that a launch touches."""
        for i, type in types.items():
            shape, dtype = forms[i]
            rank = len(shape) + (i in self._roles.threaded)
            self._described[i] = rank, dtype, dtype if dtype in COMPLEX else type, i in written
        self._cached = functools.lru_cache(maxsize=64)(self._new_launches)

    def fitted(self, shapes: Shapes) -> "_Fitted":
        return _Fitted(self, Workspace(self.graph, self.code, shapes))

    def _new_launches(self, *listed: Operand) -> tuple[PrologueLaunch | None, BodyLaunch]:
        code, operands = self.code, dict(zip(self._described, listed, strict=True))
        prologue = _launches.prologue_launch(code.prologue, operands) if code.prologue else None
        return prologue, _launches.body_launch(code.body, operands, self._roles, self.report)

    def _launches(self, arrays: Mapping[int, Region]) -> tuple[PrologueLaunch | None, BodyLaunch]:
        return self._cached(*(Operand.of(arrays[i], *x) for i, x in self._described.items()))

    def sources(self, arrays: Mapping[int, Region]) -> list[str]:
        """The text of each kernel for these arrays. Finding it needs no device."""
        if not self._batched:
            return []
        prologue, body = self._launches(arrays)
        return [x.module.text for x in (prologue, body.launch) if x]

    def launch(
        self,
        commands: Commands,
        arrays: Mapping[int, Region],
        leading: Sequence[int],
        threads: int | None,
    ) -> None:
        """The `leading` words are the addresses of the flag and of the prologue's frame."""
        if not self._batched:  # Every result is empty.
            return

        def words(call: Call) -> list[int]:
            return [*leading, *(arrays[i].address for i in call.addressed), *call.constants]

        prologue, (launch, call, offsets) = self._launches(arrays)
        if prologue:
            prologue.module.launch(commands, 1, prologue.threads, words(prologue.call))
        launch = launch.within(threads) if threads else launch
        for moves in offsets:
            pointers = [arrays[i].address + x for i, x in zip(self._batched, moves, strict=True)]
            launch.enqueue(commands, pointers, words(call))


class _Fitted(Enqueuer):
    """For one batch. Its scratch is the workspace, and then the prologue's frame."""

    def __init__(self, kernels: FusedEnqueuer, workspace: Workspace) -> None:
        self._kernels, self._workspace = kernels, workspace
        self._given = len(kernels.graph.operands) + len(kernels.graph.results)
        prologue = kernels.code.prologue
        # As bytes, since JAX may have no 64-bit types.
        frame = [Form((prologue.frame_bytes,), "uint8")] if prologue else []
        self.scratch = (*workspace.forms.values(), *frame)

    def _placed(self, regions: Sequence[Region]) -> tuple[dict[int, Region], dict[int, int]]:
        """Return the program's arrays, and the addresses that the workspace asks for."""
        arrays, report = dict(enumerate(regions[: self._given])), self._kernels.report
        if report:
            arrays[_MASK] = regions[self._given]
        addresses = {i: regions[i].address for i in self._kernels.code.sums}
        own = zip(self._workspace.forms, regions[self._given + report :], strict=False)
        addresses.update((i, region.address) for i, region in own)
        return arrays | self._workspace.regions(addresses), addresses

    def sources(self, regions: Sequence[Region]) -> list[str]:
        return self._kernels.sources(self._placed(regions)[0])

    def enqueue(self, commands: Commands, regions: Sequence[Region], flag: int) -> None:
        workspace, (arrays, addresses) = self._workspace, self._placed(regions)
        frame = regions[-1].address if self._kernels.code.prologue else 0
        workspace.clear(commands, addresses)
        self._kernels.launch(commands, arrays, (flag, frame), workspace.threads)
        workspace.add_up(commands, addresses, regions)


def source(graph: Graph, shared: Collection[int], shapes: Shapes) -> str:
    """For dense arrays, with no report. Other layouts differ in how cells are loaded."""
    enqueuer = FusedEnqueuer(graph, shared, False).fitted(shapes)
    pairs = zip([*shapes.inputs, *shapes.results], [*graph.operands, *graph.results], strict=True)
    forms = [*(Form(shape, form.dtype) for shape, form in pairs), *enqueuer.scratch]
    texts = enqueuer.sources([dense_region(*form) for form in forms])
    titles = ["// The kernel for each cell", "// The kernel that runs first, once"]
    return "\n".join(f"{titles[len(texts) - 1 - i]}\n{text}" for i, text in enumerate(texts))
