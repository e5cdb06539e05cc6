"""What cannot be fused is refused, with the user's line and what to write."""

import time

import numpy as np
import pytest

import cellwise as cw
from tests.fusion.agreement import cases, refusal

pytestmark = pytest.mark.usefixtures("interpreted")

MIXING = cases("""
    xp.mean(v); v.sum(); v.sum(0); np.max(v, axis=(0, 1)); v.std(); v.argmax(); np.median(v, 0)
    np.sort(v, axis=0); np.sort(s); np.cumsum(v); np.cumsum(v, 0); np.diff(s); np.add.reduce(v)
    np.linalg.norm(v); np.linalg.norm(v, axis=0); xp.linalg.vector_norm(v); np.trace(a); np.diag(s)
    v[0]; v[-1, 0]; v[1:]; v[:1]; v[::-1]; v[::2]; v[[0]]; s[..., 0]; v[i]; v[i, i]
    v[np.array([True])]; np.flip(v); np.flip(v, 0); np.roll(v, 1); np.roll(v, 1, 0); np.rot90(v)
    np.tile(v, (2, 1)); np.repeat(v, 2, 0); np.repeat(s, 2); np.pad(v, 1); np.delete(v, 0, 0)
    np.tril(v); np.diagonal(v); np.concatenate([u, v]); np.vstack([u, v]); np.hstack([s, t])
    np.append(u, v); np.split(v, 1); v.ravel(); v.flatten(); v.reshape(-1); v.reshape(3, -1).T
    v.T.reshape(v.shape); a.reshape(-1, 3); v.reshape(1, 3); v[:, None].ravel()[:, None]
    np.squeeze(v, 0); xp.unstack(v); [x for x in v]; v.T; np.stack([s, t]); np.array([s, t]); s * v
    s[:, None] * t; np.outer(u, v); np.kron(u, v); v.T @ v; v @ v.T; np.dot(u, v); np.dot(a, v)
    np.inner(u, v); np.vdot(u, v); s @ t; a @ v; np.einsum("ni,ni->", u, v)
    np.einsum("ni,mi->nm", u, v); np.einsum("ii", v); np.tensordot(u, v, 2); np.linalg.inv(v)
    np.linalg.det(v); np.linalg.solve(a, v); np.linalg.eigh(v); np.cross(u, v, axis=0)
    np.take(v, j); np.take(v, [0], 0); np.take_along_axis(v, j, 0); np.searchsorted(s, t)
    np.isin(s, t); np.interp(s, t, t); np.polyval(s, t); np.average(v, 1, s); np.meshgrid(s, t)
    np.add.outer(s, t); v + np.ones((3, 3)); v + np.ones((2, 3)); np.broadcast_to(v, (3, 3))
    v[:, j]; v[..., i]; y = np.zeros(3) | y += v | y; y = np.zeros((1, 3)) | y[:] = v | y
    y = v * 1 | y[0] = 0 | y; y = v * 1 | y[:, i] = 0 | y; y = np.zeros(3) | y[i] = 1 | y
    y = v * 1 | np.fill_diagonal(y, 0) | y; y = np.zeros(3) | np.add.at(y, i, s) | y
    y = np.zeros((1, 3)) | np.put_along_axis(y, j, v, 1) | y; s + np.arange(len(s))
    v[np.arange(len(v))[::-1]]; v[np.arange(1, len(v))]; np.arange(len(v)); v[:, np.arange(len(v))]
    v[np.arange(len(v)), j]; np.eye(len(v)); np.linspace(0, 1, len(v)); v / len(v); v * v.shape[0]
    v / v.size; v[: len(v) // 2]; sum(v[n] for n in range(len(v))); v if len(v) == 1 else -v
    v if v.shape[0] != 3 else -v; v if v.shape == (2, 3) else -v; v if len(v) > 2 else -v
    v if 3 in v.shape[:1] else -v; v if v.shape[0] == v.shape[1] else -v; v[m]; v[s > 0]; v[m].sum()
    s * len(v[m]); s if len(v[m]) else t; v[m][0]; np.sort(v[m]); v[m] + u[~m]
    y = v * 1 | y[m] = u[~m] | y; y = v * 1 | y[m] = u | y; y = v * 1 | y[...] = u[m] | y
    y = v * 1 | y[m] = [1.0, 2.0] | y; y = v * 1 | y[m] -= y[m].mean() | y; s if m.any() else t
""")

WITH_ADVICE = {
    "xp.where": cases("""
        v if s > 0 else u; max(s, t); float(s); s.item(); v.tolist(); s > 0 and t > 0; np.where(m)
        v[..., : i + 1]; np.nonzero(m); np.unique(v); round(s); f"{s:.2f}"
    """),
    "xp.zeros": cases("""
        np.float32(v); np.arange(5.0)[j]; y = np.array([0.0]) | y += s | y; scipy.linalg.expm(a)
    """),
    "copy=True": cases("""
        v += 1 | v; v[..., 0] = 1 | v; y = v[:, 1:] | y *= 2 | y; np.exp(v, out=v); v.sort() | v
        np.asarray(v)[:] = 0 | v; z.real[...] = 0 | z; a.reshape(-1, 9)[:, 0] = 0 | a; v[m] = 0 | v
        y = xp.asarray(np.arange(3.0)) | y[0] = 1 | v * y
        np.broadcast_to(v * 1, (2, *v.shape))[0] = 1 | v; np.einsum("nii->ni", a)[...] = 0 | a
        np.copyto(v, u) | v; v.T[0] = s | v
    """),
    "Array API standard": cases("""
        np.fft.fft(v); np.emath.sqrt(v); scipy.special.gamma(v); np.linalg.lstsq(a, b)
        v.view(np.int64); np.logaddexp.accumulate(v, 1); np.nansum(v, 1, where=m); np.cov(v)
        v.flat; np.unwrap(v)
    """),
    "astype": cases("xp.clip(m, -1, 1); m << m; scipy.special.erf(m)"),
    "xp.real": cases("z < 0; np.sort(z); z.astype(float); y = v * 1 | y[...] = z | y"),
}


@pytest.mark.parametrize("case", MIXING)
def test_mixing_cells_is_refused_even_where_the_sizes_happen_to_fit(case):
    messages = {refusal(case, batch=(size,)) for size in (1, 2, 3)}
    assert len(messages) == 1
    assert "batch" in min(messages) or "mask" in min(messages) or "one axis" in min(messages)


@pytest.mark.parametrize(
    "case",
    cases("""
        v.swapaxes(0, 1); v.sum(1); v[:, 0]; v.reshape(-1, 3); v + v.swapaxes(0, 1); s.T; s @ s
        v.swapaxes(0, 1).reshape(v.shape); v.reshape(-1, 3).reshape(v.shape[1], v.shape[0], 3)
        np.linalg.det(s); np.einsum("iij->ij", v); v[np.arange(len(v)), np.arange(v.shape[1])]
    """),
)
def test_mixing_two_axes_of_the_batch_is_refused(case):
    assert "batch" in refusal(case, batch=(3, 3))


@pytest.mark.parametrize(
    "case",
    cases("""
        v.mean(); v.max(); v.norm(); v.softmax(0); v.flip(0); v.roll(1); v.flatten(); v.view(-1)
        v.unbind(); v.repeat(2, 1); torch.cat([u, v]); v.gather(0, j); v.chunk(2); v.t() @ v
        v.numel() * v; F.normalize(v, dim=0); torch.equal(u, v); v.detach(); v.add_(1); (v * 1).t_()
        torch.cross(u, v); torch.svd(a, compute_uv=False); v.scatter(0, j, u)
        F.relu(v, inplace=True); v.numpy(); torch.zeros(len(v), requires_grad=True)
        y = torch.tensor([0.0]) | y += s | y; F.dropout(v)
        F.batch_norm(v, None, None, training=True)
        y = torch.tensor([0.0, 1]) | y[0] = s | y; torch.rand_like(v); v.median(1)
        v.narrow(1, 2, 2); v.topk(4); v.split([1, 1], 1); torch.take_along_dim(v, j)
    """),
)
def test_torch(case):
    refusal(case, "torch", (3,))


@pytest.mark.parametrize(
    ("host", "case", "cause"),
    [
        ("numpy", "np.linalg.matrix_rank(a, 0.5, rtol=0.1)", "tol or rtol"),
        ("numpy", 'np.ravel(a, "K")', "layout"),
        ("numpy", "np.average(r, 0, v)", "weights must have"),
        ("numpy", "np.digitize(v, [0, 2, 1])", "rise or fall"),
        ("numpy", "xp.arange(0, 3, 0.5, dtype=int)", "fractions"),
        ("numpy", "np.add(u, v, out=j * 1)", "cannot be written to int64"),
        ("numpy", "np.concatenate([u], 0, v * 1)", "out="),
        ("torch", "j.clone().div_(2)", "cannot be written to int64"),
        ("torch", "torch.median(r)", "torch.median"),
        ("torch", "xp.median(r, 0)", "torch.median"),
        ("torch", "F.pad(v, (-1, 1))", "negative width"),
        ("torch", 'F.gelu(v, approximate="erf")', "approximate"),
        ("torch", "d.flatten(2, 1)", "start_dim"),
        ("torch", "d.select(4, 0)", "axis 4"),
        ("torch", "w.split([6, -1])", "sizes of a split"),
        ("torch", "w.split(0)", "positive"),
        ("torch", "w.chunk(-1)", "positive"),
    ],
)
def test_an_argument_that_cannot_be_followed_is_named(host, case, cause):
    assert cause in refusal(case, host, batch=())


@pytest.mark.parametrize(
    "case", cases('jnp.sum(v); v.at[0].set(1); v.at[:, 5].get(mode="fill"); jnp.fft.fft(v)')
)
def test_jax(case):
    refusal(case, "jax")


@pytest.mark.parametrize(("advice", "case"), [(x, y) for x in WITH_ADVICE for y in WITH_ADVICE[x]])
def test_a_refusal_says_what_to_write(advice, case):
    assert advice in refusal(case, batch=() if case.startswith(("round", "f")) else (4,))


def test_a_refusal_quotes_the_line_even_if_the_function_catches_it():
    def function(x):
        try:
            return x - x.mean()
        except Exception:
            return x

    with pytest.raises(TypeError, match=r"(?s)mixes the cells.*line \d+\n    return x - x.mean"):
        cw.fuse("x(3)")(function)(np.ones((2, 3)))


def test_a_type_test_that_cannot_be_answered_quotes_its_line():
    class Model:
        def step(self, x):
            return x if isinstance(x, np.ndarray) else -x

    with pytest.raises(TypeError, match=r"(?s)tests the type.*return x if isinstance"):
        cw.fuse("x()")(lambda x: Model().step(x))(np.ones(2))


def endless(x):
    while True:
        x = x @ x + 1


@pytest.mark.parametrize(
    "function",
    [
        endless,
        lambda x: np.zeros((len(x), 10**6, 10**6)),
        lambda x: np.tile(x, (1, 10**5, 10**5)),
        lambda x: np.repeat(x, 10**10, axis=-1),
        lambda x: np.pad(x, ((0, 0), (0, 10**5), (0, 10**5))),
        lambda x: np.sort(np.tile(x, (1, 1, 600))),
        lambda x: x[:, 0, 0, None] * np.ones(10**6),
        lambda x: x.reshape(-1, 100)[:, np.zeros((400, 400), int)],
    ],
)
def test_the_limits_are_met_quickly(function):
    start = time.process_time()
    with pytest.raises(TypeError, match="limit"):
        cw.fuse("x(10,10)")(function)(np.ones((2, 10, 10)))
    assert time.process_time() - start < 10
