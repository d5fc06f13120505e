"""Checks generated programs against NumPy: python -m generator --count 20000 --workers 16"""

import sys

from .check import check_seed
from .command import main
from .coverage import GOALS
from .generate import generate

if __name__ == "__main__":
    sys.exit(main("generator", __doc__, generate, check_seed, GOALS))
