"""One JAX primitive for every call: its shapes, batching, derivatives and lowering."""

import functools
import hashlib
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import dispatch
from jax.extend import core as jax_core
from jax.interpreters import ad, batching, mlir, xla

from .._extension import core, load_error
from .._primitive import Primitive
from .._problem import Form
from .._typing import Array
from ..reference._cells import conj
from . import _jax_sharding
from ._jax import lowering_for

_STEP = jax_core.Primitive("cellwise")
_STEP.multiple_results = True
_TARGET = "cellwise_kernel"


def _forms(arrays: Sequence[Array]) -> list[Form]:
    return [Form(tuple(x.shape), x.dtype.name) for x in arrays]


def _bind(step: Primitive, *arrays: Array) -> list[Array]:
    results: list[Array] = _STEP.bind(*_jax_sharding.varying_alike(arrays), step=step)
    return results


def _apply(step: Primitive, *arrays: Array) -> list[Array]:
    run = functools.partial(_bind, step)
    return _jax_sharding.over_explicit_axes(step, run, arrays, _forms(arrays))


_compiled_apply = jax.jit(_apply, static_argnums=0)


def apply(step: Primitive, arrays: Sequence[Array]) -> Sequence[Array]:
    traced = any(isinstance(x, jax.core.Tracer) for x in arrays)
    results: Sequence[Array] = (_apply if traced else _compiled_apply)(step, *arrays)
    return results


def _abstract(*inputs: Any, step: Primitive) -> list[Any]:
    # The first input passes on its mesh, and the axes that it varies over in a shard_map.
    like = inputs[0]
    return [
        like.update(
            shape=shape,
            dtype=np.dtype(dtype),
            weak_type=False,
            sharding=like.sharding.update(spec=jax.sharding.PartitionSpec(*[None] * len(shape))),
        )
        for shape, dtype in step.forms(_forms(inputs))
    ]


def _batch(
    arrays: Sequence[Array], axes: Sequence[int | None], *, step: Primitive
) -> tuple[Sequence[Array], list[int]]:
    if step.independent:
        results = _apply(step, *step.with_mapped_axis_first(jnp, arrays, axes))
    else:
        mapped = {
            i: jnp.moveaxis(arrays[i], axis, 0) for i, axis in enumerate(axes) if axis is not None
        }
        results = jax.lax.map(
            lambda row: _bind(step, *(row.get(i, x) for i, x in enumerate(arrays))), mapped
        )
    return results, [0] * len(results)


def _known(values: Sequence[Any]) -> list[Array | None]:
    """JAX hands a rule its constants as NumPy arrays, and marks zeros and unknowns."""
    return [
        None if isinstance(x, ad.Zero) or ad.is_undefined_primal(x) else jnp.asarray(x)
        for x in values
    ]


def _jvp(
    arrays: Sequence[Array], tangents: Sequence[Any], *, step: Primitive
) -> tuple[list[Array], list[Any]]:
    from ..derivatives._modes import jvp

    results = _bind(step.for_gradient(), *arrays)
    changes = jvp(step, jnp, _known(arrays), results, _known(tangents))
    return results, [
        ad.Zero(jax.typeof(result).to_tangent_aval()) if change is None else change
        for result, change in zip(results, changes, strict=True)
    ]


def _conjugated(values: Sequence[Array | None]) -> list[Array | None]:
    """JAX's complex gradients are the conjugates of torch's, in which adjoints are written."""
    return [None if x is None else conj(jnp, x) for x in values]


def _transpose(cotangents: Sequence[Any], *arrays: Any, step: Primitive) -> list[Array | None]:
    from ..derivatives._modes import vjp

    wanted = [*map(ad.is_undefined_primal, arrays)]
    likes = [x.aval if unknown else x for x, unknown in zip(arrays, wanted, strict=True)]
    adjoints = _conjugated(_known(cotangents))
    return _conjugated(
        vjp(step, jnp, _known(arrays), [None] * len(adjoints), adjoints, wanted, likes)
    )


@functools.cache
def _register_handler() -> None:
    jax.ffi.register_ffi_target(_TARGET, core.xla_handler(), platform="cpu")


def _on_platform(step: Primitive, platform: str, *arrays: Array) -> Sequence[Array]:
    if step.composite:
        return step.evaluate(arrays)
    inputs = _forms(arrays)
    kernel = step.host_kernel(inputs) if platform == "cpu" and load_error is None else None
    if kernel is None:
        with lowering_for(platform):
            return step.evaluate(arrays)

    outputs = step.forms(inputs)
    cells = [(s[len(s) - len(c) :], t) for (s, t), c in zip(inputs, step.cells.inputs, strict=True)]
    name = f"{step.name}:{hashlib.sha256(repr((step, cells)).encode()).hexdigest()[:32]}"
    core.add_xla_kernel(name, kernel, [np.dtype(form.dtype) for form in (*inputs, *outputs)])
    _register_handler()
    call = jax.ffi.ffi_call(_TARGET, [jax.ShapeDtypeStruct(*form) for form in outputs])
    results: Sequence[Array] = call(*arrays, kernel=name)
    return results


def _lower(platform: str, context: Any, *values: Any, step: Primitive) -> Any:
    run = functools.partial(_on_platform, step, platform)
    devices = getattr(context.module_context.axis_context, "num_devices", 1)
    if devices > 1 and not step.composite:
        run = _jax_sharding.over_automatic_axes(step, run, _forms(context.avals_in))
    return mlir.lower_fun(run, multiple_results=True)(context, *values)


# custom_partitioning needs the devices, and JAX has no public way to ask for them.
dispatch.prim_requires_devices_during_lowering.add(_STEP)
_STEP.def_impl(functools.partial(xla.apply_primitive, _STEP))
_STEP.def_abstract_eval(_abstract)
batching.primitive_batchers[_STEP] = _batch
ad.primitive_jvps[_STEP] = _jvp
ad.primitive_transposes[_STEP] = _transpose
mlir.register_lowering(_STEP, functools.partial(_lower, "other"))
for _platform in ("cpu", "cuda"):
    mlir.register_lowering(_STEP, functools.partial(_lower, _platform), platform=_platform)
