"""The plain algorithms, as a textbook gives them.

Each takes the array namespace `xp` and a batch of cells, which are finite and of a moderate scale.
The definitions, one package up, see to that.
"""
