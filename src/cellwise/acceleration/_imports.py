"""Learning that a module has been imported, without importing it."""

import sys
from collections.abc import Callable, Collection
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class ImportWatcher:
    """An entry of ``sys.meta_path`` that calls `notify` once one of some modules has run."""

    def __init__(self, names: Collection[str], notify: Callable[[str], None]) -> None:
        self._names, self._notify = names, notify

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._names:
            return None
        finders = (x for x in sys.meta_path if x is not self and hasattr(x, "find_spec"))
        spec: Any = next(filter(None, (x.find_spec(name, path, target) for x in finders)), None)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, lambda: self._notify(name))
        return spec  # type: ignore[no-any-return]


class _Loader:
    """Stands for a module's loader until the module runs, which therefore never sees it."""

    def __init__(self, loader: Any, notify: Callable[[], None]) -> None:
        self._loader, self._notify = loader, notify

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None:
            module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._notify()
