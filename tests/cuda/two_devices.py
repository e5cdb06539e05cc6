"""JAX on the emulator's two GPUs. It needs a process of its own, with two host devices.

Each check compares several calls in one program with NumPy's route, since the danger is that one
call runs the kernel of another.
"""

from types import SimpleNamespace

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import cellwise as cw
from cellwise.frameworks import _jax, _jax_cuda, _jax_primitive
from tests.support import cells

la = cw.linalg
X = (cells.definite((8, 2, 2)) / 4).astype("float32")
ROWS = PartitionSpec("i")


@cw.native(
    "x(n,n) -> y()",
    "y = x(0,0) * x(1,0);",
    "adj_x(0,0) += adj_y * x(1,0); adj_x(1,0) += adj_y * x(0,0);",
)
def corner(x): ...


def disguise():
    """Lower for CUDA, and answer for the stream, which XLA's CPU lacks. XLA names the device."""
    lower, queue = _jax_primitive._on_platform, _jax_cuda.JaxDevice.queue
    _jax.device_type = lambda device: "cuda"
    _jax_primitive._on_platform = lambda node, _, *arrays: lower(node, "cuda", *arrays)
    _jax_cuda.JaxDevice.queue = lambda self, _, x: queue(self, SimpleNamespace(stream=0), x)


def calls(x):
    """Operations of one shape, contractions along the shards and across them, and a snippet."""
    products = cw.einsum("nij,nkj->nik", x, x), cw.einsum("nij,nkj->ik", x, x)
    return la.inv(x), la.cholesky(x), *products, corner(x)


def slope(x):
    return jax.grad(lambda x: (la.det(x) + corner(x)).sum())(x)


def expected_slope():
    expected = np.linalg.det(X)[:, None, None] * np.linalg.inv(X).mT
    expected[:, :, 0] += X[:, ::-1, 0]
    return expected


def check(got, expected):
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


def sharded(kind):
    mesh = jax.make_mesh((2,), ("i",), (kind,))
    return mesh, jax.device_put(X, NamedSharding(mesh, ROWS))


def beside_shard_map():
    mesh, x = sharded(AxisType.Auto)
    by_hand = jax.shard_map(la.cholesky, mesh=mesh, in_specs=ROWS, out_specs=ROWS)
    check(jax.jit(lambda x: (la.inv(x), by_hand(x)))(x), (la.inv(X), la.cholesky(X)))


def every_transform(kind):
    mesh, x = sharded(kind)
    check(calls(x), calls(X))
    with jax.set_mesh(mesh):
        job = jax.jit(lambda x: (*calls(x), jax.vmap(la.inv)(x), slope(x)))
        check(job(x), (*calls(X), la.inv(X), expected_slope()))
        return job.lower(x).compile().as_text()


def on_the_second_device():
    x = jax.device_put(X, jax.devices()[1])
    check(calls(x), calls(X))
    check(jax.jit(calls)(x), calls(X))


def placed(device, jitted):
    function = jax.jit(la.cholesky) if jitted else la.cholesky
    check([function(jax.device_put(X, device))], [la.cholesky(X)])


def backend_for(a, b=None):
    return cw.explain(la.solve, a, a if b is None else b).backend
