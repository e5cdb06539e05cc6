"""Each operation in terms of the array library's own routines, with cellwise's failure handling."""

__all__: list[str] = []
