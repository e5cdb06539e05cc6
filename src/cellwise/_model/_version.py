"""The version of the package. ``pyproject.toml`` repeats it."""

VERSION = "0.1.0"
