"""Every function of `cellwise.linalg` in plain Array API code, to be read and to check others by.

``cw.reference.inv(x)`` takes the arguments of ``cw.linalg.inv(x)`` and raises its errors, but calls
neither the compiled core nor the array library's ``linalg``. Each docstring gives the formula, the
algorithm and the reason why it is stable. ``inspect.getsource``, or ``??`` in IPython, shows the
*definition*: a few lines that guard the input, scale it, run a textbook algorithm and scale back.

No code here writes to an array or needs to read a value, so it runs on any conforming library,
traced or not. A step keeps the shapes of its arrays, so that JAX need not compile each step anew.

Examples
--------
>>> cw.reference.inv([[4.0, 7.0], [2.0, 6.0]])
array([[ 0.6, -0.7],
       [-0.2,  0.4]])
"""

import typing as _typing

if _typing.TYPE_CHECKING:
    from ..linalg import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """Make a public name on first use: `linalg` is built on this package's modules."""
        if name == "__all__" or not name.startswith("_"):
            from .. import linalg
            from ..linalg._reference_face import by_reference

            if name in ("__all__", "LinAlgError"):
                return getattr(linalg, name)
            if name in linalg.__all__:
                return globals().setdefault(name, by_reference(getattr(linalg, name)))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        """The public names, without the modules that define them."""
        return __getattr__("__all__")
