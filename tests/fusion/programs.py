"""Seeded random programs in Array API code, each with arguments and a bound on its rounding.

A program grows a line at a time. Each line is also run on *shadows* of the values, to which every
step adds noise of some ulps. A line is dropped if the shadows disagree by much, as at a tie or near
a pole. Their spread at the end tells how far a correct implementation may be off.
"""

import math
from typing import Any, NamedTuple

import numpy as np

import cellwise as cw

_ULPS, _SHADOWS, _LARGEST, _MOST_ELEMENTS = 32, 5, 200, 500
_CELLS = [(), (2,), (3,), (3,), (4,), (7,), (2, 2), (3, 3), (3, 3), (4, 3), (5, 5), (2, 3, 3)]
_LONG_CELLS = [(65,), (33, 3), (20, 7), (9, 9)]
_DTYPES = ["float64"] * 4 + ["float32"] * 2 + ["complex128", "complex64", "int64", "int32", "bool"]

# a and b are earlier values, x an axis of a's cell, n its size, m the last size, and c a number.
_ELEMENTWISE = """
    {a} + {b}; {a} - {b}; {a} * {b}; {a} * {c} + {b}; {a} / (2 + xp.abs({b})); -{a}; {c} - {a}
    {a} ** 2; {a} ** 3; xp.abs({a}) ** 1.5; xp.sqrt(xp.abs({a}) + 1); xp.sin({a}); xp.cos({a})
    xp.exp({a} / 4); xp.tanh({a}); xp.log1p(xp.abs({a})); xp.atan2({a}, 1 + xp.abs({b}))
    xp.hypot({a}, {b}); xp.maximum({a}, {b}); xp.minimum({a}, {c}); xp.clip({a} * 1, -1, 1)
    xp.floor({a}); xp.sign({a}); {a} % 3; {a} // 2; xp.conj({a}); xp.real({a}); xp.imag({a}) * 1
    {a} < {b}; {a} >= {c}; xp.round({a}) == 1; {a} & {b}; {a} ^ {b}; ~{a}; {a} != {c}
    xp.where({a} > {c}, {a}, {b}); xp.where({b} < 0, {c}, {a}); {a} * 1j; {a} * {b}[..., None]
    xp.astype({a}, xp.float32); xp.astype({a}, xp.float64); xp.astype({a}, xp.int32)
"""
_ALONG = """
    xp.sum({a}, axis={x}); xp.mean({a}, axis={x}, keepdims=True); xp.prod({a}, axis={x})
    xp.max({a}, axis={x}); xp.min({a}, axis={x}, keepdims=True); xp.var({a}, axis={x})
    xp.sum({a}, axis=(-2, -1)); xp.any({a} > {c}, axis={x}); xp.count_nonzero({a} < {c}, axis={x})
    xp.sort({a}, axis={x}); xp.argsort({a}, axis={x}, stable=True); xp.argmax({a}, axis={x})
    xp.sort({a}, axis={x}, descending=True); xp.argmin({a}, axis={x}, keepdims=True)
    xp.cumulative_sum({a}, axis={x}); xp.cumulative_prod({a}, axis={x}, include_initial=True)
    xp.take_along_axis({a}, xp.argsort(xp.abs({a}), axis={x}, stable=True), axis={x})
    xp.take_along_axis({a}, xp.argmax({b}, axis={x}, keepdims=True) % {n}, axis={x})
    xp.diff({a}, axis={x}); xp.linalg.vector_norm({a}, axis={x})
"""
_MOVES = """
    {a}[..., 1:]; {a}[..., ::-2]; {a}[..., 0]; {a}[..., -1, :]; {a}[..., None]; {a}[..., None, :]
    {a}.mT; xp.flip({a}, axis={x}); xp.roll({a}, 2, axis={x}); xp.tril({a}); xp.triu({a}, k=1)
    xp.stack(xp.broadcast_arrays({a}, {b}), axis={x}); xp.concat([{a}, {b}], axis={x})
    xp.reshape({a}, (*{a}.shape[:-2], -1)); xp.take({a}, xp.asarray([1, 0, 1]), axis={x})
    xp.repeat({a}, 2, axis={x}); xp.moveaxis({a}, {x}, -1); xp.linalg.diagonal({a})
"""
_PRODUCTS = """
    {a} @ {b}; {a} @ {b}.mT; {a}.mT @ {a}; {a} @ {a}.mT / {m}; cw.linalg.matvec({a}, {b})
    xp.vecdot({a}, {b}); xp.linalg.cross({a}, {b}); {a}[..., None] * {b}[..., None, :]
    cw.einsum("...ij,...kj,...k->...i", {a}, {a}, {a}[..., 0]); xp.linalg.trace({a})
"""
_LINALG = """
    xp.linalg.inv({s}); xp.linalg.cholesky({s}); xp.linalg.det({a}); xp.linalg.eigvalsh({s})
    xp.linalg.solve({s}, {a}.mT); xp.linalg.slogdet({s}).logabsdet; xp.linalg.svdvals({a})
    cw.linalg.sqrtmh({s}); xp.abs(xp.linalg.eigh({s}).eigenvectors); xp.linalg.pinv({a})
    xp.abs(xp.linalg.qr({a}).R); cw.linalg.expm({a} / 4); cw.linalg.polar({a})[0]
"""
_DEFINITE = "(xp.conj({a}).mT @ {a} / 4 + xp.eye({m}, dtype={a}.dtype))"
# These fill a fresh array, v, which has the joint batch of a and b.
_WRITES = """
    {v}[..., 0] = {c}; {v}[..., ::2] = {a}[..., ::2]; {v}[..., 1:] += {v}[..., :-1]
    {v}.mT[..., 0, :] = {a}[..., 0]; view = {v}[..., -1:] | view *= {b}[..., :1] | {v} += 1
    {v}[{v} < {c}] = 0; {v}[...] = xp.flip({v}, axis={x}); view = {v}[..., 0] | {v} -= {b}
    {v}[..., [1, 0]] = {v}[..., [0, 1]]
"""
_OF_MATRICES = (".mT", "@", "-2", "-1, :", "tri", "trace", "diagonal", "einsum")
_FAMILIES = [_ELEMENTWISE] * 3 + [_ALONG] * 2 + [_MOVES] * 2 + [_PRODUCTS, _LINALG, _WRITES]


class Program(NamedTuple):
    source: str
    signature: str
    function: Any
    arguments: list[np.ndarray]
    ranks: list[int]
    """Of each argument's cell."""
    batch: tuple[int, ...]
    expected: list[np.ndarray]
    """What the plain function gives, broadcast to the batch."""
    tolerances: list[float]

    def fused(self):
        """A new fused function, which has traced nothing yet."""
        return cw.fuse(self.signature)(self.function)


def _random(rng, shape, dtype):
    if dtype in ("bool", "int32", "int64"):
        return rng.integers(0 if dtype == "bool" else -4, 2 if dtype == "bool" else 5, shape, dtype)
    x = rng.normal(size=shape) + (1j * rng.normal(size=shape) if "complex" in dtype else 0)
    return np.asarray(x, dtype)


def _noisy(rng, x, sources):
    """A line may round in the precision of any value that it is made from."""
    if x.dtype.kind not in "fc":
        return x
    eps = max(np.finfo(y.dtype).eps for y in (x, *sources) if y.dtype.kind in "fc")
    noise = rng.uniform(-1, 1, x.shape) * (1 + abs(x)) * _ULPS * eps
    return np.asarray(x + noise, x.dtype)


def _spread(x, shadows):
    return max(np.max(abs(np.asarray(x, complex) - y), initial=0) for y in shadows)


class _Writer:
    def __init__(self, rng, arguments, ranks):
        self.rng, self.lines, self.used = rng, [], set()
        self.ranks = {f"x{i}": rank for i, rank in enumerate(ranks)}
        scope = {"xp": cw.array_namespace(*arguments), "cw": cw}
        scope.update(zip(self.ranks, arguments, strict=True))
        self.scopes = [dict(scope) for _ in range(1 + _SHADOWS)]

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def proposal(self, family, name):
        names = list(self.ranks)
        a, b = self.pick(names[-3:] if self.rng.random() < 0.6 else names), self.pick(names)
        shape, axis = (1, *self.scopes[0][a].shape), -self.pick(range(max(self.ranks[a], 1))) - 1
        text = self.pick(family.strip().replace("\n", ";").split(";")).strip()
        if family is _WRITES:
            text = "{v} = {a} + xp.zeros_like({b}) | " + text
        text = (text if family is _WRITES else "{v} = " + text).replace("{s}", _DEFINITE)
        c = self.pick([2, -1, 0.5, 0.3, -0.7])
        return text.format(a=a, b=b, v=name, x=axis, n=shape[axis], m=shape[-1], c=c).split(" | ")

    def cell_rank(self, lines, name):
        """It is None if the lines mix cells. No cell has the size 101."""
        scope = dict(self.scopes[0])
        marked = (101,)
        for own, rank in self.ranks.items():
            if own in "".join(lines):
                cell = scope[own][(0,) * (scope[own].ndim - rank)]
                scope[own] = np.broadcast_to(cell, marked + cell.shape)
        exec("\n".join(lines), scope)
        shape = scope[name].shape
        is_apart = shape[:1] == marked and not any(n % marked[0] in (0, 100) for n in shape[1:])
        return len(shape) - 1 if is_apart else None

    def attempt(self, family):
        name = f"v{len(self.ranks):02}"
        lines = self.proposal(family, name)
        used = [x for x in self.ranks if x in "".join(lines)]
        on_matrices = family is _LINALG or any(word in "".join(lines) for word in _OF_MATRICES)
        needs = 2 if on_matrices else family is not _ELEMENTWISE
        if any(self.ranks[x] < needs for x in used):
            return False
        # Integers get no noise, and are often singular.
        if family is _LINALG and any(self.scopes[0][x].dtype.kind not in "fc" for x in used):
            return False
        try:
            rank = self.cell_rank(lines, name)
            for scope in self.scopes:
                exec("\n".join(lines), scope)
        except (TypeError, ValueError, IndexError, ArithmeticError, Warning):
            return False
        x, *shadows = (np.asarray(scope[name]) for scope in self.scopes)
        if not self.is_sound(x, rank, shadows, used, lines):
            return False
        self.ranks[name], self.scopes[0][name] = rank, x
        for scope, shadow in zip(self.scopes[1:], shadows, strict=True):
            scope[name] = _noisy(self.rng, shadow, [scope[own] for own in used])
        self.lines += lines
        self.used.update(used)
        return True

    def is_sound(self, x, rank, shadows, used, lines):
        values = [self.scopes[0][own] for own in used]
        batches = [v.shape[: v.ndim - self.ranks[own]] for own, v in zip(used, values, strict=True)]
        if rank is None or rank > 3 or x.shape[: x.ndim - rank] != np.broadcast_shapes(*batches):
            return False
        # NumPy alone orders complex numbers, and drops their imaginary parts in a cast.
        orders = ("<", ">", "max", "min", "sort", "clip", "astype")
        if any(v.dtype.kind == "c" for v in values) and any(w in "".join(lines) for w in orders):
            return False
        # Noise would hide that two singular values are both zero.
        if "svdvals" in lines[0] and np.min(x) < 1e-3:
            return False
        size = math.prod(x.shape[x.ndim - rank :])
        is_tame = 0 < size <= _MOST_ELEMENTS and np.all(abs(x * 1.0) < _LARGEST)
        return is_tame and x.dtype != "float16" and _spread(x, shadows) < 2e-3


def program(seed, batch=(19,), length=14):
    """`batch` is that of the first argument. Others may lack axes of it, or have them as 1."""
    rng = np.random.default_rng(seed)
    cells = [_CELLS[i] for i in rng.integers(len(_CELLS), size=rng.integers(2, 5))]
    cells[0] = _LONG_CELLS[seed // 5 % 4] if seed % 5 == 4 else cells[0] or (3, 3)
    cells[1] = cells[0][rng.integers(2) :]
    arguments = []
    for i, cell in enumerate(cells):
        own = [batch, batch, batch[1:], (*batch[:-1], 1)[: len(batch)]][rng.integers(4) if i else 0]
        arguments.append(_random(rng, own + cell, _DTYPES[rng.integers(len(_DTYPES) if i else 8)]))
    ranks = [len(cell) for cell in cells]
    writer = _Writer(rng, arguments, ranks)
    inputs = list(writer.ranks)
    with np.errstate(all="raise"):
        for _ in range(length):
            family = writer.pick(_FAMILIES)
            any(writer.attempt(family) for _ in range(12))

    made = [x for x in writer.ranks if x not in inputs]
    results = [x for x in made if x not in writer.used]
    names = ", ".join(inputs)
    body = [f"xp = cw.array_namespace({names})", *writer.lines, f"return {', '.join(results)},"]
    source = "\n    ".join([f"def program_{seed}({names}):", *body])
    exec(source, scope := {"cw": cw, "__name__": "program"})
    expected, tolerances = [], []
    for name in results:
        x, *shadows = (own[name] for own in writer.scopes)
        expected.append(np.broadcast_to(x, batch + x.shape[x.ndim - writer.ranks[name] :]))
        tolerances.append(4 * _spread(x, shadows))
    signature = ", ".join(f"x{i}({','.join(map(str, cell))})" for i, cell in enumerate(cells))
    function = scope[f"program_{seed}"]
    return Program(source, signature, function, arguments, ranks, batch, expected, tolerances)


def assert_close(program, results):
    for i, (x, y) in enumerate(zip(results, program.expected, strict=True)):
        told = f"result {i} of {program.signature}\n{program.source}"
        assert (x.shape, x.dtype) == (y.shape, y.dtype), told
        assert _spread(x, [y]) <= program.tolerances[i], told


def assert_same_bits(program, results, others):
    """The programs give no NaN, whose payloads might differ."""
    for i, (x, y) in enumerate(zip(results, others, strict=True)):
        told = f"result {i} of {program.signature}\n{program.source}"
        assert (x.shape, x.dtype) == (y.shape, y.dtype), told
        assert x.tobytes() == y.tobytes(), told
