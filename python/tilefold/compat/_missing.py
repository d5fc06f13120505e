"""Whatever else a program imports from TileLang or TVM. It fails only when it is used."""

import importlib.abc
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn


class _Missing(ModuleType):
    """`from a import b` imports `a.b` if `a` lacks it, so this also stands for a function."""

    def __getattr__(self, attribute: str) -> NoReturn:
        raise AttributeError(f"Tilefold does not support {self.__name__}.{attribute}")

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"Tilefold does not support {self.__name__}")

    __call__ = __getitem__ = __iter__ = __mro_entries__ = _refuse


class MissingFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Is asked only for the modules that we lack, since the others are in `sys.modules`."""

    def __init__(self, packages: set[str]) -> None:
        self._packages = packages

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        is_ours = fullname.partition(".")[0] in self._packages
        return ModuleSpec(fullname, self, is_package=True) if is_ours else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Missing(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass
