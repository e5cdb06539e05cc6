"""A lowered program on the CPU: cut into stages, assembled for the core, and compiled."""
