"""Expressions that a fused function must take. `agreement.CELLS` says what their names are."""

from tests.fusion.agreement import cases

# For every library, at any rank of the batch.
STANDARD = cases("""
    xp.sum(r, axis=-2); xp.sum(a, axis=(-1, -2), keepdims=True)
    xp.sum(j, axis=-1, dtype=xp.float32); xp.prod(w, axis=-1); xp.max(d, axis=(-3, -1))
    xp.min(r, axis=-2, keepdims=True); xp.mean(r, axis=-2); xp.var(w, axis=-1, correction=1)
    xp.std(r, axis=(-2, -1), keepdims=True); xp.all(a > 0, axis=-1)
    xp.any(j, axis=-1, keepdims=True); xp.count_nonzero(j, axis=-1); xp.argmax(r, axis=-2)
    xp.argmin(w, axis=-1, keepdims=True); xp.argmax(j, axis=-1); xp.sort(r, axis=-2)
    xp.sort(w, descending=True); xp.argsort(w, stable=True)
    xp.argsort(j, descending=True, stable=True); xp.cumulative_sum(r, axis=-2)
    xp.cumulative_prod(w, axis=-1, include_initial=True); xp.diff(w, n=2)
    xp.diff(r, axis=-2, prepend=r[..., :1, :], append=a); xp.sum(e, axis=-1); xp.prod(e, axis=-1)
    xp.all(e > 0, axis=-1); xp.concat([e, v], axis=-1); xp.sort(e); xp.cumulative_sum(e, axis=-1)
    xp.searchsorted(xp.linspace(-1, 1, 5, dtype=v.dtype, device=v.device), v, side="right")
    xp.isin(j, xp.arange(1, 3, device=j.device)); xp.clip(v, -0.5, 0.5); xp.clip(v, max=u)
    xp.where(m, u, v); xp.where(m, 0.0, v); xp.astype(v, xp.float32); xp.astype(3 * v, xp.int8)
    xp.astype(v, xp.bool); xp.astype(m, xp.complex64); xp.real(z), xp.imag(z), xp.conj(z); a.mT
    xp.matrix_transpose(r); xp.moveaxis(d, -3, -1); xp.flip(r, axis=(-1, -2))
    xp.permute_dims(r, (*range(r.ndim - 2), r.ndim - 1, r.ndim - 2)); xp.roll(r, 1, axis=-2)
    xp.roll(r, (1, -1), axis=(-2, -1)); xp.expand_dims(v, axis=-2); xp.squeeze(v[..., :1], axis=-1)
    xp.reshape(d, (*d.shape[:-3], 4, -1)); xp.broadcast_to(v[..., None, :], (*v.shape[:-1], 2, 3))
    xp.broadcast_arrays(v[..., None], a); xp.stack([u, v], axis=-2); xp.concat([a, r], axis=-2)
    xp.zeros(xp.broadcast_shapes(v.shape, (3,)), device=v.device); xp.unstack(r, axis=-1)
    xp.repeat(v, 2, axis=-1); xp.tile(v, (2,)); xp.tril(r); xp.triu(r, k=-1)
    xp.take(r, xp.asarray([3, 0, 0], device=r.device), axis=-2); xp.take_along_axis(w, j, axis=-1)
    xp.take_along_axis(a, j[..., None, :], axis=-2); xp.take_along_axis(z, k, axis=-1)
    xp.take_along_axis(m, k, axis=-1); r[..., 1:3, -1]; r[..., None, 0, :]; w[..., 4:]; w[..., 2:2]
    xp.zeros_like(v), xp.ones_like(j), xp.full_like(v, 2.5), xp.empty_like(v)[..., :0]
    xp.ones(v.shape, device=v.device), xp.full(v.shape, 3, device=v.device), xp.empty(e.shape)
    a + xp.eye(3, k=1, device=a.device); v * xp.arange(3.0, device=v.device)
    xp.asarray(v, dtype=xp.float32); xp.asarray(v, copy=True)
    v * xp.asarray([1, 2, 0.1], dtype=v.dtype, device=v.device)
    xp.meshgrid(xp.arange(2), xp.arange(3)); v * xp.finfo(v.dtype).eps, j + xp.iinfo(xp.int8).max
    xp.astype(j, xp.result_type(j, xp.int8)); v if xp.can_cast(xp.int8, j.dtype) else -v
    v if xp.isdtype(v.dtype, "real floating") else -v; v * xp.pi + xp.e; r @ a; xp.matmul(c, c.mT)
    xp.vecdot(u, v); xp.vecdot(z, z); xp.vecdot(a, b, axis=-2)
    xp.tensordot(r, xp.ones((3, 2), dtype=r.dtype, device=r.device), axes=1)
    j[..., None, :] @ j[..., None]; xp.linalg.cross(u, v); xp.linalg.det(a); xp.linalg.inv(p)
    xp.linalg.solve(p, r.mT); xp.linalg.cholesky(p); xp.linalg.cholesky(p, upper=True)
    xp.linalg.eigvalsh(p); xp.abs(xp.linalg.eigh(p).eigenvectors); xp.linalg.svdvals(r)
    xp.linalg.pinv(r); xp.linalg.svd(r, full_matrices=False).S; xp.abs(xp.linalg.qr(r).R)
    xp.linalg.slogdet(a); xp.linalg.matrix_power(p, 3); xp.linalg.matrix_power(p, -1)
    xp.linalg.matrix_norm(r, ord=1); xp.linalg.matrix_norm(r, ord="nuc", keepdims=True)
    xp.linalg.vector_norm(w, axis=-1, ord=3); xp.linalg.vector_norm(c, axis=(-2, -1))
    xp.linalg.trace(r, offset=-1); xp.linalg.diagonal(r); xp.linalg.matrix_transpose(r)
    xp.linalg.vecdot(u, v); xp.linalg.matmul(a, b)
""")

# They give the same dtypes on NumPy and JAX. The batch has one axis.
LIKE_NUMPY = cases("""
    np.amax(r, 1), np.amin(r, (1, 2)), np.ptp(w, -1), np.median(w, 1), np.median(r, axis=1)
    np.cumsum(r, 1), np.cumprod(w, axis=1); np.average(r, 1, np.array([1.0, 2, 3, 4]))
    np.average(u, axis=1, weights=abs(v)); np.var(c, axis=2, ddof=1); np.max(w, 1, initial=0.5)
    np.sum(v, axis=1, where=m); np.min(v, axis=1, where=m, initial=9.0); np.prod(v, axis=1, where=m)
    np.nansum(w, 1), np.nanmean(w, 1), np.nanmax(w, 1), np.nanmin(w, axis=1, keepdims=True)
    np.around(v, 1), np.round(100 * v, -1), np.rint(v), np.fix(v), np.fabs(v), np.exp2(v)
    np.arccos(v), np.arcsin(v), np.arctan(v), np.arctan2(u, v), np.arccosh(v), np.arcsinh(v)
    np.arctanh(v), np.absolute(z), np.conjugate(z), np.power(u, v), np.float_power(u, j), np.cbrt(v)
    np.invert(j), np.bitwise_not(m), np.left_shift(j, 2), np.right_shift(j, 1), np.true_divide(j, 2)
    np.deg2rad(v), np.radians(v), np.rad2deg(v), np.degrees(v), np.angle(z), np.angle(v, deg=True)
    np.fmax(u, v), np.fmin(u, v), np.fmod(u, v), np.fmod(-j, 2), np.mod(u, v), *np.divmod(j, 2)
    np.heaviside(u, v), np.sinc(v), np.isneginf(v), np.isposinf(v), np.isclose(u, v, atol=0.5)
    np.nan_to_num(v), np.nan_to_num(z, nan=2.0, posinf=3.0); np.clip(v, -1, u); np.clip(j, 0.5, 1.5)
    np.select([u > 0, v > 0], [u, v], 7.0); np.polyval(np.array([2.0, 0, -1]), v)
    np.interp(v, np.array([-1.0, 0, 0.5, 2]), np.array([3.0, 1, 4, 2]))
    np.interp(s, np.array([0.0, 1]), np.array([5.0, 6]), -1.0, 9.0)
    np.digitize(v, np.array([-1.0, 0, 1])) * 1.0 > 1; np.digitize(v, np.array([1.0, 0]), True) == 1
    v * np.ndim(a) * np.shape(r)[1] * np.size(r, 1) * np.iscomplexobj(z) * np.isrealobj(v)
    np.swapaxes(r, 1, 2), np.transpose(d, (0, 3, 1, 2)), np.rollaxis(d, 3, 1)
    np.rot90(r, 1, (1, 2))
    np.fliplr(r), np.flipud(v.T).T, np.diagonal(r, -1, 1, 2), np.trace(a, axis1=1, axis2=2)
    np.atleast_1d(s), np.atleast_2d(v), np.squeeze(r[:, :1]), np.expand_dims(s, (1, 2))
    np.hstack([u, w]), np.vstack([s, t]).T, np.dstack([u, v]), np.column_stack([s, v])
    np.concatenate([u, j], 1), np.append(u, v, 1), np.delete(w, 1, 1), np.stack([s, t]).T
    np.block([[a, b], [b, a]]); np.split(w, [1, 3], 1); np.array_split(w, 2, axis=1)
    np.pad(v, ((0, 0), (1, 2)), constant_values=0.1); np.pad(v, ((0, 0), (2, 1)), "reflect")
    np.tile(np.eye(3), (len(a), 1, 1)) + a; np.repeat(np.eye(3)[None], len(a), 0) * a
    np.repeat(v, np.array([1, 0, 2]), 1); a * np.identity(3) + np.diag(np.array([1.0, 2, 3]), 0)
    np.array([[s, t], [t, -s]]).transpose(2, 0, 1); np.copy(v); np.linspace(s, t, 4, axis=-1)
    np.dot(v, np.ones((3, 2))), np.inner(a, np.arange(3.0)), np.kron(a, np.eye(2)), np.dot(2.0, v)
    np.matvec(r, v), np.vecmat(z, c), np.cross(u, v), np.cross(a, b, axis=1)
    np.einsum("nij,nj->ni", r, v); np.einsum("...ii", a); np.einsum("nii->ni", a)
    np.einsum("ni,nij,nj->n", u, a, v, optimize=True); np.einsum(a, [0, 1, 2], [0, 2, 1])
    np.einsum("ni,nj->ijn", u, w).T; np.linalg.norm(v, axis=1, keepdims=True)
    np.linalg.norm(r, axis=(1, 2)), np.linalg.norm(r, 2, (2, 1)), np.linalg.norm(v, np.inf, 1)
    np.linalg.cond(p), np.linalg.cond(p, 1), np.linalg.svd(r, compute_uv=False)
    abs(np.linalg.qr(r, mode="r")); np.linalg.eigvalsh(p, "U"); np.linalg.matrix_rank(r) == 3
    v.sum(1), v.mean(-1), v.std(1), v.var(1), v.prod(1), v.max(1), v.min(1), m.all(1), m.any(1)
    v.argmax(1), v.argmin(1), v.argsort(), v.cumsum(1), v.cumprod(1), v.round(1), v.clip(0, 1)
    z.conj(), z.conjugate(), z.real, z.imag, v.imag, v.copy(), v.astype(int), v.dot(np.ones(3))
    a.reshape(-1, 9), a.reshape(len(a), -1), a.swapaxes(1, 2), a.transpose((0, 2, 1)), a.T.T
    a.diagonal(0, 1, 2), a.trace(0, 1, 2), v.repeat(2, 1), v[:, :1].squeeze(1)
    v.take(np.array([2]), 1); x, y, _ = v.T | x * y
    w[:, ::-1], w[:, [0, 0, 4]], r[:, [0, 1], [2, 0]], d[:, 0, :, [1, 2]].swapaxes(0, 1)
    v[:, np.array([True, False, True])]; v[np.arange(len(v)), i]; a[np.arange(len(a)), i, -1 - i]
    a[np.arange(len(a)), :, i]; w[np.arange(len(w))[:, None], j]; a[np.arange(len(a)), 0]
    r[np.arange(len(r))[:, None, None], j[:, :, None], k[:, None, :]]; np.take(np.arange(5.0), j)
    xp.asarray(np.arange(12.0).reshape(3, 4))[j]; xp.asarray(np.arange(12.0).reshape(4, 3))[:, i].T
""")

# Only without a batch.
OF_ONE_CELL = cases("""
    np.outer(u, w), np.vdot(c, c), np.dot(a, v), np.trace(a), np.diag(v), np.diag(a), np.ravel(r)
    np.linalg.multi_dot([a, b, a]), np.linalg.norm(r), cw.linalg.outer(u, v), np.sum(r), r.flatten()
    np.linalg.tensordot(a, b, axes=1), np.sort(r, axis=None), np.argmax(r), np.roll(r, 1)
    w.size * s; w[i], r[j], r[i, k], r[:, k], d[0, :, j], d[..., i, None, k], d[:, k, ..., k]
    np.linalg.multi_dot([v, a, u]), *np.meshgrid(a, s), np.average(r, (1, 0), r.T**2)
    np.array([[s, 0], [1, t]]); sum(x * x for x in v); np.searchsorted(np.sort(w), v) > 2
""")

NUMPY_ONLY = cases("""
    np.add.reduce(r, 1), np.maximum.reduce(r, axis=2), np.add.accumulate(w, 1), np.sum([u, v], 0)
    np.multiply.outer(s, np.arange(3)); np.logical_or.reduce([m, u > 0][0], axis=1)
    np.linalg.norm([s, t], axis=0); np.asarray(v), np.asanyarray(v), np.ascontiguousarray(a.mT)
    np.asfortranarray(a), np.array(v, float, ndmin=2), np.add(j, 1, dtype=np.float32)
    np.zeros((len(v), 2), int), np.ones_like(v, shape=(len(v), 2)), np.full((len(v), 2), 0.1)
    np.linalg.matrix_rank(a, 1.0, hermitian=True); np.less(u, v, dtype=bool), np.copy(a, "F")
    np.mean(9 * v, 1, np.int32), np.mean(j, 1, int, where=k[:, :1] >= 0), np.quantile(j, 1, 1)
    np.average(a, (2, 1), np.arange(9.0).reshape(3, 3)), np.average(r, (1,), np.arange(4))
    *np.atleast_1d(s, v), np.roll(v, (1, 1), (1, 1)), np.float_power(z, 2), np.digitize(v, [])
    np.einsum("ni->n", 9 * v, dtype=int, casting="unsafe"), xp.linspace(-10, 0, 4, dtype=int)
    xp.linspace(np.float32(0), np.float32(1), 3); np.interp(v, [-1, 0, 1], [-np.inf, -np.inf, 1])
    np.linalg.matrix_rank(r, 0.7); np.linalg.pinv(r, 0.3); np.cumsum(m, 1, bool), m.sum(1), m + m
    m**2, np.power(m, 2), m * 2.0, np.mean(m, 1), np.sqrt(m), np.diff(m)
    scipy.special.erf(v), scipy.special.erfc(v), scipy.special.expit(v), scipy.special.ndtr(v)
    scipy.special.logit(v), scipy.special.xlogy(j, v), scipy.special.cbrt(v), scipy.special.exp2(v)
    scipy.special.softmax(v, axis=1), scipy.special.log_softmax(v, 1), scipy.special.logsumexp(v, 1)
    scipy.special.expm1(v), scipy.special.log1p(v); v * (v != None)
    v @ scipy.linalg.expm(np.eye(3))
    j.astype(np.int8) < 300, j.astype(np.uint8) > -1, j.astype(np.uint8) == 256, -2**70 < j
    (j + 2**62).astype(np.uint64) > j[:, ::-1] + 2**62, j.astype(np.uint64) <= j[:, ::-1] - 1
""")

# Each writes, and then reads through another name.
WRITES = cases("""
    y = xp.zeros_like(a) | y[:, 0, 1] = s | y[..., 2] = v | y[:, 1] += u | y
    y = a * 1 | row = y[:, 0] | row *= 2 | y[:, :, 0] = 7 | y, row; y = v * 1 | x = +y | x += 1 | y
    y = v * 1 | x = xp.diff(y, n=0) | x += 1 | y
    y = z * 1 | x = y.conj() | y *= 2 | x.real[:, 0] = 1 | x * 1, y; y = a * 1 | x = y | x += 1 | y
    y = v * 1 | y[:, 1:] = y[:, :-1] * 1 | y
    y = a * 1 | x = y.reshape(len(y), 9) | x[:, ::4] = 1 | y
    y = a * 1 | x = y.mT.reshape(len(y), 9) | x[:, 1] = 1 | y
    y = xp.cumulative_sum(a, axis=1) | y.reshape(len(y), 9)[:, 1] = 0 | y
    y = v * 1 | x = y[:, [0, 1]] | x += 1 | y; y = v * 1 | y[:, [0, 0, 2]] += 1 | y
    y = v * 1 | x = xp.flip(y, axis=1) | x[:, 0] = 5 | y; y = v * 1 | x = y.conj() | x += 1 | y
    y = v * 1 | x = xp.asarray(y) | x[:, 0] = 5 | y
    y = v * 1 | x = xp.asarray(y, copy=True) | x += 1 | y
    y = v * 1 | x = xp.astype(y, y.dtype, copy=False) | x += 1 | y
    y = v * 1 | x = xp.unstack(y, axis=1)[1] | x += 1 | y; y = a * 1 | y @= b | y
    y = z * 1 | x = y.real | y *= 2 | x; y = z * 1 | y.imag[:, 0] = np.inf | y.real, y.imag
    y = z * 1 | y.real = v | y; y = c * 1 | x = y[:, 1].imag | x += u | y
    y = a * 1 | xp.einsum("nii->ni", y)[...] += v | y; y = j * 1 | y[:, 0] = 2.7 * s | y
    y = v * 1 | y[y < 0] = 0 | y; y = v * 1 | y[y < 0.1] = -y[y < 0.1] | y
    y = v * 1 | y[m] *= -1 | y; y = u * 1 | y[m] = xp.sin(v[m]) / v[m] | y[~m] = u[~m] + 1 | y
    y = a * 1 | y[s > 0] = b[s > 0] @ y[s > 0] | y; y = a * 1 | y[s > 0, :, 2] *= -1 | y
    y = a * 1 | y[s > 0] = xp.eye(3, dtype=a.dtype) | y
    y = a * 1 | y[m] = b[m][:, [2, 0, 1]] * v[m][:, None] | y
    y = a * 1 | y[s > 0, 0, 1] = t[s > 0] | y; y = a * 1 | y.mT[m] = 0 | y
    y = s * 1 | y[t > 0] = xp.linalg.vector_norm(v[t > 0], axis=1) | y
    y = v * 1 | x = y[m] | x[x > 0] = 9 | y[m] = x | y
    y = v * 1 | x = y[m] | y[...] = 0 | y[m] = x | y
    y = v * 1 | x = xp.zeros((len(v[m]), 2), dtype=v.dtype) | x[:, 1] = u[m] | y[m] = x.sum(1) | y
    y = v * 1 | y[xp.arange(len(y)), i] = s | y; y = a * 1 | y[xp.arange(len(y)), :, i] *= -1 | y
    y = a * 1 | y[xp.arange(len(y)), i, 2 - i] = 0 | y
    y = w * 1 | y[xp.arange(len(y))[:, None], k] = 1 | y
""")
NUMPY_WRITES = cases("""
    y = v * 1 | y[:, [0, 0]] = u[:, :2] | y; y = w * 1 | y[np.arange(len(y))[:, None], j] = v | y
    y = v * 1 | np.add.at(y, (slice(None), [0, 0, 2]), u) | y; y = v * 1 | y[:, 1:] += y[:, :-1] | y
    y = w * 1 | np.add.at(y, (np.arange(len(y))[:, None], j), v) | y; y = w * 1 | y.sort() | y
    y = w * 1 | np.put_along_axis(y, j, v, 1) | y; y = v * 1 | np.copyto(y, u, where=m) | y
    y = np.ones_like(v) | np.divide(u, v, out=y, where=m) | y; y = v * 1 | y[:, 0].fill(3) | y
    y = s * 1 | np.prod(v, axis=1, where=m, out=y) | y
    y = np.zeros((3, 3)) | np.fill_diagonal(y, 2) | a + y
    y = a * 1 | x = np.ascontiguousarray(y.mT) | x += 1 | y
    y = a * 1 | x = np.ascontiguousarray(y) | x += 1 | y
    y = v * 1 | x = np.ascontiguousarray(y[:, 0]) | x += 1 | y
    y = v / j | np.nan_to_num(y, copy=False) | y
    y = np.empty((3, len(s))) | y[0], y[1:] = s, t | y.T; y = v * 1 | y[:, :2] = [0.1, 2] | y
    y = np.sort(a, axis=1) | y.reshape(-1, 9)[:, 1] = 0 | y
    y = v * 1 | x, _ = np.split(y, [1], 1) | x += 1 | y; y = d * 1 | y[:, 0, :, [1, 2]] = v | y
    y = j + 2 | np.multiply.at(y, (slice(None), [0, 0]), 1.5) | y
    y = j * 1 | np.add(u, v, out=y, casting="unsafe") | y
    y = v.astype(np.float32) | y += u | y; y = v * 1 | y.T[m.T] = u.T[m.T] | y
    y = np.moveaxis(a, 1, 0) * 1 | y[:, s > 0, 0] = v[s > 0].T | y.swapaxes(0, 1)
""")

TORCH = cases("""
    v.sum(1), v.mean(dim=-1, keepdim=True), v.std(1), v.var(1, False), v.var(dim=1, correction=0)
    v.prod(1), r.amax((1, 2)), r.amin(dim=[1]), m.all(1), m.any(dim=1), v.argmax(1), v.argmin(dim=1)
    *v.max(1), *torch.min(r, dim=2, keepdim=True), torch.max(u, v), j.count_nonzero(1), j.sum(1)
    w.nansum(1), w.nanmean(1), v.logsumexp(1), v.softmax(1), v.log_softmax(dim=1), v.cumsum(1)
    v.cumprod(dim=1), v.diff(dim=1), *w.sort(), w.argsort(1, True), *w.topk(2)
    w.topk(2, 1, False).indices; v, w.topk(0).values, w.narrow(1, 0, 0), w.narrow(1, -2, 2)
    torch.angle(-0.0 * v), j.angle(); (1e30 * u).lerp(v, 1.0), u.lerp(v, u), (-0.0 * v) ** -0.5
    (j + 2**53).masked_fill(m, 0.5), m.add(~m, alpha=0), v.std(1, correction=None), v.norm(None, 1)
    m.all(()), m.to(torch.uint8).any(1), torch.einsum("bi->b", m), torch.einsum("bi->bi", m)
    d[:, :1].squeeze((1, 2)), d[:, :1].squeeze(2, 1), d.squeeze(dim=[2]), *e.chunk(2, 1)
    w.index_select(1, torch.tensor(2)), torch.broadcast_to(v[:, None], (-1, 2, 3))
    *torch.atleast_1d([s, v]), F.linear(v, torch.ones(3).double()), torch.linalg.norm(a, 1, [2, 1])
    x = torch.linalg.qr(r, mode="r") | x.R.abs(), x.Q; xp.asarray(np.float64(0.1)) + j
    xp.angle(-0.0 * v), xp.heaviside(j, j), xp.nan_to_num(v / j * 0, 1.0)
    *torch.gradient(w, dim=1), torch.quantile(w, 0.3, 1, True), torch.trapezoid(j, dim=1)
    y = v.clone() | torch.fliplr(y).zero_(), torch.rot90(y[:, None], 1, (1, 2)).zero_() | y
    v.absolute(), z.angle(), v.arccos(), v.arccosh(), v.arcsin(), v.arcsinh(), v.arctan()
    u.arctan2(v)
    v.arctanh(), v.clamp(min=0), v.clip(-1, 1), v.clamp_min(0), v.clamp_max(0), v.deg2rad()
    v.rad2deg()
    v.exp2(), v.fix(), u.fmax(v), u.fmin(v), u.fmod(v), u.heaviside(v), u.isclose(v), v.isneginf()
    v.isposinf(), u.mul(v), v.neg(), u.sub(v), u.div(v), u.true_divide(2), v.sinc(), v.sign()
    v.rsqrt()
    u.eq(v), u.ne(v), u.lt(v), u.le(v), u.gt(v), u.ge(v), m.bitwise_not(), v.nan_to_num(1.0)
    v.relu()
    v.sigmoid(), v.erf(), v.erfc(), torch.special.expit(v), v.logit(), u.xlogy(v), u.lerp(v, 0.3)
    u.addcmul(u, v, value=2), v.round(decimals=1), torch.complex(u, v).imag, u.where(m, v), v.pow(2)
    torch.where(m, 1.0, 0.0), v.masked_fill(m, 0.1), v.double(), v.float(), v.half(), v.bool()
    j.int()
    m.long(), v.to(torch.float32), j.to(v), v.to("cpu"), j.type_as(v), v.clone(), v.contiguous()
    a.view(-1, 9), a.reshape(a.size(0), -1), torch.reshape(a, (len(a), 9)), a.flatten(1)
    a.flatten(-2)
    a.flatten(1).unflatten(1, (3, 3)), a.flatten(1).view_as(a), a.flatten(1).reshape_as(a)
    v.t().t()
    d.permute(0, 3, 1, 2), d.transpose(1, 3), d.swapaxes(1, 2), d.movedim(1, -1), d.moveaxis(1, 2)
    v.unsqueeze(1), v[:, :1].squeeze(1), v.squeeze(1), v[:, None].expand(-1, 2, 3)
    v[:, None].expand_as(a)
    v.repeat(1, 2), v.tile((2,)), v.repeat_interleave(2, 1), v.flip(1), torch.flip(r, dims=[1, 2])
    v.roll(1, 1), torch.roll(v, shifts=1, dims=-1), r.tril(), r.triu(diagonal=1), v.diag_embed()
    m.diag_embed()
    r.diagonal(dim1=-2, dim2=-1), torch.linalg.diagonal(r), w.narrow(1, 1, 2), r.select(1, 2)
    *r.unbind(1), *w.split(2, 1), *w.split([1, 4], dim=1), *w.chunk(2, -1), w.gather(1, j)
    torch.take_along_dim(w, j, 1), w.index_select(1, torch.tensor([4, 0]))
    torch.broadcast_tensors(v, s[:, None])
    torch.cat([u, w], dim=1), torch.concat([u, w], 1), torch.concatenate([u, w], 1)
    torch.stack([u, v], -1)
    torch.hstack([u, w]), torch.vstack([s, t]).T, torch.dstack([u, v]), torch.column_stack([s, v])
    torch.atleast_1d(s), torch.atleast_2d(v)
    torch.broadcast_to(s[:, None], torch.broadcast_shapes(v.shape, (1,)))
    torch.zeros(len(v), 2), torch.ones((len(v), 2), dtype=v.dtype), torch.empty(len(v), 0)
    torch.full((len(v),), 0.1)
    torch.zeros_like(v), torch.ones_like(j), torch.full_like(v, 0.1), torch.empty_like(e)
    v.new_zeros(len(v), 2)
    v.new_ones((len(v),)), v.new_full((len(v), 2), 0.1), v.new_empty(len(v), 0)
    v * v.new_tensor([0.1, 2, 3])
    torch.as_tensor(v), torch.asarray(v), v * torch.tensor([1.0, 2, 3]), v * torch.arange(3)
    v * torch.linspace(0, 1, steps=3)
    torch.eye(3, device=a.device, dtype=a.dtype).repeat(len(a), 1, 1)
    torch.eye(3).expand(len(a), 3, 3) * a
    v * v.dim() * v.is_floating_point() * z.is_complex()
    v * v.is_cpu * v.shape[1:].numel() * torch.is_tensor(v)
    a.bmm(b), torch.matmul(r, a), v.mm(torch.ones(3, 2).double()), v.mv(torch.ones(3).double())
    c.adjoint(), c.mH; torch.cross(u, v, dim=1), torch.einsum("bij,bj->bi", r, v)
    torch.tensordot(r, torch.ones(3).double(), 1)
    a.det(), p.inverse(), p.logdet(), a.matrix_exp(), a.matrix_power(2), v.norm(dim=1)
    r.norm(1, (1, 2), True)
    torch.linalg.norm(v, dim=-1), torch.linalg.vector_norm(v, 1, 1), torch.linalg.matrix_norm(r, 2)
    torch.linalg.cond(p); torch.linalg.solve(p, v), torch.linalg.solve(p, a)
    torch.linalg.solve_triangular(p, a, upper=True)
    torch.linalg.cholesky(p), torch.linalg.det(a), torch.linalg.inv(p), *torch.linalg.slogdet(a)
    torch.linalg.pinv(r); torch.linalg.eigh(p)[0], torch.linalg.eigvalsh(p), torch.linalg.svd(r).S
    torch.linalg.svdvals(r), torch.linalg.qr(r).R.abs()
    torch.linalg.cross(u, v), torch.linalg.vecdot(u, v), torch.linalg.matrix_rank(r)
    torch.linalg.matrix_exp(a); *torch.linalg.lu_factor(a), *xp.linalg.lu_factor(b)
    torch.linalg.lu_solve(*torch.linalg.lu_factor(a), b)
    F.relu(v), F.elu(v, 0.5), F.leaky_relu(v), F.silu(v), F.gelu(v), F.gelu(v, approximate="tanh")
    F.softplus(v, 2.0, 1.0)
    F.softmax(v, dim=-1), F.log_softmax(v, 1), F.normalize(v), F.pad(v, (1, 0), value=0.1)
    F.sigmoid(v), F.tanh(v)
    F.one_hot(j, 4), v.diag_embed(-1), torch.diag_embed(v, offset=2, dim1=2, dim2=1)
    F.linear(v, torch.ones(2, 3).double(), torch.ones(2).double())
    d[:, 0, :, [1, 2]], d[:, 1, :, torch.tensor(2)]
    v[:, torch.tensor([1, 0, 1], dtype=torch.uint8)]
    torch.ones(3) + v, torch.ones(3) - v, torch.ones(3) / v, torch.ones(3) < v
    torch.ones(3, 3).double() @ a; torch.ones(3).where(m, v); torch.arange(5.0)[j]
    r[torch.arange(len(r)), i]; r[torch.arange(len(r)).unsqueeze(1), k]
    y = a.clone() | y.diagonal(dim1=1, dim2=2).add_(v) | y
    y = v.clone() | y.mul_(2).clamp_(min=0)[:, 0].zero_() | y
    y = a.clone() | x = y.mT.contiguous() | x.fill_(1) | y
    y = v.clone() | y[:, 0].copy_(s) | y.masked_fill_(m, 0) | y
    y = d.clone() | y[:, 0, :, [1, 2]] = a[:, :, :2] | y; v * np.sqrt(0.1) + np.pi
""")
TORCH_OF_ONE_CELL = cases("""
    u.dot(v), u.outer(w), a.kron(b), v.diag(), a.numel() * s, v.std(False)
    torch.linalg.multi_dot([a, b, a]), r.sum(()); torch.arange(27.0).reshape(3, 3, 3)[j]
    torch.take_along_dim(a, j[:, None] * 3); r.norm(dim=()), r.roll(1, ()), s.flatten(), c.H
    xp.nansum(r, ()), torch.flipud(r), torch.quantile(torch.cat([u, v[:2].abs() / 0]), 0.5)
""")

JAX = cases("""
    v.at[:, 0].set(s), v.at[:, 1:].add(1), v.at[:, [0, 0]].add(u[:, :2]), v.at[..., 0].multiply(s)
    v.at[:, 0].min(s), v.at[:, 0].max(0), v.at[:, 0].divide(2), v.at[:, 0].power(2)
    v.at[:, 2].get(); v.at[:, 0].subtract(s), v.at[jnp.arange(len(v)), i].set(0)
    w.at[jnp.arange(len(w))[:, None], j].add(v); jnp.zeros((len(s), 2)).at[:, 0].set(s)
    y = v * 1 | x = y | x += 1 | y; v.sort(), v + jnp.zeros(3).at[0].set(2)
    jax.nn.relu(v), jax.nn.gelu(v), jax.nn.gelu(v, False), jax.nn.silu(v), jax.nn.softplus(v)
    jax.nn.sigmoid(v)
    jax.nn.softmax(v), jax.nn.log_softmax(v), jax.nn.elu(v), jax.nn.leaky_relu(v, 0.2)
    jax.scipy.special.erf(v)
    jax.lax.rsqrt(v), jax.lax.select(m, u, v), jax.lax.complex(u, v), jax.lax.sin(v)
    jax.scipy.special.logsumexp(v, 1); jnp.matmul(a, b, precision="highest")
    jnp.put_along_axis(v, i[:, None], 0.0, 1, inplace=False), v.var(1, ddof=3), jax.nn.relu6(j)
    jnp.full(v.shape, 2.0) * v.astype("float32"); jnp.asarray(2.0) * j
    jnp.where(m, 1.0, 0.0) * v.astype("float32")
    jnp.zeros_like(jnp.where(m, 1.0, 0.0)) + v.astype("float16")
""")

# cellwise's own, for every library.
OWN = cases("""
    cw.linalg.cho_solve(cw.linalg.cholesky(p), a), cw.linalg.cond(p), cw.linalg.cross(u, v)
    cw.linalg.det(c)
    cw.linalg.diagonal(r), cw.linalg.eigh(p), cw.linalg.eigvalsh(p), cw.linalg.expm(a)
    cw.linalg.expmh(p / 9)
    cw.linalg.inv(c), cw.linalg.logmh(p), cw.linalg.lstsq(r, r[..., :2]), cw.linalg.matmul(r, a)
    cw.linalg.lstsq(r, r[..., :1] ** 2, weights=r[..., 1] ** 2, rtol=1e-6)
    cw.linalg.matrix_norm(r, ord=2)
    cw.linalg.matrix_power(a, 5), cw.linalg.matrix_power(a, 0), cw.linalg.matrix_rank(r)
    cw.linalg.matrix_transpose(r)
    cw.linalg.matrix_rank(r, rtol=s * s), cw.linalg.matvec(r, v), cw.linalg.nearest_rotation(a)
    cw.linalg.pinv(r), cw.linalg.polar(c), cw.linalg.powmh(p, 0.1), cw.linalg.powmh(p, s)
    cw.linalg.qr(r), cw.linalg.qr(r, mode="complete"), cw.linalg.slogdet(c), cw.linalg.solve(p, a)
    cw.linalg.solve_triangular(p, a), cw.linalg.solve_vector(p, v), cw.linalg.sqrtmh(p)
    cw.linalg.svd(r); cw.linalg.svdvals(c), cw.linalg.trace(c), cw.linalg.vecdot(z, z)
    cw.linalg.vector_norm(z, axis=-1); cw.linalg.inv(a * 0, on_error="nan")
    cw.linalg.vector_norm(w, axis=-1, ord=np.inf, keepdims=True)
    cw.linalg.eig(a), cw.linalg.eigvals(c), cw.linalg.eigh(a, b=p), cw.linalg.eigvalsh(c, b=p)
    cw.linalg.lu_factor(a), cw.linalg.lu_solve(*cw.linalg.lu_factor(c), a), cw.linalg.cond(a, 1)
    cw.linalg.sqrtm(p), cw.linalg.logm(c), cw.linalg.solve_sylvester(p, p, a)
    cw.linalg.solve_tridiagonal(w[..., :2], u, w[..., 3:], v), cw.linalg.norm(r, 1, (-1, -2))
    cw.linalg.funmh(p, lambda y: y * y), cw.linalg.funsv(r, lambda y: y / (1 + y))
    cw.einsum("...ij,...jk,...k->...i", r, a, v); cw.einsum("...i,...i", j, j)
    cw.einsum("...i,...i", m, m); cw.einsum("...ii->...", c); cw.einsum("...i,...i", e, e)
    cw.einsum("...ij,...j", a, v, dtype=xp.float32)
    cw.einsum("...ij,...j", r, v, epilogue=cw.epilogues.gelu); cw.einsum("...ijk->...kj", d)
    cw.einsum("...ij,...j", a, v, aux=(u,), epilogue=lambda x, y: xp.tanh(x + y))
    cw.contract(r, a, batch=r.ndim - 2); cw.contract(a, b, batch=a.ndim - 2, contracted=2)
    cw.contract(a, b, p, batch=a.ndim - 2, epilogue=lambda x, y: (x * y, x > 0))
    cw.contract(c, c, batch=c.ndim - 2, epilogue=abs, dtype=xp.float32)
    cw.epilogues.hardswish(v), cw.epilogues.sigmoid(v), cw.epilogues.softplus(v)
    cw.epilogues.gelu_tanh(v)
""")

# For test_extensions.py.
FURTHER_NUMPY = cases("""
    np.quantile(w, 0.3, axis=1); np.percentile(r, [10, 90], (1, 2), keepdims=True)[1]
    np.quantile(j, 0.5, -1); np.quantile(w, np.float64(0.5), -1)
    np.nanvar(np.where(w > 1, np.nan, w), 1); np.nanstd(c, 1, ddof=1, keepdims=True)
    np.trapezoid(r, axis=1), np.trapezoid(u, v), np.trapezoid(a, [0, 1, 3], axis=1)
    np.trapezoid(a[..., :2], dx=b[:, :2, :1], axis=1), np.trapezoid(a, b, axis=1)
    np.trapezoid(j, dx=2); np.gradient(r, 0.5, axis=(1, 2)); np.gradient(j, axis=1)
    np.choose(j, [u, v, 1.0]); np.vander(s, 3), np.vander(i, 2, increasing=True)
    np.hsplit(r, 2); np.partition(w, 2, 1)[:, 2], np.argpartition(r, 1, axis=1)[:, 1]
    np.maximum.accumulate(w, 1), np.minimum.accumulate(r, axis=1); np.outer(s, [1, 2])
    np.mean(a, 1, where=np.eye(3) < 1); np.linalg.solve(np.tri(3), v.T).T
    np.take(np.arange(3.0), 3 * j - 2, mode="clip"), np.take(np.arange(4), 3 * j - 2, mode="wrap")
""")
FURTHER_TORCH = cases("""
    torch.add(u, v, alpha=2), u.sub(v, alpha=0.5), u.clone().add_(v, alpha=3), torch.div(j, 2)
    torch.div(3 * j - 4, 3, rounding_mode="trunc"), (j - 2).div(2, rounding_mode="floor")
    u.div(v, rounding_mode="trunc"); torch.einsum("bij,bj->bi", [a, v]); torch.addcdiv(u, u, v)
    torch.baddbmm(a, a, b, beta=2, alpha=3), torch.baddbmm(a / 0, a, b, beta=0), v.frac()
    torch.addmm(u, v, torch.ones(3, 3, dtype=v.dtype)); torch.cdist(r, a), torch.cdist(a, a, 1)
    torch.addmv(s, v, torch.ones(3, dtype=v.dtype)); torch.polar(u.abs(), v)
    w.scatter(1, k, v), v.scatter(-1, k, 2.0), torch.zeros_like(v).scatter_add_(1, j, u)
    r.scatter_add(1, k[:, None], a); x = torch.svd(r) | x.U * x.S[:, None] @ x.V.mT
    torch.cholesky_solve(a, torch.linalg.cholesky(p))
    a.cholesky_solve(torch.linalg.cholesky(p).mT, upper=True)
    torch.bucketize(j, torch.arange(3)), torch.searchsorted(torch.arange(3), j, right=True)
    F.layer_norm(r, (4, 3)), F.dropout(v, training=False), F.cosine_similarity(u, v)
    y = torch.tensor([1, 2, 3, 4], dtype=r.dtype) | F.batch_norm(r, y, y, y), F.prelu(r, y)
    F.mish(v), F.relu6(9 * v), F.selu(v), F.hardswish(v), F.hardtanh(v), F.logsigmoid(v)
    F.softsign(v); y = v.clone() | F.relu(y, inplace=True) | y
""")
FURTHER_JAX = cases("""
    jax.nn.one_hot(j, 2), jax.nn.log_sigmoid(v), jax.nn.swish(v), jax.nn.logsumexp(v, -1)
    jax.nn.mish(v), jax.nn.relu6(v), jax.nn.selu(v), jnp.take(jnp.arange(2), j - 1, mode="clip")
    jnp.cumsum(j.astype("int8"), 1), jnp.searchsorted(jnp.arange(3), j)
    jnp.quantile(w, 0.3, 1), jnp.trapezoid(w), jnp.vander(s, 3), jnp.gradient(w, axis=1)
""")
