"""Whether this machine has what the other stages need."""

import numpy as np
import pytest

from benchmarks.devices import LIBRARIES


def test_cellwise_and_cupy_are_there():
    import cellwise as cw

    print(cw.__file__)
    cw.show_config()
    cupy = LIBRARIES["cupy"]()
    assert cupy.get(cupy.put(np.arange(3))).tolist() == [0, 1, 2]
    print(cupy.xp.cuda.runtime.getDeviceProperties(0)["name"].decode())
    print("NVRTC", cupy.xp.cuda.nvrtc.getVersion())


def test_the_core_is_built():
    from cellwise._runtime._extension import load_error

    assert load_error is None


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_kernel_runs_on_the_arrays_of(library):
    import cellwise as cw

    library = LIBRARIES[library]()
    x = library.put(np.array([[0, 2], [4, 0]], "float32"))
    assert cw.explain(cw.linalg.inv, x).backend == "cuda"
    assert library.get(cw.linalg.inv(x)).tolist() == [[0, 0.25], [0.5, 0]]
