"""Runs a Python function on stand-ins for arrays, and so turns it into a `Graph`."""
