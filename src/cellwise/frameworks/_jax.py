"""JAX."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._model._dtypes import ITEM_BYTES, real_of
from .._model._memory import empty
from .._model._primitive import Primitive
from .._model._promotion import Defaults
from .._model._typing import Array, Arrays, Shape
from . import _jax_internals as internals
from . import _jax_loop
from ._adapter import Adapter, ArrayCall, Buffer, Key
from ._spec import Spec

_ALIGNMENT = 64  # XLA adopts host memory without a copy only if it is aligned like this.

# None, or else calls go straight to a backend: _DIRECT, or the platform that is being compiled for.
_mode: ContextVar[str | None] = ContextVar("cellwise.jax", default=None)
_DIRECT = "direct"
# The CUDA devices that are being compiled for, if JAX has told them.
_targets: ContextVar[tuple[int, ...]] = ContextVar("cellwise.jax_targets", default=())


@contextmanager
def lowering_for(platform: str) -> Iterator[None]:
    token = _mode.set(platform)
    try:
        yield
    finally:
        _mode.reset(token)


@contextmanager
def targeting(devices: Iterable[Any]) -> Iterator[None]:
    token = _targets.set(ordinals_of(devices))
    try:
        yield
    finally:
        _targets.reset(token)


def _solve_triangular(a: Array, b: Array, *, upper: bool) -> Array:
    return jax.scipy.linalg.solve_triangular(a, b, lower=not upper)


def device_type(device: Any) -> str:
    # JAX calls CUDA and ROCm alike "gpu".
    is_cuda = device.platform == "gpu" and "cuda" in device.client.platform_version
    return "cuda" if is_cuda else str(device.platform)


def ordinals_of(devices: Iterable[Any]) -> tuple[int, ...]:
    """A device's `id` counts over all hosts, and another host's device has no ordinal here."""
    gpus = (x for x in devices if device_type(x) == "cuda")
    ordinals = {x.local_hardware_id for x in gpus if x.process_index == x.client.process_index()}
    return tuple(sorted(ordinals - {None}))


def _default_device() -> Any:
    """Where JAX computes if no input is committed to a device, wherever those inputs lie."""
    chosen = jax.config.jax_default_device
    if chosen is None or isinstance(chosen, str):
        return jax.local_devices(backend=chosen)[0]
    return chosen


def _specify_tracer(x: Array, mode: str | None) -> Spec:
    """A tracer has no device until JAX compiles the program, and calls the primitive's lowering."""
    spec = Spec(x.shape, x.dtype.name, None, str(mode), "the array is being traced", traced=True)
    if mode == "cuda":
        return spec._replace(obstacle=None, ordinals=_targets.get())
    if mode not in (None, _DIRECT):
        return spec
    kinds = device_type(_default_device()), device_type(jax.local_devices()[0]), "cpu"
    likeliest, *others = dict.fromkeys(kinds)
    return spec._replace(device_type=likeliest, elsewhere=tuple(others), intercepted=True)


class JaxAdapter(Adapter):
    raises = has_views = powers_as_roots = False
    takes_any_labels = compiles_loops = True
    has_weak_types = transposes_tangents = has_jax_functions = True
    autodiff = "jax"

    def is_array(self, x: Any) -> bool:
        internals.require_arrays()
        return isinstance(x, jax.Array)

    def specify(self, x: Array) -> Spec:
        mode = _mode.get()
        if internals.is_traced(x):
            return _specify_tracer(x, mode)
        devices = x.devices()
        sharded = len(devices) > 1
        places = devices if x.committed or sharded else [_default_device()]
        kind, ordinals = device_type(next(iter(places))), ordinals_of(places)
        if mode not in (None, _DIRECT) and not x.committed:  # A constant of the program.
            kind, ordinals = str(mode), _targets.get()
        return Spec(
            x.shape,
            x.dtype.name,
            frozenset(devices) if x.committed else None,
            kind,
            "the array is sharded" if sharded else None,
            intercepted=sharded and mode is None,
            compiled=mode is None and internals.HAS_PRIMITIVES,
            ordinals=ordinals,
        )

    def key(self, x: Array) -> Key:
        mode = _mode.get()
        if mode == "cuda" or internals.is_traced(x):
            return super().key(x)
        wide, default = jax.config.jax_enable_x64, jax.config.jax_default_device
        return x.shape, x.dtype, x.sharding, x.committed, mode, wide, default

    def added_at(self, total: Array, places: Array, values: Array) -> Array:
        return total.at[places].add(values)

    def apply(self, primitive: Primitive, arrays: Arrays) -> Arrays:
        from ._jax_primitive import apply

        return apply(primitive, arrays)

    def loop_over_pieces(
        self, compute: ArrayCall, arrays: Arrays, ranks: Sequence[int], batch: Shape, piece: Shape
    ) -> Arrays:
        return _jax_loop.loop_over_pieces(compute, arrays, ranks, batch, piece)

    def is_weak(self, x: Array) -> bool:
        return bool(x.weak_type)

    def untraced(self) -> Any:
        return internals.evaluating_at_once()

    def gathered(self, x: Array, axes: Sequence[int]) -> Array:
        sharding = internals.explicit_sharding(x)
        if sharding is None or not any(sharding.spec[axis] for axis in axes):
            return x
        spec = list(sharding.spec)
        for axis in axes:
            spec[axis] = None
        if not internals.is_traced(x):
            sharding = x.sharding  # The type's mesh has no devices.
        return internals.reshard(x, sharding.update(spec=jax.sharding.PartitionSpec(*spec)))

    def directly(self) -> AbstractContextManager[Any]:
        return lowering_for(_DIRECT)

    def check_reportable(self, function: str, result: Array) -> None:
        if internals.is_traced(result):
            raise ValueError(
                f'{function}: on_error="raise" needs values, and under jit even the result for a '
                'constant has none yet; use on_error="nan" and test the result'
            )

    def default_dtypes(self, like: Array) -> Defaults:
        bits = 64 if jax.config.jax_enable_x64 else 32
        return Defaults(f"float{bits}", f"int{bits}")

    def why_lacking(self, dtype: str, device: Any) -> str | None:
        narrowed = ITEM_BYTES[real_of(dtype)] == 8 and not jax.config.jax_enable_x64
        return "JAX cannot hold here: it needs jax_enable_x64" if narrowed else None

    def constant(self, value: Any, dtype: str, like: Array) -> Array:
        return jnp.asarray(value, dtype)  # Uncommitted, so it follows any device or sharding.

    scalar = constant

    def detached(self, x: Array) -> Array:
        devices = sorted(x.devices(), key=lambda device: device.id)
        return x if len(devices) == 1 else jax.device_put(x, devices[0])

    def read(self, x: Array) -> Buffer:
        return np.asarray(x)

    def allocate(self, shape: Shape, dtype: str, like: Array) -> tuple[Any, Buffer]:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        raw = empty((size + _ALIGNMENT,), "uint8")
        memory = raw[-raw.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(shape)
        return memory, memory

    def from_numpy(self, x: Any, like: Array) -> Array:
        return jax.device_put(x, like.device if like.committed else None)

    def why_read_only(self, out: Array) -> str | None:
        return "JAX arrays are immutable"

    def full_precision(self) -> Any:
        return jax.default_matmul_precision("highest")

    def routine(self, name: str) -> Callable[..., Any] | None:
        if name == "pivoted_lu":
            return lambda a: jax.lax.linalg.lu(a)[:2]
        return _solve_triangular if name == "solve_triangular" else super().routine(name)


ADAPTER = JaxAdapter(jnp, "JAX")
