"""All that cellwise uses of JAX that is private, experimental or different between releases.

Importing this module never fails. What the installed JAX lacks is replaced by a `Missing`, so that
only the calls that need it are refused.
"""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, cast

import jax

from .._model._typing import Array
from ._versions import unsupported

_ANYTHING = "calls on its arrays"
_TRANSFORMS = "jit, vmap, gradients and sharded arrays"


@dataclass(frozen=True)
class Missing:
    """Stands for something that this JAX lacks. Calling it raises an error that says so."""

    name: str
    use: str

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise unsupported("jax", jax.__version__, self.use, self.name)


def _find(*names: str, use: str = _TRANSFORMS) -> Any:
    """The first of these that exists. The newest name goes first, since an old one may warn."""
    for name in names:
        try:
            return pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            continue
    return Missing(names[0].replace(":", "."), use)


def _present(*found: Any) -> bool:
    return not any(isinstance(x, Missing) for x in found)


def _require(*found: Any) -> None:
    for x in found:
        if isinstance(x, Missing):
            x()


# Tracing, and defining a primitive

_Tracer = _find("jax.core:Tracer", "jax._src.core:Tracer", use=_ANYTHING)
_committed = _find("jax:Array.committed", use=_ANYTHING)
_Primitive = _find("jax.extend.core:Primitive")
_Zero = _find("jax.interpreters.ad:Zero")
_apply_primitive = _find(
    "jax.interpreters.xla:apply_primitive", "jax._src.dispatch:apply_primitive"
)
_batchers = _find("jax.interpreters.batching:primitive_batchers")
_jvps = _find("jax.interpreters.ad:primitive_jvps")
_transposes = _find("jax.interpreters.ad:primitive_transposes")
_register_lowering = _find("jax.interpreters.mlir:register_lowering")
_lower_fun = _find("jax.interpreters.mlir:lower_fun")
_typeof = _find("jax:typeof")
_shard_map = _find("jax:shard_map")
_pvary = _find("jax.lax:pcast", "jax.lax:pvary")
evaluating_at_once = _find("jax:ensure_compile_time_eval", use="cw.fuse")
is_undefined_primal = _find("jax.interpreters.ad:is_undefined_primal")

_FOR_PRIMITIVES = (
    *(_Primitive, _Zero, _apply_primitive, _batchers, _jvps, _transposes, _register_lowering),
    *(_lower_fun, _typeof, _shard_map, _pvary, is_undefined_primal),
)
# Without primitives, arrays that have values still reach the kernels, as NumPy's do.
HAS_PRIMITIVES = _present(*_FOR_PRIMITIVES)


def require_arrays() -> None:
    """Raise if this JAX lacks what even a call outside of all transforms needs."""
    _require(_Tracer, _committed)


def require_primitives() -> None:
    _require(*_FOR_PRIMITIVES)


def is_traced(x: Array) -> bool:
    return isinstance(x, _Tracer)


class Target(NamedTuple):
    """What a primitive is lowered for."""

    shares: int
    """How many devices the compiler may partition it over."""
    devices: Sequence[Any]
    """The devices that will run it, or none if JAX does not tell."""
    exporting: bool
    """Whether ``jax.export`` asks."""


def define_primitive(
    name: str,
    *,
    abstract: Callable[..., Any],
    batch: Callable[..., Any],
    jvp: Callable[..., Any],
    transpose: Callable[..., Any],
    lowerings: dict[str | None, Callable[..., Any]],
) -> Any:
    """A primitive with several results. Each lowering is for a platform, or with None for all
    others. It takes the inputs' types, a `Target` and the parameters, and returns a function in
    array code.
    """
    if not HAS_PRIMITIVES:
        return None
    primitive = _Primitive(name)
    primitive.multiple_results = True
    primitive.def_impl(lambda *arrays, **params: _apply_primitive(primitive, *arrays, **params))
    primitive.def_abstract_eval(abstract)
    _batchers[primitive], _jvps[primitive], _transposes[primitive] = batch, jvp, transpose
    for platform, lowering in lowerings.items():
        _register_lowering(primitive, _lowering_rule(lowering), platform=platform)
    if CAN_PARTITION:
        _needing_devices.add(primitive)
    return primitive


def _lowering_rule(lowering: Callable[..., Any]) -> Callable[..., Any]:
    def rule(context: Any, *values: Any, **params: Any) -> Any:
        # Inside a shard_map there is a mesh, and neither a count nor an assignment.
        axes = context.module_context.axis_context
        devices = getattr(axes, "device_assignment", None) or ()
        if isinstance(mesh := getattr(axes, "mesh", None), jax.sharding.Mesh):
            devices = [*mesh.devices.flat]
        parameters = getattr(context.module_context, "lowering_parameters", None)
        exporting = getattr(parameters, "for_export", False)
        target = Target(getattr(axes, "num_devices", 1), devices, exporting)
        run = lowering(context.avals_in, target, **params)
        return _lower_fun(run, multiple_results=True)(context, *values)

    return rule


def is_zero(tangent: Any) -> bool:
    return isinstance(tangent, _Zero)


def zero_tangent(x: Array) -> Any:
    return _Zero(_typeof(x).to_tangent_aval())


def type_of_undefined(primal: Any) -> Any:
    """None if the primal is defined."""
    return primal.aval if is_undefined_primal(primal) else None


def result_type(like: Any, shape: Sequence[int], dtype: Any) -> Any:
    """An unsharded type, with the mesh of `like` and the axes that it varies over."""
    whole = like.sharding.update(spec=jax.sharding.PartitionSpec(*[None] * len(shape)))
    return like.update(shape=shape, dtype=dtype, weak_type=False, sharding=whole)


# Explicit and manual mesh axes

reshard = _find(
    "jax:reshard",
    "jax.sharding:reshard",
    "jax.experimental.shard:reshard",
    use="arrays that are sharded over explicit axes",
)


def explicit_sharding(x: Array) -> Any:
    """The sharding in the type of `x`, or None if it is split over no explicit axis."""
    sharding = _typeof(x).sharding if _present(_typeof) else None
    return sharding if sharding is not None and any(sharding.spec) else None


def map_explicit_axes(run: Callable[..., Any], mesh: Any, inputs: Any, outputs: Any) -> Any:
    axes = set(mesh.explicit_axes)
    return _shard_map(
        run, mesh=mesh, in_specs=inputs, out_specs=outputs, axis_names=axes, check_vma=False
    )


def varying_axes(x: Array) -> frozenset[str]:
    """The axes of a ``shard_map`` along which the shards of `x` may differ."""
    kind = _typeof(x)
    if hasattr(kind, "manual_axis_type"):
        return frozenset(kind.manual_axis_type.varying)
    if hasattr(kind, "vma"):
        return frozenset(kind.vma)
    if jax.sharding.get_abstract_mesh().manual_axes:
        Missing("the manual_axis_type of an array's type", "calls inside shard_map")()
    return frozenset()


def vary(x: Array, axes: tuple[str, ...]) -> Array:
    return _pvary(x, axes, **({"to": "varying"} if hasattr(jax.lax, "pcast") else {}))


# Automatic mesh axes. Without these the compiler gathers the shards, which is slower but right.

_custom_partitioning = _find("jax.experimental.custom_partitioning:custom_partitioning")
_ArrayMapping = _find("jax.experimental.custom_partitioning:ArrayMapping")
_AbstractMesh = _find("jax.sharding:AbstractMesh")
_use_mesh = _find("jax.sharding:use_abstract_mesh", "jax._src.mesh:use_abstract_mesh")
_ShardingRule = _find("jax.experimental.custom_partitioning:SdyShardingRule")
# custom_partitioning needs the devices, and JAX has no public way to ask for them.
_needing_devices = _find("jax._src.dispatch:prim_requires_devices_during_lowering")

CAN_PARTITION = _present(
    _custom_partitioning, _ArrayMapping, _ShardingRule, _AbstractMesh, _use_mesh, _needing_devices
)


def without_mesh() -> Any:
    """A context in which array code is traced as if no mesh had been set."""
    return _use_mesh(_AbstractMesh((), ()))


def partitioned(
    run: Callable[..., Any],
    partition: Callable[..., Any],
    inputs: Sequence[Sequence[str]],
    outputs: Sequence[Sequence[str]],
) -> Callable[..., Any]:
    """`run` under ``custom_partitioning``. Axes of the same name are sharded alike."""
    # It refuses a function that holds constant arrays, unless a jit encloses them.
    function: Any = _custom_partitioning(lambda *arrays: list(jax.jit(run)(*arrays)))
    function.def_partition(
        partition,
        infer_sharding_from_operands=lambda *arguments: partition(*arguments)[2],
        sharding_rule=_ShardingRule(
            *(tuple(_ArrayMapping(*axes) for axes in side) for side in (inputs, outputs))
        ),
    )
    return cast("Callable[..., Any]", function)


# Leaving XLA's own code

register_ffi_target = _find("jax:ffi.register_ffi_target", use="its FFI handler")
ffi_call = _find("jax:ffi.ffi_call", use="its FFI handler")
buffer_callback = _find(
    "jax.experimental.buffer_callback:buffer_callback", use="kernels without its FFI handler"
)
