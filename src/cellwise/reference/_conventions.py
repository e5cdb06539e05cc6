"""The choices that make a decomposition unique, so that all backends give the same one.

An eigenvector times any number of modulus 1, its *phase*, is an eigenvector too. And eigenvalues
that are complex have no order of their own.
"""

from ._cells import Array, Namespace, conj, diagonal, indices, real
from ._vectors import epsilon, phase, squared, take_columns
from ._working_scale import roundoff


def fix_phases(xp: Namespace, vectors: Array) -> tuple[Array, Array]:
    """Make the largest entry of each column real and positive. Also returns the factors used."""
    if 0 in vectors.shape:
        return vectors, xp.sum(vectors, axis=-2, keepdims=True)
    row, _ = indices(xp, vectors)
    largest = row == xp.argmax(squared(xp, vectors), axis=-2, keepdims=True)
    top = xp.sum(xp.where(largest, vectors, 0.0), axis=-2, keepdims=True)
    size = xp.astype(xp.abs(top), vectors.dtype)
    phases = conj(xp, top) / size
    return xp.where(largest, size, vectors * phases), phases


def fix_paired_phases(xp: Namespace, u: Array, v: Array, count: int) -> tuple[Array, Array]:
    """`fix_phases` for V. The first `count` columns of U follow, so that U·S·Vᴴ stays the same."""
    v, phases = fix_phases(xp, v)
    paired = u[..., :count] * phases[..., :count]
    return xp.concat([paired, u[..., count:]], axis=-1) if count < u.shape[-1] else paired, v


def with_positive_diagonal(xp: Namespace, q: Array, r: Array) -> tuple[Array, Array]:
    """Q·D and Dᴴ·R, where D holds the phases of R's diagonal, which so becomes real and ≥ 0."""
    phases = phase(xp, diagonal(xp, r))
    r = r * conj(xp, phases)[..., :, None]
    row, column = indices(xp, r)
    return q * phases[..., None, :], xp.where(row == column, xp.astype(real(xp, r), r.dtype), r)


def descending_order(xp: Namespace, values: Array) -> Array:
    """The order that sorts a row of complex values by real part, and ties by imaginary part."""
    order = xp.argsort(-xp.imag(values), axis=-1, stable=True)
    along = take_columns(xp, -xp.real(values), order)
    return take_columns(xp, order, xp.argsort(along, axis=-1, stable=True))


def with_exact_conjugates(xp: Namespace, values: Array, vectors: Array) -> tuple[Array, Array]:
    """Make the eigenpairs of a real cell exactly real or conjugate, where it is plain which.

    Complex arithmetic leaves them so only to rounding, which would then decide their order. The
    *partner* of a value is the one value within √eps of its conjugate, relative to the largest
    entry; a real value is its own. `values` is a row at the working scale. `vectors` may be None.
    """
    near = xp.abs(values - xp.conj(values.mT)) <= roundoff(xp, values) / epsilon(xp, values) ** 0.5
    counts = xp.sum(xp.astype(near, xp.int32), axis=-2, keepdims=True)
    partner = xp.argmax(xp.astype(near, xp.int8), axis=-2, keepdims=True)
    plain = (counts == 1) & (take_columns(xp, counts, partner) == 1)
    _, column = indices(xp, near)

    def matched(x: Array) -> Array:
        """Real columns lose their imaginary parts, and the second of a pair mirrors the first."""
        mirrored = xp.conj(take_columns(xp, x, partner))
        x = xp.where(plain & (partner == column), (x + mirrored) / 2, x)
        return xp.where(plain & (partner < column), mirrored, x)

    return matched(values), None if vectors is None else matched(fix_phases(xp, vectors)[0])
