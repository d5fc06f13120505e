"""Whatever else a program imports from TileLang or TVM. It fails only when it is used."""

import importlib.abc
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn


class _Missing(ModuleType):
    """A module, or anything in one. To name it in an annotation, or to patch it, is no use."""

    def __getattr__(self, attribute: str) -> "_Missing":
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return _Missing(f"{self.__name__}.{attribute}")

    def __bool__(self) -> bool:
        """A patch may ask whether its private mark is set. Any other flag has no answer."""
        if self.__spec__ is None and not self.__name__.rpartition(".")[2].startswith("_"):
            self._refuse()
        return self.__spec__ is not None

    def __or__(self, other: object) -> "_Missing":
        return self

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"Tilefold does not support {self.__name__}")

    __ror__ = __or__
    __call__ = __getitem__ = __iter__ = __mro_entries__ = __instancecheck__ = _refuse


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
