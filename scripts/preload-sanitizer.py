"""The `sitecustomize` of sanitized-pytest.sh: starts each Python again with the runtime preloaded.

Other programs must not inherit the preload: nvcc, for one, crashes under it.
"""

import os
import sys

preload = os.environ["TILEFOLD_PRELOAD"]
if os.environ.pop("LD_PRELOAD", None) != preload:
    os.environ["LD_PRELOAD"] = preload
    os.execv(sys.executable, sys.orig_argv)
