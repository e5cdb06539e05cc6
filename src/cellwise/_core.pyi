from collections.abc import Sequence
from typing import Any

compiler: str
max_threads: int
isas: dict[str, int]

def thread_count() -> int: ...
def set_thread_count(count: int, /) -> None: ...
def worker_count() -> int: ...
def current_isa() -> str: ...
def set_current_isa(isa: int, /) -> None: ...
def vector_bytes() -> int: ...

class Blocked:
    def __init__(self, plan: Any, epilogue: Any, /) -> None: ...
    def run(self, arrays: list[Any], constants: bytes, /) -> None: ...

class Chain:
    def __init__(self, plan: Any, epilogue: Any, /) -> None: ...
    def run(self, arrays: list[Any], constants: bytes, /) -> None: ...

class Launch:
    def __init__(
        self,
        kernel: str,
        computing_type: str,
        sizes: Sequence[int],
        options: Sequence[float],
        operands: Sequence[tuple[str, bool, Sequence[int], bool]],
        inputs: int,
        column_size: int,
        nanoseconds: float,
    ) -> None: ...
    def run(self, arrays: list[Any], report: bool, /) -> Any: ...

class Snippet:
    def __init__(
        self,
        library: str,
        isa: str,
        computing_type: str,
        operands: Sequence[tuple[str, str, str, Sequence[int]]],
        numbered: bool,
        serial: bool,
    ) -> None: ...
    def run(self, arrays: list[Any], batch: tuple[int, ...], /) -> int: ...
