"""The specification: every operation in pure Python, on the Array API's main namespace.

Nothing here calls ``xp.linalg``, writes to an array or needs to read a value, so it runs on any
conforming library, traced or not; a loop only ends sooner where it can read one (`_iteration`).
Steps are written with masks over whole cells: arrays keep their shapes, which spares a tracing
library from compiling each step anew.
"""

__all__: list[str] = []
