"""For tests that change what the driver or NVRTC answers."""

from cellwise._engine._plan import forget_plans
from cellwise.backends.cuda import _availability


def forget_devices():
    """Drop all that cellwise has learnt of the machine, and that it has warned."""
    for function in vars(_availability).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()
    forget_plans()
