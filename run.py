"""Runs Spotter from a checkout; with no arguments, the demo."""

import sys

from spotter.cli.main import main

if __name__ == "__main__":
    sys.exit(main(None if sys.argv[1:] else ["demo"]))
