"""Dtypes by name, so that the rules in `_promotion` serve every library."""

import math

# The bytes of each dtype, and its type as generated code spells it for both devices.
_TABLE = {
    "bool": (1, "bool"),
    "int8": (1, "signed char"),
    "int16": (2, "short"),
    "int32": (4, "int"),
    "int64": (8, "long long"),
    "uint8": (1, "unsigned char"),
    "uint16": (2, "unsigned short"),
    "uint32": (4, "unsigned"),
    "uint64": (8, "unsigned long long"),
    "float16": (2, "cw::Float16"),
    "bfloat16": (2, "cw::BFloat16"),
    "float32": (4, "float"),
    "float64": (8, "double"),
    "complex64": (8, "cw::Complex<float>"),
    "complex128": (16, "cw::Complex<double>"),
}
ITEM_BYTES = {name: size for name, (size, _) in _TABLE.items()}
C_TYPES = {name: spelling for name, (_, spelling) in _TABLE.items()}
HALF = ("float16", "bfloat16")
COMPLEX = ("complex64", "complex128")
FLOATING = (*HALF, "float32", "float64", *COMPLEX)
_EPSILONS = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23, "float64": 2.0**-52}


def check_supported(name: str, dtype: str) -> None:
    """An adapter gives "sparse tensor" or the like as the dtype of what is not a dense array."""
    if dtype.endswith(" tensor"):
        raise TypeError(f"{name} is a {dtype}; pass a dense one")
    if dtype not in ITEM_BYTES:
        usable = f"{', '.join(FLOATING)}, an integer dtype or bool"
        raise TypeError(f"{name} has the unsupported dtype {dtype}; use {usable}")


def real_of(dtype: str) -> str:
    return {"complex64": "float32", "complex128": "float64"}.get(dtype, dtype)


def complex_of(dtype: str) -> str:
    return "complex128" if real_of(dtype) == "float64" else "complex64"


def computing_type(dtype: str) -> str:
    return "float32" if dtype in HALF else dtype


def blank(dtype: str) -> complex:
    """What a failed cell holds: NaN, or zero in a dtype that has none."""
    if dtype in COMPLEX:
        return complex(math.nan, math.nan)
    return math.nan if dtype in FLOATING else 0


def epsilon(dtype: str) -> float:
    """The spacing of its numbers above 1, or 0 if it is not floating."""
    return _EPSILONS.get(real_of(dtype), 0.0)
