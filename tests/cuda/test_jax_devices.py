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


def test_so_it_does_when_xla_has_no_handler():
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
