"""`python -m lrframe`."""

import sys

from lrframe.cli import main

if __name__ == "__main__":
    sys.exit(main())
