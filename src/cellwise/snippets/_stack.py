"""How much of a thread's stack a kernel may take."""

import ctypes
import functools

_MOST_STACK_BYTES = 2**21  # What glibc gives a thread when `ulimit -s` is unlimited.
_ATTRIBUTE_WORDS = 32  # More than any system's pthread_attr_t.


@functools.cache
def frame_limit() -> int:
    """Half of a new thread's stack, such as the pool's or XLA's. Its callers keep the rest."""
    libc, size = ctypes.CDLL(None), ctypes.c_size_t(_MOST_STACK_BYTES)
    attributes = (ctypes.c_uint64 * _ATTRIBUTE_WORDS)()
    if libc.pthread_attr_init(attributes) == 0:
        libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
        libc.pthread_attr_destroy(attributes)
    return min(size.value, _MOST_STACK_BYTES) // 2


def why_too_large(log: str) -> str | None:
    """If that is what a compiler's message says."""
    if "-Wframe-larger-than]" not in log and "[-Werror=frame-larger-than=]" not in log:
        return None
    return (
        f"its cells and local variables need more than the limit of {frame_limit()} bytes of "
        "stack; keep large arrays in whole arguments, with square brackets"
    )
