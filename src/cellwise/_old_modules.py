"""Modules that have moved, under the names that stored pickles know them by."""

import sys

from ._engine import _explain
from ._model import _errors, _settings
from ._runtime import _threads

sys.modules.update(
    {
        "cellwise._errors": _errors,
        "cellwise._explain": _explain,
        "cellwise._settings": _settings,
        "cellwise._threads": _threads,
    }
)
