"""What the process offers: the compiled core, its threads, a C++ compiler and the disk cache."""
