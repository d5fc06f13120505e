"""The modules of TileLang that we stand in for, and the names in each."""

import os
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import tilefold
from tilefold import autotuner, language, profiler
from tilefold._cache import get_folder
from tilefold.compat import _hints, _machine, _testing, _utilities


def _take(source: ModuleType, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names or source.__all__}


def _list_contents() -> dict[str, dict[str, Any]]:
    """A package comes before its submodules."""
    jit = _take(_utilities, "jit", "compile") | {"JITKernel": tilefold.Kernel}
    cache = _take(tilefold, "clear_cache", "disable_cache", "enable_cache", "is_cache_enabled")
    math = _take(_utilities, "cdiv", "next_power_of_2")
    pass_config = _take(_utilities, "PassConfigKey")
    supply_type = _take(profiler, "TensorSupplyType")
    tensor = supply_type | _take(_utilities, "get_tensor_supply", "torch_assert_close")
    layout = _take(language, "Fragment", "Layout")
    swizzles = "", "wgmma_", "full_bank_", "half_bank_", "quarter_bank_"
    makers = "make_linear_layout", *(f"make_{each}swizzled_layout" for each in swizzles)
    shared_layouts = dict.fromkeys(makers, _utilities.make_shared_layout)
    top = _take(tilefold, "autotune") | _take(profiler, "Profiler")
    top["set_log_level"] = _hints.ignore
    data_type = {"DataType": language.dtype}
    driver = _take(_machine, "get_device_name", "get_num_sms", "get_registers_per_block")
    driver |= _take(_machine, "get_shared_memory_per_block", "get_max_dynamic_shared_size_bytes")
    return {
        "tvm": data_type,
        "tilelang": top | data_type | jit | cache | math | pass_config | supply_type | layout,
        "tilelang.autotuner": _take(autotuner) | _take(_utilities, "AutoTuner"),
        "tilelang.cache": cache,
        "tilelang.carver": {},
        "tilelang.carver.arch": {},
        "tilelang.carver.arch.driver": driver,
        "tilelang.contrib": {},
        "tilelang.contrib.nvcc": _take(
            _machine, "get_target_compute_version", "parse_compute_version"
        ),
        "tilelang.engine": _take(tilefold, "KernelParam"),
        "tilelang.engine.param": _take(tilefold, "KernelParam"),
        "tilelang.env": {"TILELANG_CACHE_DIR": str(Path(os.fsdecode(get_folder()), "tilelang"))},
        "tilelang.jit": jit,
        "tilelang.language.fp8": _take(_machine, "determine_fp8_type", "determine_torch_fp8_type"),
        "tilelang.layout": layout | shared_layouts,
        "tilelang.math": math,
        "tilelang.profiler": _take(profiler, "Profiler", "do_bench") | tensor,
        "tilelang.profiler.bench": _take(profiler, "do_bench"),
        "tilelang.testing": _take(_testing) | _take(_utilities, "torch_assert_close"),
        "tilelang.tileop": {},
        "tilelang.tileop.base": _take(language, "GemmWarpPolicy"),
        "tilelang.transform": pass_config,
        "tilelang.utils": tensor,
        "tilelang.utils.device": _take(_machine, "get_current_device"),
        "tilelang.utils.target": _take(_machine, "determine_target"),
        "tilelang.utils.tensor": tensor,
    }


def _build_module(name: str, contents: dict[str, Any]) -> ModuleType:
    def refuse(attribute: str) -> NoReturn:
        raise AttributeError(f"Tilefold does not support {name}.{attribute}")

    module = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(module).update(contents, __all__=list(contents), __getattr__=refuse)
    return module


def build_modules() -> dict[str, ModuleType]:
    modules = {name: _build_module(name, contents) for name, contents in _list_contents().items()}
    modules["tilelang.language"], modules["tilelang.tvm"] = language, modules["tvm"]
    for name, module in modules.items():
        parent, _, child = name.rpartition(".")
        if parent:
            # As an attribute, `tilelang.jit` is the decorator and not its module.
            vars(modules[parent]).setdefault(child, module)
    return modules
