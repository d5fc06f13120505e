import os
import shutil
from pathlib import Path

import lit.formats

config.name = "Tilefold"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs", "python", "unit"]
config.test_source_root = str(Path(config.tilefold_source_dir, "test"))
config.test_exec_root = str(Path(config.tilefold_binary_dir, "test"))
config.substitutions.append(("%examples", str(Path(config.tilefold_source_dir, "examples"))))
config.substitutions.append(
    ("%front_ends", str(Path(config.test_source_root, "python/compiler/front_ends")))
)
config.substitutions.append(("%mock_cuda", str(Path(config.test_exec_root, "unit/Runtime/mock"))))
plugin = Path(config.tilefold_binary_dir, "lib/TilefoldPlugin.so")
config.substitutions.append(
    ("%load_plugin", f"--load-dialect-plugin={plugin} --load-pass-plugin={plugin}")
)
config.environment["PATH"] = os.pathsep.join(
    [str(Path(config.tilefold_binary_dir, "bin")), config.llvm_tools_dir, os.environ["PATH"]]
)
if shutil.which("nvcc"):
    config.available_features.add("nvcc")
if os.environ.get("TILEFOLD_SANITIZERS"):
    config.available_features.add("sanitizers")
