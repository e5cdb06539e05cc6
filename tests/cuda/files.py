"""The test files of this folder, by what they need."""

from pathlib import Path

HERE = Path(__file__).parent


def _named(*patterns):
    return [path for pattern in patterns for path in sorted(HERE.glob(f"test_{pattern}.py"))]


# These test NVRTC, the emulator and the GPU run's machinery, so a GPU has nothing to add.
TOOLS = _named(
    "nvrtc", "emulator", "planted_faults", "resources", "rehearsal", "timing", "vector_code"
)
# These load torch and JAX, which the sanitizers cannot bear.
LIBRARIES = _named("libraries", "warm_calls", "jax*", "availability", "vendor_pieces")
# These need only CuPy.
KERNELS = [path for path in _named("*") if path not in TOOLS + LIBRARIES]
