"""JAX on two devices: each call runs its own kernel, on the device that holds its shard."""

import pytest

from tests.support.processes import run_python

pytestmark = pytest.mark.usefixtures("machine")  # On a GPU there is seldom a second one.

START = """
        from tests.cuda.emulator.machine import Machine
        machine = Machine()
        machine.install()

        import jax, pytest
        from jax.sharding import AxisType
        from tests.cuda import two_devices
        two_devices.disguise()

        def devices_used(check, *arguments):
            machine.calls.clear()
            check(*arguments)
            return {launch.device for launch in machine.launches()}
"""


def run(code):
    return run_python(START + code, XLA_FLAGS="--xla_force_host_platform_device_count=2")


def test_every_call_gets_its_own_result_on_its_own_device():
    run("""
        assert devices_used(two_devices.beside_shard_map) == {0, 1}
        assert devices_used(two_devices.on_the_second_device) == {1}
        for kind in AxisType.Auto, AxisType.Explicit:
            machine.calls.clear()
            text = two_devices.every_transform(kind)
            assert {launch.device for launch in machine.launches()} == {0, 1}
            assert "cellwise_kernel" in text and "callback" not in text and "all-gather" not in text
    """)


def test_a_new_gpu_keeps_its_kernels_beside_an_old_one():
    run("""
        from tests.cuda.emulator.machine import MINOR
        machine.attributes[1][MINOR] = 0
        new, old = jax.devices()

        for jitted in False, True:
            assert devices_used(two_devices.placed, new, jitted) == {0}
        with pytest.warns(RuntimeWarning, match="GPU 1") as caught:
            for jitted in False, True:
                assert devices_used(two_devices.placed, old, jitted) == set()
        assert len(caught) == 1

        # An array that is not committed to its device goes to the default one.
        loose = jax.numpy.asarray(two_devices.X)
        assert two_devices.backend_for(loose) == "cuda"
        assert two_devices.backend_for(loose, jax.device_put(loose, old)) == "library"
        with jax.default_device(old):
            assert two_devices.backend_for(loose) == "library"
            assert two_devices.backend_for(loose, jax.device_put(loose, new)) == "cuda"
    """)


def test_every_call_gets_its_own_result_when_xla_has_no_handler():
    run("""
        from cellwise.frameworks import _jax_internals
        _jax_internals.register_ffi_target = lambda *args, **kwargs: None

        with pytest.warns(RuntimeWarning, match="No FFI handler registered"):
            assert devices_used(two_devices.beside_shard_map) == {0, 1}
        for kind in AxisType.Auto, AxisType.Explicit:
            assert "cellwise_kernel" not in two_devices.every_transform(kind)
    """)


def test_a_program_is_the_same_in_every_process():
    """JAX's disk cache needs that, and so do several hosts that run one program."""
    code = """
        print(jax.jit(two_devices.calls).lower(two_devices.X).as_text())
    """
    first = run(code)
    assert first.count("custom_call @cellwise_kernel") == 5
    assert run(code) == first
