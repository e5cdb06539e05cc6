"""Derivatives as transformations of a graph. Each gives a graph, so they nest to any order.

`_modes` walks a graph forwards or backwards. The linear map of a node comes from `_elementwise` or
`_structural`, and that of an operation from its rule in `cellwise.derivatives`. `_executable` makes
the last changes before a graph runs.
"""
