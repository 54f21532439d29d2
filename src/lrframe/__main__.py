"""`python -m lrframe`."""

import sys

from lrframe.cli import program

if __name__ == "__main__":
    sys.exit(program())
