"""The core's handler for XLA's FFI: its copy of the structs, and what happens if XLA refuses it."""

import re
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest

from cellwise._model._shapes import Form
from cellwise._runtime._extension import core
from cellwise.frameworks import _jax_calls
from tests.support.processes import run_python

CPP = Path(__file__).parents[2] / "cpp"

# Each of our structs, XLA's name for it, and XLA's name for each of its fields.
HEADER = {"header.struct_size": "struct_size", "header.extension": "extension_start"}
STRUCTS = [
    ("Version", "Api_Version", {"major_number": "major_version", "minor_number": "minor_version"}),
    ("ErrorArguments", "Error_Create_Args", {"message": "message", "code": "errc"}),
    ("DestroyArguments", "Error_Destroy_Args", {"error": "error"}),
    ("StreamArguments", "Stream_Get_Args", {"context": "ctx", "stream": "stream"}),
    ("DeviceArguments", "DeviceOrdinal_Get_Args", {"context": "ctx", "ordinal": "device_ordinal"}),
    ("Buffer", "Buffer", {"dtype": "dtype", "data": "data", "rank": "rank", "shape": "dims"}),
    ("Buffers", "Args", {"count": "size", "types": "types", "items": "args"}),
    ("Buffers", "Rets", {"count": "size", "types": "types", "items": "rets"}),
    (
        "Attributes",
        "Attrs",
        {"count": "size", "types": "types", "names": "names", "items": "attrs"},
    ),
    (
        "CallFrame",
        "CallFrame",
        {"api": "api", "context": "ctx", "stage": "stage"}
        | {"inputs": "args", "results": "rets", "attributes": "attrs"},
    ),
    (
        "Api",
        "Api",
        {
            "version": "api_version",
            "create_error": "XLA_FFI_Error_Create",
            "destroy_error": "XLA_FFI_Error_Destroy",
            "get_stream": "XLA_FFI_Stream_Get",
            "get_device": "XLA_FFI_DeviceOrdinal_Get",
        },
    ),
]
WITHOUT_HEADER = [
    ("Text", "ByteSpan", {"data": "ptr", "size": "len"}),
    ("Metadata", "Metadata", {"version": "api_version", "traits": "traits"}),
    (
        "MetadataExtension",
        "Metadata_Extension",
        {f"base.{name}": f"extension_base.{name}" for name in ["struct_size", "type", "next"]}
        | {"metadata": "metadata"},
    ),
]
CONSTANTS = {
    "kMajorVersion": "API_MAJOR",
    "kMetadataExtension": "Extension_Metadata",
    "kInternalError": "Error_Code_INTERNAL",
    "kTextAttribute": "AttrType_STRING",
}


def compare_with_jaxlib(ours):
    """Return what the compiler has against this text of our header."""
    facts = [f"{a} == int(XLA_FFI_{b})" for a, b in CONSTANTS.items()]
    for own, other, fields in [(a, b, HEADER | c) for a, b, c in STRUCTS] + WITHOUT_HEADER:
        other = f"XLA_FFI_{other}"
        for a, b in fields.items():
            facts.append(f"offsetof({own}, {a}) == offsetof({other}, {b})")
            facts.append(f"sizeof({own}{{}}.{a}) == sizeof({other}{{}}.{b})")
        # XLA refuses a struct of ours that is too short. Its own may be longer than our view.
        if own.endswith("Arguments") or own == "Version":
            facts.append(f"sizeof({own}) >= {other}_STRUCT_SIZE")
        facts.append(f"sizeof({own}) <= sizeof({other})")
    lines = [ours, '#include "xla/ffi/api/c_api.h"', "using namespace cellwise::xla;"]
    lines += [f'static_assert({fact}, "{fact}");' for fact in facts]
    # As C++, XLA's table of functions names each field after its type.
    command = ["g++", "-std=c++20", "-fsyntax-only", "-w", "-fpermissive", "-xc++", "-"]
    command += ["-isystem", jax.ffi.include_dir()]
    return subprocess.run(command, input="\n".join(lines), text=True, capture_output=True).stderr


def test_the_structs_are_those_of_jaxlibs_header():
    ours = (CPP / "bindings/xla_abi.hpp").read_text()
    assert compare_with_jaxlib(ours) == ""
    compared = {row[0] for row in STRUCTS + WITHOUT_HEADER} | {"Header", "Extension"}
    assert set(re.findall(r"struct (\w+) \{", ours)) == compared


@pytest.mark.parametrize(
    ("right", "wrong", "noticed"),
    [
        ("unused_3[12]", "unused_3[11]", "offsetof(Api, get_device)"),
        ("std::int64_t rank", "std::int32_t rank", "sizeof(Buffer{}.rank)"),
        ("kTextAttribute = 4", "kTextAttribute = 3", "kTextAttribute"),
    ],
)
def test_a_struct_that_differs_would_be_noticed(right, wrong, noticed):
    ours = (CPP / "bindings/xla_abi.hpp").read_text()
    assert f"failed: {noticed}" in compare_with_jaxlib(ours.replace(right, wrong))


def test_this_xla_takes_the_handler():
    assert _jax_calls.has_handler("cpu")


def test_asking_the_cpu_for_a_stream_is_an_error():
    """So the call reaches XLA's own function, which on a GPU has an answer."""
    assert _jax_calls.has_handler("cpu")
    core.add_xla_device_kernel("stream", lambda context, device, addresses: context.stream)
    call = jax.ffi.ffi_call("cellwise_kernel", jax.ShapeDtypeStruct((1,), "float32"))
    with pytest.raises(jax.errors.JaxRuntimeError, match="XLA has no CUDA stream"):
        np.asarray(call(np.ones(1, "float32"), kernel="stream"))


def test_a_64_bit_temporary_is_not_narrowed_without_x64():
    """On CUDA a chain of int32 products keeps int64 intermediates, in memory from XLA."""

    def call(x):
        return _jax_calls.call_on_device("scratch", print, [x], [Form((7,), "int64")])

    with jax.enable_x64(False):
        assert "tensor<7xi64>" in jax.jit(call).lower(np.ones(1, "int32")).as_text()


# A handler that announces version 99.0. The offsets lead to the version in a call's metadata.
FROM_ANOTHER_TIME = """
        @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)
        def handler(frame):
            extension = ctypes.c_size_t.from_address(frame + 8).value
            metadata = ctypes.c_size_t.from_address(extension + 24).value
            ctypes.c_int.from_address(metadata + 24).value = 99
        core.xla_handler = lambda: jax.ffi.pycapsule(handler)
"""
NEVER_REGISTERED = """
        jax.ffi.register_ffi_target = lambda *args, **kwargs: None
"""


@pytest.mark.parametrize(
    ("sabotage", "reason"),
    [(FROM_ANOTHER_TIME, "API version (99.0)"), (NEVER_REGISTERED, "No FFI handler registered")],
    ids=["at registration", "when compiling"],
)
def test_a_refused_handler_gives_the_same_results_and_one_warning(sabotage, reason):
    start = """
        import ctypes, warnings
        import jax, numpy as np, cellwise as cw
        from cellwise._runtime._extension import core
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
    """
    checks = """
        la, same = cw.linalg, np.testing.assert_array_equal
        x = np.random.default_rng(0).uniform(size=(1000, 3, 3)).astype("float32")
        x += 3 * np.eye(3, dtype="float32")
        mesh = jax.make_mesh((2,), ("i",), (AxisType.Auto,))
        by_hand = jax.shard_map(la.expm, mesh=mesh, in_specs=P("i"), out_specs=P("i"))
        job = jax.jit(lambda x: (la.inv(x), by_hand(x), la.matmul(x, x)))

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            got = job(jax.device_put(x, NamedSharding(mesh, P("i"))))
            for a, b in zip(got, (la.inv(x), la.expm(x), la.matmul(x, x)), strict=True):
                same(a, b)
            half = jax.numpy.asarray(x, "bfloat16")
            same(np.asarray(la.inv(half)), la.inv(np.asarray(half)), strict=True)
            slope = jax.jit(jax.vmap(jax.grad(lambda x: la.slogdet(x)[1])))(x)
            np.testing.assert_allclose(slope, la.inv(x).mT, atol=1e-6)
        print(len(caught), caught[0].category.__name__, caught[0].message)
    """
    flags = "--xla_force_host_platform_device_count=2"
    printed = run_python(start + sabotage + checks, XLA_FLAGS=flags)
    assert printed.startswith("1 RuntimeWarning")
    assert reason in printed
    assert "slower callback" in printed
