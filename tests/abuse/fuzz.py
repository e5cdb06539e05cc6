"""``python -m tests.abuse.fuzz einsum|signature [libFuzzer options]``. It needs atheris."""

import inspect
import sys

from cellwise._model import _signature
from cellwise.contraction import _axes, _paths, _problem, _steps, _subscripts
from tests.abuse.parsers import TARGETS

if __name__ == "__main__":
    import atheris

    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    # One by one, since atheris's import hook has no effect on an editable install.
    for module in _axes, _paths, _problem, _steps, _subscripts, _signature:
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__:
                atheris.instrument_func(function)
    atheris.Setup([sys.argv[0], *sys.argv[2:]], TARGETS[sys.argv[1]])
    atheris.Fuzz()
