"""``%load_ext cellwise`` and ``%unload_ext cellwise``."""

from contextlib import ExitStack

from ._accelerate import accelerate

_loaded = ExitStack()


def load() -> None:
    reports: list[object] = []
    _loaded.callback(lambda: print(*reports))  # Entered first, so it runs once the block has ended.
    reports.append(_loaded.enter_context(accelerate()))


def unload() -> None:
    _loaded.close()
