"""Checks generated kernels against plain Python: python -m differential --count 20000"""

import sys

from generator.command import main

from .check import check_seed
from .coverage import GOALS
from .generate import generate

if __name__ == "__main__":
    sys.exit(main("differential", __doc__, generate, check_seed, GOALS))
