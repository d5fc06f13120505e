"""Checks generated formulas against float64: python -m fusions --count 20000 --workers 16"""

import sys

from generator.command import main

from .check import check_seed
from .coverage import GOALS
from .generate import generate

if __name__ == "__main__":
    sys.exit(main("fusions", __doc__, generate, check_seed, GOALS))
