"""A contraction for each CUDA kernel, and for each way that the kernel can be compiled."""

from typing import NamedTuple

import numpy as np

import cellwise as cw
from cellwise.contraction._call import Unfinished
from cellwise.contraction._contraction import LaidOut, Strided
from cellwise.contraction._cuda._schedule import Schedule
from cellwise.contraction._functions import FUNCTIONS
from tests.support.einsums import scramble, whole_numbers


def layer(c, bias, residual):
    return c, (c + bias) * 2 - residual


class Case(NamedTuple):
    kernel: str  # As cw.explain words it.
    subscripts: str
    sizes: tuple  # Of the labels, in alphabetical order.
    dtype: str

    @property
    def wide(self):
        return "float32" if self.dtype == "float16" else self.dtype

    def arrays(self, rng):
        """The operands and the aux of `layer`, in random layouts."""
        sizes = dict(
            zip(sorted(set(filter(str.isalpha, self.subscripts))), self.sizes, strict=True)
        )
        shapes = [
            [sizes[x] for x in term] for term in self.subscripts.replace("->", ",").split(",")
        ]
        shapes.insert(-1, shapes[-1][-1:])
        arrays = [scramble(rng, whole_numbers(rng, shape, self.dtype), False) for shape in shapes]
        return arrays[:-2], arrays[-2:]

    def source(self):
        """Of its kernel on aligned arrays, with an activation."""
        operands, aux = self.arrays(np.random.default_rng(0))
        arrays = [*operands, *aux, aux[-1]]
        contraction = Unfinished(FUNCTIONS["einsum"], self.subscripts, operands, aux, None).traced(
            lambda c, bias, residual: cw.epilogues.gelu(c.real + bias.real) + residual
        )
        strided = [Strided(x.shape, x.strides, self.dtype) for x in arrays]
        (module,) = Schedule(LaidOut(contraction, strided, (), 0)).modules
        return module(*[(True,) * len(arrays)] * 2).source

    def __str__(self):
        return f"{self.subscripts} {self.dtype}"


KERNELS = [
    Case("one thread per cell", "nij,njk,nlk->nil", (3, 3, 3, 3, 600), "float32"),
    Case("tiles of 16×32", "gmk,gnk->gmn", (11, 18, 9, 20), "float16"),
    Case("32 threads per element", "ik,ik->i", (21, 150), "complex64"),
    Case("tiles of 8×16", "gmk,gkn->gmn", (37, 9, 8, 13), "float32"),
    Case("tiles of 64×64", "gmk,gkn->gmn", (2, 19, 70, 40), "float64"),
    Case("tiles of", "akbl,lck->cab", (7, 10, 33, 3, 6), "int32"),
    Case("256 threads per element", "ki,kj->ij", (2, 1, 2100), "float64"),
    Case("one thread per cell", "gij,j->gi", (70, 2, 3), "int64"),
    Case("step 2: ", "ij,jk,kl->il", (9, 10, 11, 12), "complex128"),
]
