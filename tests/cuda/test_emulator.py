"""The emulator runs correct kernels correctly, and each kind of planted fault is caught."""

import subprocess
import sys

import numpy as np
import pytest

from tests.cuda.emulator import host


def kernel(body):
    source = f"""__global__ void kernel(float* x) {{
        const int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
        {body}
    }}"""
    return host.HostKernel(source, "kernel")


def run(body, threads=64, **options):
    x = np.arange(2 * threads, dtype=np.float32)
    kernel(body)(2, threads, x, **options)
    return x


INDEX = np.arange(128)
REVERSE = "__shared__ float s[64]; s[t] = x[i]; __syncthreads(); x[i] = s[63 - t];"
NEIGHBOUR = "__shared__ float s[64]; s[t] = x[i]; __syncwarp(); x[i] = s[t ^ 1];"
TWICE = REVERSE + "\n__syncthreads(/* again */);\ns[t] = 0;"
DYNAMIC = "extern __shared__ float s[]; s[t] = x[i]; __syncthreads(); x[i] = s[63 - t];"


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (REVERSE, INDEX ^ 63),
        (DYNAMIC, INDEX ^ 63),
        (NEIGHBOUR, INDEX ^ 1),
        ("x[i] = __shfl_sync(~0u, x[i], 11, 8);", INDEX // 8 * 8 + 3),
        ("x[i] = __shfl_xor_sync(~0u, double(x[i]), 5);", INDEX ^ 5),
        ("x[i] = __shfl_down_sync(~0u, x[i], 3, 4);", INDEX + 3 * (INDEX % 4 == 0)),
        ("x[i] = __shfl_up_sync(~0u, x[i], 1);", INDEX - (INDEX % 32 > 0)),
        ("if (t % 32 < 2) x[i] = __shfl_xor_sync(3, x[i], 1);", INDEX ^ (INDEX % 32 < 2)),
        ("x[i] = __ballot_sync(~0u, i == 34 || i == 36);", 20 * (INDEX // 32 == 1)),
        ("x[i] = __syncthreads_count(i < 70);", np.where(INDEX < 64, 64, 6)),
        ("atomicAdd(x, 1);", np.where(INDEX == 0, 128, INDEX)),
    ],
)
def test_correct_kernels(body, expected, backwards):
    np.testing.assert_array_equal(run(body, shared_bytes=256, backwards=backwards), expected)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("if (t < 9) __syncthreads();", "never reach"),
        ("if (t < 9) __syncthreads();\nelse __syncthreads();", "different barriers"),
        ("if (t % 2) __shfl_sync(~0u, t, 1);", "never reach"),
        ("if (t % 32 < 2) __shfl_sync(3, t, 5);", "takes no part"),
        ("if (t % 2) __shfl_sync(~0u, t, 1); else __shfl_sync(~0u, t, 2);", "different shuffles"),
        ("if (t % 2) __syncwarp(); else __syncwarp();", "different shuffles or barriers"),
        ("if (i == 70) __trap();", "trapped"),
        ("__syncwarp(1);", "its own mask"),
    ],
)
def test_divergence_is_a_fault(body, message):
    with pytest.raises(host.KernelFault, match=message):
        run(body)
    np.testing.assert_array_equal(run(REVERSE), INDEX ^ 63)  # The next launch is unharmed.


@pytest.mark.parametrize(("blocks", "threads"), [(0, 1), (2**31, 1), (1, 0), (1, 1025)])
def test_impossible_geometry_is_a_fault(blocks, threads):
    with pytest.raises(host.KernelFault, match="invalid"):
        kernel(REVERSE)(blocks, threads, np.zeros(1))


@pytest.mark.parametrize("declaration", ["__shared__ float s[64];", "extern __shared__ float s[];"])
def test_each_block_starts_with_nan_in_shared_memory(declaration):
    assert np.isnan(run(declaration + "x[i] = s[t]; s[t] = 0;", shared_bytes=256)).all()


def test_a_race_between_blocks_shows_when_their_order_is_reversed():
    body = "if (t == 0) x[0] = blockIdx.x;"
    assert run(body)[0] != run(body, backwards=True)[0]


def run_sanitized(sanitizer, *bodies):
    script = """
import sys, numpy
from tests.cuda.emulator.host import HostKernel
for body in sys.argv[1:]:
    source = "void f(float* x) { const int t = threadIdx.x, i = blockIdx.x * 64 + t;" + body + "}"
    HostKernel(source, "f")(2, 64, numpy.ones(1024, "f4"), shared_bytes=256)
"""
    environment = host.sanitizer_environment(sanitizer)
    command = [sys.executable, "-c", script, *bodies]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("sanitizer", host.SANITIZERS)
def test_sanitizers_accept_correct_kernels(sanitizer):
    result = run_sanitized(sanitizer, TWICE, NEIGHBOUR, DYNAMIC, "atomicAdd(x, 1);")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("sanitizer", "body", "report"),
    [
        ("thread", REVERSE.replace("__syncthreads();", ""), "data race"),
        ("thread", TWICE.replace("__syncthreads(/* again */);", ""), "data race"),
        ("thread", NEIGHBOUR.replace("__syncwarp()", "__shfl_sync(~0u, t, 0)"), "data race"),
        ("thread", REVERSE.replace("__syncthreads", "__syncwarp"), "data race"),
        ("thread", "x[0] += 1;", "data race"),
        ("address", "x[i * 8 + 8] = 0;", "heap-buffer-overflow"),
        ("address", DYNAMIC.replace("63 - t", "64 - t"), "heap-buffer-overflow"),
        ("address", REVERSE.replace("63 - t", "64 - t"), "out of bounds"),
        ("address", "x[0] = i * 0x2000000;", "signed integer overflow"),
        ("address", "x[0] = *(double*)(x + 1);", "misaligned"),
    ],
)
def test_sanitizers_catch_planted_faults(sanitizer, body, report):
    result = run_sanitized(sanitizer, body)
    assert result.returncode != 0
    assert report in result.stderr
