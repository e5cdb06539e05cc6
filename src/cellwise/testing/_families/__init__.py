"""The identities that define each operation. They share no code with the operations themselves.

Each takes the inputs and then the results, in extended precision. None depends on a choice of signs
or of a basis: those are the conventions. Where there is no residual, the error against a known
answer is divided by the condition number. Importing a module here enters its operations.
"""

import pkgutil
from importlib import import_module

for _module in pkgutil.iter_modules(__path__):
    import_module(f".{_module.name}", __name__)
