"""What a call is, as plain data: shapes, dtypes, signatures, primitives, errors and settings."""
