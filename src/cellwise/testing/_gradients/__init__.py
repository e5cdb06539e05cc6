"""``gradients=True``: reverse and forward mode against differences of the plain function."""
