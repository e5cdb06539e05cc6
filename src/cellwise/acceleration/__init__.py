"""Sending the batched calls of NumPy, torch and SciPy to the kernels, from unchanged code."""
