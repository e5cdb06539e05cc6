"""Stand-ins for the arrays of other packages, and one call of every public function."""

import numpy as np
import torch

import cellwise as cw

la = cw.linalg


class Tagged(np.ndarray):
    """A subclass with an attribute, made as NumPy's manual says."""

    def __array_finalize__(self, source):
        self.tag = getattr(source, "tag", None)


def tagged(x, tag="kept", kind=Tagged):
    x = np.asarray(x).view(kind)
    x.tag = tag
    return x


class Quantity(np.ndarray):
    """Like astropy's and unyt's."""

    unit = "m"

    def __array_function__(self, function, types, args, kwargs):
        return NotImplemented


class Modular(np.ndarray):
    """Its arithmetic is its own, though only through ufuncs."""

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        return (getattr(ufunc, method)(*map(np.asarray, inputs), **keywords) % 7).view(Modular)


class Overriding(np.ndarray):
    def __array_function__(self, function, types, args, kwargs):
        return NotImplemented


class OnlyArray:
    """Like an h5py dataset, it gives a copy."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values.copy()


class WithUnits(OnlyArray):
    """Like pint's, whose ``__array__`` drops them."""

    units = "meter"


class OnlyDLPack:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **keywords):
        return self.values.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


class LegacyDLPack(OnlyDLPack):
    """Like Warp's."""

    def __dlpack__(self, stream=None):
        return self.values.__dlpack__(stream=stream)


class Marked(torch.Tensor):
    """A subclass with torch's default ``__torch_function__``."""


class Labelled(torch.Tensor):
    """It hands its label on to results."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        label = next((vars(x).get("label") for x in args if isinstance(x, cls)), None)
        for x in result if isinstance(result, tuple) else [result]:
            if isinstance(x, cls):
                x.label = label
        return result


@cw.native("a(n,n), b(n,n) -> p(n,n), t()", "p = cw::matmul(a, b); t = a(0, 0);", "adj_a += adj_p;")
def product(a, b):
    return a @ b, a[..., 0, 0]


_RNG = np.random.default_rng(0)
A, B = (x @ x.T + np.eye(3) for x in _RNG.normal(size=(2, 3, 3)))
V, SMALL = np.array([1.0, 2.0, 0.5]), np.array(0.01)
_BINARY = ["cho_solve", "cross", "matmul", "matvec", "solve", "solve_triangular", "solve_vector"]

# Each is a function of arrays, and the arrays.
CALLS = {
    **{name: (getattr(la, name), [A]) for name in la.__all__ if name != "LinAlgError"},
    **{name: (getattr(la, name), [A, B]) for name in [*_BINARY, "tensordot", "vecdot"]},
    **{name: (getattr(cw.epilogues, name), [A]) for name in cw.epilogues.__all__},
    "funmh": (lambda x: la.funmh(x, np.log), [A]),
    "funsv": (lambda x: la.funsv(x, np.log), [A]),
    "funmh in steps": (lambda x: la.funmh(x, np.log), [np.kron(A, B)]),
    "eigh b": (lambda x, y: la.eigh(x, b=y), [A, B]),
    "lu_solve": (la.lu_solve, [A, np.array([1, 2, 2]), B]),
    "multi_dot": (lambda *xs: la.multi_dot(xs), [A, B, V]),
    "solve_sylvester": (la.solve_sylvester, [A, B, A]),
    "solve_tridiagonal": (la.solve_tridiagonal, [V[1:], V + 3, V[:2], V]),
    "outer": (la.outer, [V, V]),
    "solve 1d": (la.solve, [A, V]),
    "matmul 1d": (la.matmul, [A, V]),
    "matrix_power": (lambda x: la.matrix_power(x, -3), [A]),
    "matrix_power 0": (lambda x: la.matrix_power(x, 0), [A]),
    "matrix_norm nuc": (lambda x: la.matrix_norm(x, ord="nuc", keepdims=True), [A]),
    "vector_norm axis": (lambda x: la.vector_norm(x, axis=0), [A]),
    "cross axis": (lambda x, y: la.cross(x, y, axis=0), [A, B]),
    "powmh": (la.powmh, [A, V]),
    "pinv rtol": (lambda x, rtol: la.pinv(x, rtol=rtol), [A, SMALL]),
    "lstsq": (lambda a, b, w, r: la.lstsq(a=a, b=b, weights=w, rtol=r), [A, B, V, SMALL]),
    "einsum": (lambda a, b: cw.einsum("ij,jk", a, b), [A, B]),
    "einsum sublists": (lambda a: cw.einsum(a, [0, 1], [1]), [A]),
    "einsum aux": (
        lambda a, d: cw.einsum("ij->ji", a, aux=[d], epilogue=lambda c, d: c * d),
        [A, B],
    ),
    "contract tuple": (lambda *xs: cw.contract(*xs, epilogue=lambda c, d: (c * d, c)), [A, B, A]),
    "contract unfused": (lambda *xs: cw.contract(*xs, epilogue=lambda c, d: c.T * d), [A, B, A]),
    "native": (lambda a, b: product(a, b=b), [A, B]),
    "native vjp": (lambda a, b: product.vjp(a, b)[0], [A, B]),
    "native pullback": (lambda a, b, p, t: product.vjp(a, b)[1]((p, t)), [A, B, A, SMALL]),
}


def variants(name, odd, plain=np.asarray):
    """Yield the arguments of a call with each in turn made odd, and then with all."""
    arrays = CALLS[name][1]
    for place in range(len(arrays)):
        yield [odd(x) if i == place else plain(x) for i, x in enumerate(arrays)]
    if len(arrays) > 1:
        yield [odd(x) for x in arrays]
