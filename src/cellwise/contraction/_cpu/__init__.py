"""Contraction in the compiled core: choosing the way to run each step."""
