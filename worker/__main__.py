"""`python -m worker` is `nbstream worker`, with the same options."""

import sys

from nbstream.cli import main

if __name__ == "__main__":
    main(["worker", *sys.argv[1:]], prog_name="nbstream")
