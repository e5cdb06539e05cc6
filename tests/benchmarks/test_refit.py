from unittest import mock

import numpy as np
import pytest

import cellwise as cw
from benchmarks import refit
from cellwise.contraction._cpu import _rates


def test_the_fit_follows_a_machine_on_which_chains_are_slow():
    """The times are made up by the model itself, so the test measures nothing."""
    sample = []
    for n in 2, 3, 4, 8:
        a = np.ones((500, n, n))
        timed = refit.time_each_way(lambda a=a, **out: cw.einsum("gmk,gk->gm", a, a[:, 0], **out))
        assert len(timed.nanoseconds) == len(timed.estimates()) > 1
        with mock.patch.object(_rates, "CHAIN_TERM", 20 * _rates.CHAIN_TERM):
            sample.append(timed._replace(nanoseconds=timed.estimates()))
    fitted = dict(zip(refit.NAMES, refit.fit(sample), strict=True))

    def worst_error():
        return max(np.abs(np.log(np.divide(x.estimates(), x.nanoseconds))).max() for x in sample)

    before = worst_error()
    with mock.patch.multiple(_rates, **fitted):
        assert worst_error() < before / 3
    assert fitted["ACROSS_TERM"] == pytest.approx(_rates.ACROSS_TERM, rel=0.1)
