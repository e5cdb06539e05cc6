"""Each operation on ordinary large cells in the host's memory, in about the time of LAPACK alone.

The guards in ``routines/`` serve any array, traced or on a GPU, and so pass over every cell many
times. An *attempt* has no guards. It calls the library's routine, proves from a few numbers that no
guard would have mattered, and applies the conventions in place. For a cell of which it cannot prove
that, it raises `Unusual`, and the guarded routine takes that cell. So no attempt fails a cell.

An attempt takes a `Lapack` and NumPy arrays, and returns a tuple of new arrays.
"""

__all__: list[str] = []
