"""Functions as people write them, which were not made for a tracer."""

import dataclasses

import array_api_compat
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.fusion.agreement import assert_same, fused, moved_to, sample

pytestmark = pytest.mark.usefixtures("interpreted")


def rodrigues(v):
    v = np.asarray(v, dtype=float)
    if v.ndim != 2 or v.shape[1] != 3 or v.shape == (3,):
        raise ValueError(f"expected vectors, not {v.shape}")
    if len(v) == 0 or not v.shape[0] > 0:
        return np.empty((0, 3, 3))
    angle = np.linalg.norm(v, axis=1)
    large = angle > 1.2
    a, b = 1 - angle**2 / 6, np.full_like(angle, 0.5)
    a[large] = np.sin(angle[large]) / angle[large]
    b[large] = (1 - np.cos(angle[large])) / angle[large] ** 2
    x, y, z = v.T
    k = np.zeros((len(v), 3, 3))
    k[:, 0, 1], k[:, 0, 2], k[:, 1, 2] = -z, y, -x
    k -= k.transpose(0, 2, 1)
    return np.eye(3) + a[:, None, None] * k + b[:, np.newaxis, np.newaxis] * k @ k


def kabsch(r, a):
    centred = r - r.mean(axis=1, keepdims=True)
    u, _, vt = np.linalg.svd(np.einsum("nki,nkj->nij", centred, centred @ a))
    vt[np.linalg.det(u @ vt) < 0, -1, :] *= -1
    return u @ vt


def normals(r):
    values, vectors = np.linalg.eigh(r.swapaxes(1, 2) @ r)
    normal = vectors[np.arange(len(r)), :, np.argmin(values, axis=1)]
    normal[normal[:, 2] < 0] *= -1
    values[values < 0.5] = 0
    return normal, values


def quaternion(a):
    n, rows = a.shape[0], np.arange(a.shape[0])
    decision = np.empty((n, 4))
    decision[:, :3] = a.diagonal(axis1=1, axis2=2)
    decision[:, -1] = decision[:, :3].sum(axis=1)
    i = decision[:, :3].argmax(axis=1)
    j, k = (i + 1) % 3, (i + 2) % 3
    q = np.empty((n, 4))
    q[rows, i] = 1 - decision[:, -1] + 2 * a[rows, i, i]
    q[rows, j] = a[rows, j, i] + a[rows, i, j]
    q[rows, k] = a[rows, k, i] + a[rows, i, k]
    q[rows, 3] = a[rows, k, j] - a[rows, j, k]
    q /= np.linalg.norm(q, axis=1)[:, None]
    return q


def planar(s, u):
    c, d = np.cos(s), np.sin(s)
    turn = np.moveaxis(np.array([[c, -d], [d, c]]), -1, 0)
    return np.einsum("nij,nj->ni", turn, u[:, :2]), np.cross(u, [0, 0, 1])


def guarded_inverse(a, s):
    a = a * (s > 0)[:, None, None]
    inverse, regular = np.zeros_like(a), abs(np.linalg.det(a)) > 1e-9
    inverse[regular] = np.linalg.inv(a[regular])
    return inverse


def guarded_lookup(w, s):
    index = (10 * s).astype(int)
    found, inside = np.full(len(w), np.nan), (index >= 0) & (index < 5)
    found[inside] = np.take_along_axis(w[inside], index[inside, None], 1)[:, 0]
    return found


@dataclasses.dataclass
class Material:
    mu: float = 2.0
    fibre: np.ndarray = dataclasses.field(default_factory=lambda: np.array([0.6, 0.8, 0]))

    def strain(self, f):
        xp = array_api_compat.array_namespace(self.fibre, f)
        return (f.mT @ f - xp.eye(3)) / 2 + xp.zeros(f.shape)

    def __call__(self, f):
        xp = cw.array_namespace(f, self.fibre)
        return self.mu * xp.vecdot(self.strain(f) @ self.fibre, self.fibre)


def in_methods(a, material=Material()):  # noqa: B008
    return material(a), material.strain(a)


def torch_rotation(v):
    batch = v.shape[:-1]
    x, y, z = torch.unbind(v.reshape(-1, 3), -1)
    zeros = torch.zeros_like(x)
    k = torch.stack([zeros, -z, y, z, zeros, -x, -y, x, zeros], dim=1).view(-1, 3, 3)
    eye = torch.eye(3, dtype=v.dtype, device=v.device).unsqueeze(0)
    return (eye + k + torch.bmm(k, k) / 2).reshape(batch + (3, 3))  # noqa: RUF005


def torch_positive_root(v):
    root, positive = torch.zeros_like(v), v > 0
    root[positive] = torch.sqrt(v[positive])
    return root


NETWORK = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.GELU(), torch.nn.Linear(4, 2))
NETWORK.double().requires_grad_(False)


def torch_network(v):
    return NETWORK(v).softmax(-1)


@jax.jit
def jax_hat(v):
    hat = jnp.zeros((*v.shape, 3)).at[..., 0, 1].set(-v[..., 2]).at[..., 2, 0].add(v[..., 1])
    return hat - jnp.swapaxes(hat, -1, -2)


def jax_cayley(v):
    return jnp.linalg.solve(jnp.eye(3) - jax_hat(v), jnp.eye(3) + jax_hat(v))


FUNCTIONS = {
    "numpy": [rodrigues, kabsch, normals, quaternion, planar, guarded_inverse, guarded_lookup],
    "torch": [torch_rotation, torch_positive_root, torch_network],
    "jax": [jax_cayley],
}
FUNCTIONS["numpy"] += [in_methods]


def check(function, host, batch):
    names = [
        x for x in function.__code__.co_varnames[: function.__code__.co_argcount] if len(x) == 1
    ]
    arguments = [moved_to(host, sample(x, batch)) for x in names]
    assert_same(fused(function, names)(*arguments), function(*arguments))


@pytest.mark.parametrize(("host", "function"), [(x, f) for x in FUNCTIONS for f in FUNCTIONS[x]])
def test_it_gives_what_the_plain_function_gives(host, function):
    for size in (3, 40) if host != "jax" else (3,):
        check(function, host, (size,))


@pytest.mark.parametrize("batch", [(), (3, 3), (2, 1, 4)])
def test_a_function_may_flatten_the_batch_and_restore_it(batch):
    check(torch_rotation, "torch", batch)
    check(torch_positive_root, "torch", batch)


def test_a_selected_cell_still_fails():
    def function(a, s):
        inverse = np.zeros_like(a)
        inverse[s > 0] = np.linalg.inv(a[s > 0])
        return inverse

    with pytest.raises(np.linalg.LinAlgError) as caught:
        cw.fuse("a(2,2), s()")(function)(np.zeros((3, 2, 2)), np.array([-1.0, 1, -1]))
    assert np.isnan(caught.value.result[:, 0, 0]).tolist() == [False, True, False]


def test_numpys_arrays_are_double_beside_any_library():
    def function(v):
        out = np.zeros((len(v), 3))
        out[:] = v
        return out

    v = torch.tensor([[0.1, 0.2, 0.3]], dtype=torch.float64)
    assert torch.equal(cw.fuse("v(3)")(function)(v), v)


@pytest.mark.parametrize("host", ["numpy", "torch", "jax", "strict"])
@pytest.mark.parametrize("find", [array_api_compat.array_namespace, cw.array_namespace])
def test_the_namespace_of_a_traced_and_a_closed_over_array(host, find):
    weights, v = moved_to(host, np.array([1.0, 2, 3])), moved_to(host, sample("v", (4,)))

    class Model:
        def spaces(self, v):
            return [find(v, weights), find(weights, v)]

    model = Model()

    def function(v):
        spaces = [find(v, weights), find(weights, v), *model.spaces(v)]
        return [
            xp.sum(xp.stack([v * weights, xp.multiply(weights, v)], axis=-1), axis=-1)
            for xp in spaces
        ]

    assert_same(cw.fuse("v(3)")(function)(v), function(v))


def test_a_fused_function_takes_a_selection_and_a_batch_of_its_own():
    unit = cw.fuse("v(3)")(lambda v: v / np.linalg.norm(v, axis=-1, keepdims=True))

    def function(a, m):
        rows = a.copy()
        rows[m] = unit(a[m])
        return rows, unit(a.mT)

    check(function, "numpy", (5,))
