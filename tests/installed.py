"""The main jobs, for an installed package. It needs NumPy and a C++ compiler, but no pytest."""

import numpy as np

import cellwise as cw


def main():
    cw.show_config()
    x = np.moveaxis(np.random.default_rng(0).normal(size=(3, 3, 20_000)), -1, 0)

    @cw.native("a(n,n) -> ()", "return cw::det(a);")
    def determinant(a): ...

    with cw.backend("cpu"):
        assert cw.explain(cw.linalg.inv, x).copies == 0
        assert cw.testing.residual("inv", x, cw.linalg.inv(x)).max() < 30
        assert cw.testing.residual("det", x, determinant(x)).max() < 30
        fused = cw.einsum("nij,nkj->nik", x, x, epilogue=cw.epilogues.relu)
        np.testing.assert_allclose(fused, np.maximum(x @ x.mT, 0), atol=1e-13)
        cw.testing.check("svd", cw.linalg.svd, xp=np, sizes=[3], dtypes=["float32"])


if __name__ == "__main__":
    main()
