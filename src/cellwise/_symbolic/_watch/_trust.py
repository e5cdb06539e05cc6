"""The libraries whose code is taken to be pure, and the parts of them that are not."""

import enum
import functools
import os
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from ._names import words
from ._record import hidden

_PURE = words(
    """numpy scipy torch jax jaxlib ml_dtypes cupy cupyx array_api_compat array_api_strict
    array_api_extra cellwise builtins math cmath operator _operator itertools functools _functools
    typing _typing typing_extensions types abc _abc enum dataclasses copy copyreg reprlib numbers
    fractions statistics collections _collections contextlib contextvars _contextvars weakref
    _weakref _weakrefset heapq _heapq bisect _bisect array struct _struct re string textwrap
    argparse warnings _warnings _py_warnings logging pprint __future__"""
)
_STATEFUL_MODULES = tuple(
    f"{name}."
    for name in words(
        """numpy.random numpy.ctypeslib numpy.lib.npyio numpy.lib._npyio_impl numpy.lib.format
        numpy.lib._format_impl numpy.lib._datasource scipy.io scipy.datasets scipy.stats.qmc
        scipy.stats._qmc torch.random torch.nn.init torch.cuda torch.backends torch.distributed
        torch.distributions torch.hub torch.serialization torch.utils.data torch.quasirandom
        jax._src.config cupy.random cupy.cuda"""
    )
)

# They count as attributes of anything, since ``xp`` is known only once the function runs.
STATEFUL_NAMES = words(
    """random rand randn randint randperm rand_like randn_like randint_like default_rng rvs seed
    initial_seed manual_seed get_rng_state default_generator Generator normal bernoulli poisson
    multinomial binomial sample rsample samples normal_ uniform_ random_ bernoulli_ cauchy_
    exponential_ geometric_ log_normal_ trunc_normal_ kaiming_uniform_ kaiming_normal_
    xavier_uniform_ xavier_normal_ orthogonal_ reset_parameters dropout dropout_ dropout1d dropout2d
    dropout3d alpha_dropout feature_alpha_dropout rrelu rrelu_ gumbel_softmax fractional_max_pool2d
    fractional_max_pool3d svd_lowrank pca_lowrank lobpcg differential_evolution dual_annealing
    basinhopping bootstrap permutation_test monte_carlo_test kmeans kmeans2 qmc
    load loadtxt genfromtxt fromfile fromregex from_file memmap open_memmap load_npz loadmat mmread
    datasets ctypeslib DataSource ArgumentParser parse_args parse_known_args datetime64
    config backends geterr geterrcall get_printoptions get_default_dtype get_default_device
    is_grad_enabled is_inference_mode_enabled is_autocast_enabled get_autocast_dtype
    get_float32_matmul_precision are_deterministic_algorithms_enabled get_num_threads
    default_dtypes default_device get_array_api_strict_flags current_device Ref copy_context"""
)
_STATEFUL_BUILTINS = words("input eval exec globals __import__ breakpoint")
ESCAPES = words("__globals__ __builtins__ __subclasses__ f_globals f_locals f_back gi_frame")
"""Attributes that lead to places where the walk does not go."""

HARMLESS_IN_SYS = words("float_info maxsize version_info platform byteorder stdout stderr")
COPIERS = words("copy dataclasses")
"""Modules whose functions read every attribute of an object, and make another."""
TREE_WALKERS = words("jax.tree jax.tree_util jax.flatten_util torch.utils.pytree")
"""Modules whose functions do so for registered classes. The names lack what marks them private."""

module_members: Callable[[Any], dict[str, Any]] = vars(ModuleType)["__dict__"].__get__


class Origin(enum.Enum):
    USER = enum.auto()
    """The walk goes through its code. So it does for a library that is not listed."""
    LIBRARY = enum.auto()
    STATEFUL = enum.auto()


def origin_of(module: Any) -> Origin:
    return _origin_of(module) if type(module) is str else Origin.USER


@functools.lru_cache(maxsize=1024)
def _origin_of(module: str) -> Origin:
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names and _is_shadowed(package):
        return Origin.USER
    if package in _PURE:
        return Origin.STATEFUL if f"{module}.".startswith(_STATEFUL_MODULES) else Origin.LIBRARY
    return Origin.STATEFUL if package in sys.stdlib_module_names else Origin.USER


def _is_shadowed(name: str) -> bool:
    """Whether a file of the user's, such as ``statistics.py``, stands for a standard module."""
    path = _members(name).get("__file__") or ""
    return path.endswith(".py") and not path.startswith(os.path.dirname(enum.__file__))


def _members(module: Any) -> dict[str, Any]:
    home = sys.modules.get(module) if type(module) is str else None
    return module_members(home) if issubclass(type(home), ModuleType) else {}


def origin_of_code(function: FunctionType) -> Origin:
    """Its globals tell whose code it is, whereas `functools.wraps` overwrites ``__module__``."""
    module = function.__globals__.get("__name__")
    origin = origin_of(module)
    # A doctest, for one, runs under the name of a library's module.
    if origin is Origin.LIBRARY and _members(module) is not function.__globals__:
        return Origin.USER
    return origin


def check_pure(module: Any, name: str) -> None:
    """Raise unless this function or class, which the walk will not enter, is a pure one."""
    stateful = _STATEFUL_BUILTINS if module == "builtins" else STATEFUL_NAMES
    if origin_of(module) is not Origin.LIBRARY or name in stateful:
        raise hidden(f"{module}.{name}" if module else name)


def is_published(x: Any, module: Any, name: str) -> bool:
    """Whether it is a member of that module, and not something that it has made for a user."""
    return _members(module).get(name) is x
