"""Loops, loads, stores and sums on the CPU, in programs that are written by hand.

These reach what a traced function cannot, such as an index out of range.
"""

from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.inputs import gaussian
from cellwise._model._shapes import Form
from cellwise._symbolic import Program
from cellwise._symbolic._builder import Builder
from cellwise._symbolic._machine import Box, Instruction
from cellwise.fusion._cpu import _kernel


class Writer(Builder):
    def load(self, array, type, box, *indices, parts=1):
        args, count = tuple(int(x.positions) for x in indices), parts * int(np.prod(box.shape))
        return self.emit(Instruction("load", type, args, array, (box,), count))

    def write(self, op, array, box, numbers, *indices):
        args = (*(int(x.positions) for x in indices), *numbers.positions.ravel().tolist())
        self.add(Instruction(op, numbers.type, args, array, (box,)))

    def index(self, array):
        return self.load(array, "int64", Box((), (), (), ()))[0]


@pytest.fixture(params=[True, False], ids=["compiled", "interpreted"])
def run(request, monkeypatch):
    def run(writer, inputs, results, arrays, scratch=()):
        program = Program(writer.needed_for([])[0], (), (), scratch)
        monkeypatch.setattr(_kernel, "lower_graph", lambda graph, shared: program)
        graph = SimpleNamespace(operands=inputs, results=results, summed=(), zeros=())
        _kernel.CpuKernel(graph, (), request.param).launch.run(arrays, False)

    return run


INDEX = Form((), "int64")
WILD = np.array([-(2**63), -1, 0, 1, 2, 3, 4, 5, 2**63 - 1] * 9)


def test_indices_are_clamped(isa, run):
    writer, pair = Writer(), Box((0,), (0,), (2,), ((1,),))
    index = writer.index(1)
    found = writer.load(0, "float64", pair, index)
    writer.write("store", 2, pair, found, index)
    writer.write("sum", 3, pair, found, index)
    table, form = np.arange(5.0), Form((5,), "float64")
    stored, total = np.zeros((len(WILD), 9)), np.full((1, 5), np.nan)
    run(writer, [form, INDEX], [form, form], [table, WILD, stored[:, 2:7], total])

    expected = np.zeros_like(stored)
    for row, start in zip(expected, np.clip(WILD, 0, 3), strict=True):
        row[start + 2 : start + 4] = table[start : start + 2]
    np.testing.assert_equal(stored, expected)
    np.testing.assert_equal(total[0], expected.sum(axis=0)[2:7])


def test_an_empty_array_gives_zeros(run):
    writer = Writer()
    found = writer.load(0, "float32", Box.of_rest((0,), (0, 3)), writer.index(1))
    writer.write("store", 2, Box.of_rest((), (3,)), found)
    out = np.ones((len(WILD), 3), "float32")
    inputs = [Form((0, 3), "float32"), INDEX]
    run(writer, inputs, [Form((3,), "float32")], [np.empty((0, 3), "float32"), WILD, out])
    np.testing.assert_equal(out, 0)


@pytest.mark.parametrize("cells", [1, 3, 301])
@pytest.mark.parametrize("dtype", ["float16", "float32", "complex128"])
def test_a_box_may_run_backwards_and_across(isa, run, cells, dtype):
    type, parts = ("float64", 2) if dtype == "complex128" else ("float32", 1)
    writer, whole = Writer(), Box.of_rest((), (3, 4))
    box = Box((1,), (5, 0), (3, 4), ((-2, 0), (0, 1)))
    writer.write("store", 3, whole, writer.load(0, type, box, writer.index(1), parts=parts))
    writer.write("store", 2, whole, writer.load(3, type, whole, parts=parts))
    x = gaussian((7, cells, 6), np.result_type(dtype, "float32").name, 0).astype(dtype)
    x, at = x.transpose(1, 2, 0), np.arange(cells) % 4
    out, form = np.empty((cells, 3, 4), dtype), Form((3, 4), dtype)
    run(writer, [Form((6, 7), dtype), INDEX], [form], [x, at, out], (form,))
    np.testing.assert_equal(out, [cell[5::-2, i : i + 4] for cell, i in zip(x, at, strict=True)])


@pytest.mark.parametrize("type", ["float32", "float64", "int64"])
def test_a_loop_ends_with_its_condition(isa, run, type):
    writer = Writer()
    limit, steps = writer.index(0), writer.variable(writer.literal(0, "int64"))
    going = writer.variable(steps.if_less(limit).cast(type))
    with writer.loop(2**62, going):
        following = steps + going.cast("int64")
        writer.assign([steps, going], [following, following.if_less(limit).cast(type)])
    writer.write("store", 1, Box((), (), (), ()), steps)
    limits = np.arange(333) % 41
    out = np.empty_like(limits)
    run(writer, [INDEX], [INDEX], [limits, out])
    np.testing.assert_equal(out, limits)


def test_uniform_and_repeated_numbers(isa, run):
    writer, row = Writer(), Box.of_rest((), (3,))
    half = writer.literal(0.5, "float32").reshape((1,))
    numbers = half.joined(writer.index(0).reshape((1,)), half)
    writer.write("store", 1, row, numbers)
    writer.write("sum", 2, row, numbers)
    x, form = np.arange(600).reshape(2, 300), Form((3,), "float32")
    out, total = np.empty((2, 300, 3), "float32"), np.empty((2, 1, 3), "float32")
    run(writer, [INDEX], [form, form], [x, out, total])
    np.testing.assert_equal(out, np.stack(np.broadcast_arrays(0.5, x, 0.5), axis=-1))
    np.testing.assert_equal(total, out.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("length", [2**50, 2**62])
def test_too_much_scratch_is_a_memory_error(run, length):
    writer, one = Writer(), Box((), (0,), (), ())
    writer.write("store", 2, one, writer.index(0))
    writer.write("store", 1, Box((), (), (), ()), writer.load(2, "int64", one))
    with pytest.raises(MemoryError):
        run(writer, [INDEX], [INDEX], [WILD, WILD.copy()], (Form((length,), "int64"),))
