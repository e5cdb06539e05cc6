"""Native functions that the tests of both devices share, so that each is compiled once."""

import numpy as np

import cellwise as cw


def named(name):
    """A function to decorate that is no reference, under this name."""

    def empty(*inputs): ...

    empty.__name__ = empty.__qualname__ = name
    return empty


@cw.native(
    "a(n,n), v(n) -> y(n)",
    "for (int i = 0; i < n; ++i) { y(i) = 0; for (int j = 0; j < n; ++j) y(i) += a(i,j) * v(j); }",
    adj_snippet="for (int i = 0; i < n; ++i) for (int j = 0; j < n; ++j)"
    "{ adj_a(i,j) += adj_y(i) * conj(v(j)); adj_v(j) += adj_y(i) * conj(a(i,j)); }",
)
def matvec(a, v):
    return (a @ v[..., None])[..., 0]


def matvec_adjoints(a, v, adj_y):
    """For each cell, before any sum over the batch."""
    return adj_y[..., None] * np.conj(v)[..., None, :], (np.conj(a).mT @ adj_y[..., None])[..., 0]


@cw.native("x(), y() -> ()", "return 2 * x + y;", "adj_x += 2 * adj_ret; adj_y += adj_ret;")
def saxpy(x, y):
    return 2 * x + y


@cw.native(
    "x[m] -> out[m]", "out[tid] = x[tid] * x[tid];", "adj_x[tid] += 2.0f * x[tid] * adj_out[tid];"
)
def square(x):
    return x * x


@cw.native(
    "table[m,k], row():int32 -> y()",
    "for (int j = 0; j < k; ++j) y += (j + 1) * table(row, j);",
    "for (int j = 0; j < k; ++j) adj_table(row, j) += (j + 1) * adj_y;",
)
def look_up(table, row): ...


@cw.native(
    "x[m], mut counter[1]:int32, mut slot[m]:int32 -> out[m]",
    "slot[tid] = atomic_add(counter, 0, 1); out[slot[tid]] = x[tid] * x[tid];",
    adj_snippet="adj_x[tid] += 2 * x[tid] * adj_out[slot[tid]];",
    replay_snippet="",
)
def take_slot(x, counter, slot): ...


@cw.native(
    "x[m]:int32 -> out[m]:int32",
    """
    __shared__ int block[128];
    block[threadIdx.x] = x[tid];
    __syncthreads();
    out[tid] = block[127 - threadIdx.x];
    """,
    block_dim=128,
)
def reverse_blocks(x):
    return x.reshape(-1, 128)[:, ::-1].reshape(-1)


@cw.native("mut x(3), v(3), dt() ->", "x += dt * v;")
def advance(x, v, dt):
    x += dt[..., None] * v


@cw.native("mut a(), mut b() ->", "a += 1; b += 10;")
def bump(a, b):
    a += 1
    b += 10


@cw.native(
    "a(n,n), v(n) -> ()",
    "return cw::vecdot(v, matvec(a, v));",
    "adj_v += adj_ret * matvec(a, v); adj_matvec(a, v, adj_a, adj_v, adj_ret * v);",
    uses=[matvec],
)
def quadratic(a, v):
    return (v * (a @ v[..., None])[..., 0]).sum(-1)


@cw.native(
    "j(2,3), sigma(3,3) -> conic(2,2), radii(2):real",
    """
    const auto c = cw::matmul(cw::matmul(j, sigma), cw::transpose(j)) + 0.3 * cw::eye<T, 2>();
    conic = cw::inv(c);
    radii = cw::eigvalsh(c);
    """,
)
def splat(j, sigma):
    c = j @ sigma @ j.mT + 0.3 * np.eye(2, dtype=j.dtype)
    return np.linalg.inv(c), np.linalg.eigvalsh(c)


@cw.native("a(n,n), b(n) -> x(n)", "x = cw::solve(a, b);", "adj_b += cw::solve(a, adj_x);")
def solve_symmetric(a, b):
    return cw.linalg.solve_vector(a, b)


def with_singular_cells(shape, n=3):
    """Definite cells of which some are zero, right-hand sides, and the mask of the zero ones."""
    rng = np.random.default_rng(0)
    a, failed = rng.normal(size=(*shape, n, n)), rng.random(shape) < 0.3
    a = np.where(failed[..., None, None], 0, a @ a.mT + np.eye(n))
    return a, rng.normal(size=(*shape, n)), failed
