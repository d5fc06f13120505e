"""`compile`, and the kernels that it returns."""

import functools
import json
import operator
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tilefold import _native
from tilefold._adapter import Adapter
from tilefold._arrays import ALLOCATORS, DTYPE_NAMES, READERS, allocate_like
from tilefold._cache import get_cache
from tilefold._devices import choose_device
from tilefold._errors import CompileError
from tilefold._nvrtc import locate_nvrtc
from tilefold._parameter import KernelParam
from tilefold._torch import (
    call_in_graph,
    call_outside_graph,
    check_has_shape,
    is_dynamo_active,
    is_dynamo_tracing,
    is_traced,
    requires_gradient,
)
from tilefold.compat._hints import takes_hints
from tilefold.language import PrimFunc
from tilefold.language._diagnostics import quote_cells, respell
from tilefold.language._sizes import Sizes
from tilefold.profiler import Profiler, TensorSupplyType

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _Text(str):
    """A prompt or a notebook shows it as it would be printed."""

    def __repr__(self) -> str:
        return str(self)


class Recipe(NamedTuple):
    """What `compile` has made of its arguments. A kernel is pickled as this."""

    source: bytes
    file_name: bytes
    arch: str
    #: For host arrays and for GPU arrays.
    backends: tuple[str, str]
    out_idx: int | Sequence[int] | None
    prim_func: PrimFunc | None
    is_lazy: bool = False
    detach: bool = False
    prefer_gpu: bool = False


def _detach(args: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(x.detach() if requires_gradient(x) else x for x in args)


class Kernel(_native.Caller):
    """A compiled function, made by `tilefold.compile`. Several threads may call it at once.

    A call runs where the arrays are: on the simulator, or on the caller's current CUDA stream. It
    takes every argument that `out_idx` does not name. It returns those that it does name, newly
    allocated: one array, a list of several, or None.

    `explain`, `report`, `get_ptx`, `get_mlir` and `get_kernel_source` show the program as it is
    declared. Given a call's arguments, they show the variant that the call would run.
    """

    __module__ = "tilefold"

    #: Of a kernel that tuning chose: its configuration, and its and the reference's milliseconds.
    config: dict[str, Any] | None = None
    latency: float | None = None
    ref_latency: float | None = None

    _recipe: Recipe
    _adapter: Adapter | None = None

    def __init__(
        self,
        handle: "_native.Handle",
        out_idx: int | Sequence[int] | None,
        backends: tuple[str, str],
        prim_func: PrimFunc | None,
    ) -> None:
        self._handle = handle
        self._backends = backends
        self._name, parameters = _native.describe(handle)
        #: The program, if it was written in Python.
        self.prim_func = prim_func
        #: Every parameter of the function, outputs included.
        self.params = [
            KernelParam(name, DTYPE_NAMES[element_type], shape, is_array, is_written)
            for name, element_type, shape, is_array, is_written, _ in parameters
        ]
        results = [index for index, parameter in enumerate(parameters) if parameter[-1]]
        #: The positions in `params` of what a call allocates and returns.
        self.out_idx = self._resolve_outputs(results if out_idx is None else out_idx)
        super().__init__(handle, tuple(self.out_idx), ALLOCATORS)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if "torch._dynamo" in sys.modules and is_dynamo_tracing():
            return call_in_graph(self, *args, **kwargs)
        if self._adapter and not kwargs:
            return self._adapter.call(self._launch_or_trace, args)
        # This repeats the method below, to spare every call a frame.
        try:
            return self._launch(*args, **kwargs)
        except (TypeError, ValueError, RuntimeError) as refusal:
            if kwargs or not (retry := self._find_retry(refusal, args)):
                raise
        return retry(*args)

    def _launch_or_trace(self, *args: Any) -> Any:
        try:
            return self._launch(*args)
        except (TypeError, ValueError, RuntimeError) as refusal:
            if not (retry := self._find_retry(refusal, args)):
                raise
        return retry(*args)

    def _find_retry(self, refusal: Exception, args: tuple[Any, ...]) -> Callable[..., Any] | None:
        """Return what takes arguments that a launch has refused. Asking first slows every call."""
        if self._recipe.detach and any(map(requires_gradient, args)):
            return self._launch_detached
        is_for_graph = not isinstance(refusal, ValueError) and any(map(is_traced, args))
        return self._trace if is_for_graph else None

    def _launch_detached(self, *args: Any) -> Any:
        return self._launch_or_trace(*_detach(args))

    def _trace(self, *args: Any) -> Any:
        from tilefold.torch._kernels import call_traced

        return call_traced(self, args)

    _launch = _native.Caller.__call__

    def get_kernel_source(self, *args: Any) -> str:
        """Return CUDA C that compiles alone: the kernels and an `extern "C"` launcher."""
        return self._emit("cuda", args)

    def get_ptx(self, *args: Any) -> str:
        """Return the PTX of the `nvvm` back end."""
        return self._emit("ptx", args)

    def get_mlir(self, *args: Any) -> str:
        """Return the thread IR, which `tilefold.compile` also accepts."""
        return self._emit("mlir", args)

    def report(self, *args: Any) -> dict[str, Any]:
        """Return what each launch and each reduction takes: see docs/reference/report.md."""
        report: dict[str, Any] = json.loads(self._emit("report", args))
        return report

    def explain(self, *args: Any) -> str:
        """Return, in words, each launch and the stages of its reductions."""
        return _Text(self._emit("explain", args))

    def _emit(self, artifact: "_native.Artifact", args: tuple[Any, ...]) -> str:
        if args and self._recipe.detach:
            args = _detach(args)
        if self._adapter and (lean := self._adapter.find_lean_call(args)):
            return lean[0]._emit(artifact, lean[1])
        if self._adapter:
            args = tuple(self._adapter.recast(args)[0])
        if args:
            return self._emit_variant(artifact, args)
        return _native.emit(self._handle, artifact)

    def plot_layout(
        self,
        name: str,
        path: str | os.PathLike[str] | None = None,
        *,
        start: int | Sequence[int] | None = None,
    ) -> "Figure":
        """Draw which thread and register holds each element of a fragment.

        Args:
            name: The fragment's, as `report()` lists it.
            path: A file to write, in the format that its suffix names, such as .png or .svg.
            start: Of a large fragment, the first of the elements to label: an index for each
                dimension.

        Returns:
            A Matplotlib figure, which a notebook shows inline.
        """
        # Matplotlib takes longer to import than a kernel does to compile.
        from tilefold._plot import draw_layout

        fragments: dict[str, Any] = {}
        for kernel in self.report()["kernels"]:
            for fragment in kernel["fragments"]:
                prefix = f"{kernel['name']}." if fragment["name"] in fragments else ""
                fragments[prefix + fragment["name"]] = kernel, fragment
        if name not in fragments:
            known = ", ".join(fragments) or "none"
            raise ValueError(f"{self._name} has no fragment named {name!r}; it has {known}")
        kernel, fragment = fragments[name]
        figure = draw_layout(
            kernel, fragment, start if isinstance(start, Sequence | None) else [start]
        )
        if path is not None:
            figure.savefig(path)
        return figure

    def show_source(self, which: str = "kernel") -> None:
        """Print the CUDA C, whatever `which` is: one text holds the kernels and the launcher."""
        print(self.get_kernel_source())

    print_source_code = show_source

    def export_sources(
        self,
        kernel_path: str | os.PathLike[str] | None = None,
        host_path: str | os.PathLike[str] | None = None,
    ) -> None:
        """Write the CUDA C to each path given. One file holds both the kernels and the launcher."""
        if not (kernel_path or host_path):
            raise ValueError("export_sources needs a path")
        source = self.get_kernel_source()
        for path in map(Path, filter(None, (kernel_path, host_path))):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source, encoding="utf-8")

    def get_profiler(
        self, tensor_supply_type: TensorSupplyType = TensorSupplyType.Auto
    ) -> Profiler:
        """Return an object that checks and times this kernel, on inputs of that type."""
        return Profiler(self, tensor_supply_type)

    def __repr__(self) -> str:
        inputs = [param.name for i, param in enumerate(self.params) if i not in self.out_idx]
        return f"<tilefold.Kernel {self._name}({', '.join(inputs)})>"

    def __reduce__(self) -> tuple[Any, ...]:
        tuning = {name: getattr(self, name) for name in ("config", "latency", "ref_latency")}
        return build, (self._recipe._replace(out_idx=self.out_idx),), tuning

    def __deepcopy__(self, memo: dict[int, Any]) -> "Kernel":
        """Like a function, it is its own copy."""
        return self

    def _resolve_outputs(self, out_idx: int | Sequence[int] | None) -> list[int]:
        if out_idx is None:
            return []
        count = len(self.params)
        outputs: list[int] = []
        for given in out_idx if isinstance(out_idx, Sequence) else [out_idx]:
            if not hasattr(given, "__index__"):
                raise TypeError(f"out_idx must be an integer or a list of them, got {out_idx!r}")
            if not -count <= given < count:
                raise ValueError(f"out_idx names argument {given}, but {self._name} has {count}")
            index = operator.index(given) % count
            name = self.params[index].name
            if not self.params[index].is_array:
                raise ValueError(f"out_idx names '{name}', which is a scalar")
            if index in outputs:
                raise ValueError(f"out_idx names '{name}' twice")
            outputs.append(index)
        return outputs


class _SizingKernel(Kernel):
    """Allocates what the binding cannot: outputs of extents such as `n + 1`, or like no input."""

    def __init__(self, kernel: Kernel, sizes: Sizes, finds_device: bool) -> None:
        super().__init__(kernel._handle, None, kernel._backends, kernel.prim_func)
        self.out_idx, self._sizes, self._finds_device = kernel.out_idx, sizes, finds_device
        self._in_idx = [i for i in range(len(self.params)) if i not in self.out_idx]

    def _add_outputs(self, args: Sequence[Any]) -> list[Any]:
        if len(args) != len(self._in_idx):
            raise TypeError(f"{self!r} takes {len(self._in_idx)} argument(s), got {len(args)}")
        inputs = dict(zip(self._in_idx, args, strict=True))
        model = next((each for i, each in inputs.items() if self.params[i].is_array), None)
        if self._finds_device:
            device = choose_device(*self._backends)
            model = device.convert(device.draw_uniform((0,)), "float32")
        try:
            outputs = {
                i: allocate_like(model, self._sizes.get_shape(i, inputs), self.params[i].dtype)
                for i in self.out_idx
            }
        except RuntimeError:
            for each in args:
                check_has_shape(each)
            raise
        return [each for _, each in sorted((inputs | outputs).items())]

    def _launch(self, *args: Any) -> Any:
        arguments = self._add_outputs(args)
        super()._launch(*arguments)
        outputs = [arguments[i] for i in self.out_idx]
        return outputs if len(outputs) > 1 else outputs[0]

    def get_workspace_bytes(self, *args: Any) -> int:
        return super().get_workspace_bytes(*self._add_outputs(args))

    def get_preset_bytes(self, *args: Any) -> int:
        return super().get_preset_bytes(*self._add_outputs(args))

    def _emit_variant(self, artifact: "_native.Artifact", args: tuple[Any, ...]) -> str:
        return super()._emit_variant(artifact, tuple(self._add_outputs(args)))


class _LazyKernel(Kernel):
    """A formula's. No tracer reaches it, so a call goes straight to the binding."""

    __call__ = _native.Caller.__call__


def _read_program(program: PrimFunc | str | os.PathLike[str]) -> tuple[bytes, bytes]:
    """Return the text, and what diagnostics should call it."""
    if isinstance(program, PrimFunc):
        return program.to_mlir().encode(), b"<traced>"
    if isinstance(program, str):
        return program.encode(), b"<string>"
    if isinstance(program, os.PathLike):
        return Path(program).read_bytes(), os.fsencode(program)
    advice = "; its own compile(...) gives its kernel" if hasattr(program, "get_tir") else ""
    raise TypeError(
        f"program must be a T.prim_func, MLIR text or a Path, got {type(program).__name__}{advice}"
    )


def _read_target(target: str | None) -> str | None:
    """Return the architecture that one of TileLang's targets names, if it names one."""
    match = re.fullmatch(r"auto|cuda(?: +--?arch=(\w+))?", "auto" if target is None else target)
    if not match:
        raise ValueError(f"target must be 'auto', 'cuda' or 'cuda -arch=sm_XX', got {target!r}")
    return match[1]


def _choose_backends(backend: str | None) -> tuple[str, str]:
    """Return the back ends for host arrays and for GPU arrays."""
    if backend is not None:
        if backend not in ("sim", "nvvm", "cuda"):
            raise ValueError(f"backend must be 'sim', 'nvvm' or 'cuda', got {backend!r}")
        return backend, backend
    for_gpu = _native.get_backend_variable() or "nvvm"
    if for_gpu not in ("nvvm", "cuda"):
        raise ValueError(f"TILEFOLD_BACKEND must be 'nvvm' or 'cuda', got {for_gpu!r}")
    return "sim", for_gpu


def build(recipe: Recipe) -> Kernel:
    if is_dynamo_active():
        kernel: Kernel = call_outside_graph(build, recipe)
        return kernel
    source, file_name, arch, backends, out_idx, prim_func, is_lazy, *_ = recipe
    if backends[1] == "cuda":
        locate_nvrtc()
    try:
        handle = _native.compile(source, file_name, arch, *backends, READERS, get_cache(), is_lazy)
        kernel = (_LazyKernel if is_lazy else Kernel)(handle, out_idx, backends, prim_func)
        if kernel.out_idx:
            _native.declare_outputs(handle, tuple(kernel.out_idx))
    except CompileError as refusal:
        message = respell(str(refusal)) if prim_func else str(refusal)
        raise CompileError(quote_cells(message)) from None
    takes_no_array = sum(each.is_array for each in kernel.params) == len(kernel.out_idx) > 0
    finds_device = takes_no_array and recipe.prefer_gpu
    if prim_func and (finds_device or prim_func._sizes.are_computed(kernel.out_idx)):
        kernel = _SizingKernel(kernel, prim_func._sizes, finds_device)
    kernel._recipe = recipe
    if prim_func and (prim_func._lean or prim_func._recast):
        kernel._adapter = Adapter(kernel, prim_func, functools.partial(_build_like, recipe))
    return kernel


def _build_like(recipe: Recipe, program: PrimFunc, out_idx: list[int]) -> Kernel:
    text = program.to_mlir().encode()
    return build(recipe._replace(source=text, out_idx=out_idx, prim_func=program))


def compile_lazily(text: str, out_idx: Sequence[int]) -> Kernel:
    """For a program whose declared form no call runs. It must declare `tile.readonly`."""
    recipe = Recipe(text.encode(), b"<string>", "", _choose_backends(None), out_idx, None, True)
    return build(recipe)


@takes_hints("compile")
def compile(
    program: PrimFunc | str | os.PathLike[str],
    out_idx: int | Sequence[int] | None = None,
    *,
    backend: str | None = None,
    arch: str | None = None,
    target: str | None = None,
    detach: bool = False,
    prefer_gpu: bool = False,
) -> Kernel:
    """Compile a tile program, or a function of linalg ops.

    Args:
        program: A `T.prim_func`, MLIR text, or the path of a file that holds it.
        out_idx: The arguments that each call allocates and returns. Negative indices count from
            the end. By default, those that stand for the results of a function on tensors.
        backend: "sim", "nvvm" or "cuda". By default, host arrays run on "sim" and GPU arrays on
            the one that TILEFOLD_BACKEND names, else on "nvvm".
        arch: The target, such as "sm_90". By default the GPU in use, else sm_90.
        target: TileLang's name for the target: "auto", "cuda" or "cuda -arch=sm_90".
        detach: Take a tensor that requires a gradient as its `detach()`, and do not refuse it.
        prefer_gpu: Run a `T.prim_func` that takes no array on the current GPU, if there is one.

    Raises:
        CompileError: The program or the architecture is refused.
    """
    source, file_name = _read_program(program)
    if isinstance(program, PrimFunc) and program.out_idx is not None:
        if out_idx is not None:
            raise ValueError(f"{program.name} makes its outputs with T.empty, so takes no out_idx")
        out_idx = program.out_idx
    arch_of_target = _read_target(target)
    arch = arch_of_target if arch is None else arch
    backends = _choose_backends(backend)
    if not isinstance(arch, str | None):
        raise TypeError(f"arch must be a name such as 'sm_90', got {arch!r}")
    prim_func = program if isinstance(program, PrimFunc) else None
    recipe = Recipe(source, file_name, arch or "", backends, out_idx, prim_func)
    return build(recipe._replace(detach=detach, prefer_gpu=prefer_gpu))
