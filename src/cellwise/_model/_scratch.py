"""The scratch memory that a kernel takes at run-time sizes, which a CUDA team must know beforehand.

A kernel declares it as text such as ``"2nn + 5n | mn"``: two n×n matrices and five vectors at one
time, and an m×n matrix at another, all of the computing type. The letters are the kernel's sizes.
``s`` is the shorter of m and n, and ``k`` is 1 if the kernel has no such size.
"""

import math
import re
from collections.abc import Mapping

_ALIGNMENT = 16


def aligned(size: int) -> int:
    """The bytes that an allocation of this many takes."""
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def scratch_bytes(declared: str, sizes: Mapping[str, int], item_bytes: int) -> int:
    known = {"k": 1, "s": min(sizes.get("m", math.inf), sizes.get("n", 0)), **sizes}

    def term(count: str, letters: str) -> int:
        # A matrix has an odd pitch, and may be taken as its transpose.
        lengths = [int(known[letter]) | (len(letters) > 1) for letter in letters]
        return int(count or 1) * aligned(math.prod(lengths) * item_bytes)

    moments = (re.findall(r"(\d*)([a-z]+)", moment) for moment in declared.split("|"))
    return max(sum(term(*each) for each in terms) for terms in moments)
