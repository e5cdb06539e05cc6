"""Derivatives by finite differences, to hold those of fused functions against."""

import numpy as np

from cellwise.fusion._structure import outline


def leaves(x):
    return outline(x)[0]


def is_floating(x):
    return np.asarray(x).dtype.kind in "fc"


def direction(rng, x):
    shape, is_complex = np.shape(x), np.iscomplexobj(x)
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)


def slope(function, step=1e-4):
    """Of a function of one number at 0, with an error of order step⁴."""
    near, far = (function(h) - function(-h) for h in (step, 2 * step))
    return (8 * near - far) / (12 * step)


def inner(xs, ys):
    return sum(np.vdot(x, y).real for x, y in zip(xs, ys, strict=True))


def assert_derivatives(fused, arguments, tolerance=1e-7, step=1e-4):
    """Both modes, along a random direction in each floating argument."""
    rng = np.random.default_rng(0)
    result, pullback = fused.vjp(*arguments)
    seeds = [direction(rng, y) for y in leaves(result) if is_floating(y)]
    places = [i for i, x in enumerate(arguments) if is_floating(x)]
    for i, gradient in zip(places, pullback(*seeds), strict=True):
        x, change = arguments[i], direction(rng, arguments[i])
        assert (gradient.shape, gradient.dtype) == (np.shape(x), np.asarray(x).dtype)

        def loss(t, i=i, x=x, change=change):
            moved = fused(*arguments[:i], x + t * change, *arguments[i + 1 :])
            return inner(seeds, filter(is_floating, leaves(moved)))

        tangents = fused.jvp(arguments, [change if k == i else None for k in range(len(arguments))])
        got = inner([gradient], [change]), inner(seeds, filter(is_floating, leaves(tangents[1])))
        np.testing.assert_allclose(got, [slope(loss, step)] * 2, tolerance, tolerance)
