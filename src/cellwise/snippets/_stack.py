"""How much of a thread's stack a kernel may take."""

FRAME_LIMIT = 2**20
"""In bytes, for each C++ function. The core provides more: kSnippetStackBytes in cpu/stack.hpp."""


def why_too_large(log: str) -> str | None:
    """If that is what a compiler's message says."""
    if "-Wframe-larger-than]" not in log and "[-Werror=frame-larger-than=]" not in log:
        return None
    return (
        f"its cells and local variables need more than the limit of {FRAME_LIMIT} bytes of "
        "stack; keep large arrays in whole arguments, with square brackets"
    )
