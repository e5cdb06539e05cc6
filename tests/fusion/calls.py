"""What the tests of a fused call share."""

import numpy as np

import cellwise as cw

SIGNATURE = "a(3,3), b(3), scale() -> x(3), size()"


def plain(a, b, scale):
    xp = cw.array_namespace(a, b)
    x = xp.linalg.solve(a, b[..., None])[..., 0]
    return xp.sin(x) * 2.5, scale * xp.sum(x * x, axis=-1)


# It pickles by name.
@cw.fuse(SIGNATURE)
def solved(a, b, scale):
    return plain(a, b, scale)


def inputs(*batch, dtype="float64"):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(*batch, 3, 3)) + 5 * np.eye(3)
    return [x.astype(dtype) for x in (a, rng.normal(size=(*batch, 3)), np.array(rng.random(batch)))]


def assert_close(got, wanted, tolerance=1e-12):
    for x, y in zip(got, wanted, strict=True):
        x, y = (np.asarray(z.detach() if hasattr(z, "detach") else z) for z in (x, y))
        np.testing.assert_allclose(x, y, rtol=tolerance, atol=tolerance, strict=True)


def assert_same(got, wanted):
    for x, y in zip(got, wanted, strict=True):
        np.testing.assert_array_equal(x, y, strict=True)
