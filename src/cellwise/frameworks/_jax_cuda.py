"""JAX on CUDA. Only XLA knows when a buffer is ready, so kernels are launched from inside it."""

import itertools
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import jax

from .._model._shapes import Form
from .._model._typing import Array, Arrays
from ._cuda import Bound, Device, Enqueue, Queue
from ._jax_calls import call_on_device, forms_of, kernel_name

_names: ContextVar[Iterator[str] | None] = ContextVar("cellwise.jax_cuda", default=None)


@contextmanager
def named_after(name: str) -> Iterator[None]:
    """Number the kernels that are called in this context, for names that every process shares."""
    token = _names.set(f"{name}:{number}" for number in itertools.count())
    try:
        yield
    finally:
        _names.reset(token)


class JaxDevice(Device):
    def queue(self, context: Any, device: int) -> Queue:
        return Queue(device, context.stream)

    def bind(self, enqueue: Enqueue, outputs: Sequence[Form], given: Arrays) -> Bound:
        def call(name: str, arrays: Arrays) -> list[Array]:
            forms = (*forms_of(arrays), *outputs)

            def kernel(context: Any, device: int, addresses: Sequence[int]) -> None:
                enqueue(*self.queue(context, device), addresses)

            return call_on_device(kernel_name(name, forms), kernel, arrays, outputs)

        # Nothing describes an eager call's kernel, so it gets a name that no other process has.
        unique = uuid.uuid4().hex
        compiled = jax.jit(lambda *arrays: call(unique, arrays))

        def run(arrays: Arrays, outs: Arrays) -> list[Array]:
            names = _names.get()
            return list(compiled(*arrays)) if names is None else call(next(names), arrays)

        return run


DEVICE = JaxDevice()
