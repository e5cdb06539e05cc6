"""`check_function`: a kernel against the user's plain function, on generated or given cells."""
