"""One JAX primitive for every call: its shapes, batching, derivatives and lowering."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._model._modes import vjp
from .._model._primitive import Primitive
from .._model._typing import Array, Arrays
from .._runtime._extension import load_error
from ..reference._cells import conj
from . import _jax_calls, _jax_cuda, _jax_sharding
from . import _jax_internals as internals
from ._jax import lowering_for, targeting
from ._jax_calls import forms_of, kernel_name
from ._jax_pieces import jvp


def _bind(node: Primitive, *arrays: Array) -> list[Array]:
    results: list[Array] = _PRIMITIVE.bind(*_jax_sharding.varying_alike(arrays), node=node)
    return results


def _apply(node: Primitive, *arrays: Array) -> list[Array]:
    run = functools.partial(_bind, node)
    return _jax_sharding.over_explicit_axes(node, run, arrays, forms_of(arrays))


_compiled_apply = jax.jit(_apply, static_argnums=0)


def apply(node: Primitive, arrays: Arrays) -> Arrays:
    if not internals.HAS_PRIMITIVES:
        internals.require_primitives()
    traced = any(map(internals.is_traced, arrays))
    results: Arrays = (_apply if traced else _compiled_apply)(node, *arrays)
    return results


def _abstract(*inputs: Any, node: Primitive) -> list[Any]:
    # The first input passes on its mesh, and the axes that it varies over in a shard_map.
    forms = node.forms(forms_of(inputs))
    return [internals.result_type(inputs[0], shape, np.dtype(dtype)) for shape, dtype in forms]


def _batch(
    arrays: Arrays, axes: Sequence[int | None], *, node: Primitive
) -> tuple[Arrays, list[int]]:
    if node.independent:
        results = _apply(node, *node.with_mapped_axis_first(jnp, arrays, axes))
    else:
        mapped = {i: jnp.moveaxis(arrays[i], at, 0) for i, at in enumerate(axes) if at is not None}
        results = jax.lax.map(
            lambda row: _bind(node, *(row.get(i, x) for i, x in enumerate(arrays))), mapped
        )
    return results, [0] * len(results)


def _known(values: Sequence[Any]) -> list[Array]:
    """JAX hands a rule its constants as NumPy arrays, and marks zeros and unknowns."""
    return [
        None if internals.is_zero(x) or internals.is_undefined_primal(x) else jnp.asarray(x)
        for x in values
    ]


def _jvp(
    arrays: Arrays, tangents: Sequence[Any], *, node: Primitive
) -> tuple[list[Array], list[Any]]:
    results = _bind(node.for_gradient(), *arrays)
    changes = jvp(node, _known(arrays), results, _known(tangents))
    pairs = zip(results, changes, strict=True)
    return results, [internals.zero_tangent(x) if change is None else change for x, change in pairs]


def _conjugated(values: Arrays) -> list[Array]:
    """JAX's complex gradients are the conjugates of torch's, in which adjoints are written."""
    return [None if x is None else conj(jnp, x) for x in values]


def _transpose(cotangents: Sequence[Any], *arrays: Any, node: Primitive) -> list[Array]:
    unknown = [internals.type_of_undefined(x) for x in arrays]
    seeds = _conjugated(_known(cotangents))
    return _conjugated(vjp(node, jnp, _known(arrays), [None] * len(seeds), seeds, unknown))


def _on_platform(node: Primitive, platform: str, *arrays: Array) -> Arrays:
    if node.composite:
        return node.evaluate(arrays)
    inputs = forms_of(arrays)
    kernel = node.host_kernel(inputs) if platform == "cpu" and load_error is None else None
    name = kernel_name(node.name, node, inputs)
    if kernel is None:
        with lowering_for(platform), _jax_cuda.named_after(name):
            return node.evaluate(arrays)
    return _jax_calls.call_on_host(name, kernel, arrays, node.forms(inputs))


def _lower(
    platform: str, inputs: Sequence[Any], target: internals.Target, *, node: Primitive
) -> Callable[..., Arrays]:
    if target.exporting and platform == "cpu":
        node = node.for_export(forms_of(inputs))

    def run(*arrays: Array) -> Arrays:
        with targeting(target.devices):
            return _on_platform(node, platform, *arrays)

    if target.shares == 1 or node.composite or not internals.CAN_PARTITION:
        return run
    if platform != "other" and not _jax_calls.has_handler(platform):
        return run  # A callback must not be partitioned.
    return _jax_sharding.over_automatic_axes(node, run, forms_of(inputs))


_PRIMITIVE = internals.define_primitive(
    "cellwise",
    abstract=_abstract,
    batch=_batch,
    jvp=_jvp,
    transpose=_transpose,
    lowerings={x: functools.partial(_lower, x or "other") for x in (None, "cpu", "cuda")},
)
