"""``python -m cellwise.testing MODULE``: how the functions of a ``linalg`` module fare."""

import sys

from ._survey import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
