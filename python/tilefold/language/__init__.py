"""The language in which kernels are written: `import tilefold.language as T`."""

import typing as _typing

from tilefold.compat import _hints
from tilefold.language import _arithmetic, _diagnostics, _dtypes, _math, _printing, _scalars
from tilefold.language._accumulators import (
    alloc_reducer,
    finalize_reducer,
    reducer_init,
    reducer_update,
)
from tilefold.language._allocation import (
    alloc_fragment,
    alloc_global,
    alloc_local,
    alloc_shared,
    alloc_var,
)
from tilefold.language._arithmetic import (
    Cast,
    align_up,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    ceildiv,
    floordiv,
    floormod,
    reinterpret,
    shift_left,
    shift_right,
    truncdiv,
    truncmod,
)
from tilefold.language._assertions import device_assert
from tilefold.language._atomics import (
    atomic_add,
    atomic_addx2,
    atomic_addx4,
    atomic_load,
    atomic_max,
    atomic_min,
    atomic_or,
    atomic_store,
)
from tilefold.language._buffers import annotate_safe_value
from tilefold.language._choices import if_then_else
from tilefold.language._copies import clear, copy, fill, transpose
from tilefold.language._declarations import StridedTensor, Tensor, const, dynamic, empty
from tilefold.language._dtypes import (
    bfloat16,
    float4_e2m1fn,
    float8_e4m3fn,
    float8_e4m3fnuz,
    float8_e5m2,
    float8_e5m2fnuz,
    float8_e8m0fnu,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from tilefold.language._gemm import GemmWarpPolicy, gemm
from tilefold.language._ieee import (
    ieee_add,
    ieee_fdiv,
    ieee_fmaf,
    ieee_frcp,
    ieee_fsqrt,
    ieee_mul,
    ieee_sub,
)
from tilefold.language._if_blocks import Else, If, Then
from tilefold.language._intrinsics import call_extern
from tilefold.language._jumps import thread_return
from tilefold.language._kinds import (
    cummax,
    cummin,
    cumprod,
    cumsum,
    logcumsumexp,
    reduce_absmax,
    reduce_abssum,
    reduce_all,
    reduce_any,
    reduce_argmax,
    reduce_argmin,
    reduce_bitand,
    reduce_bitor,
    reduce_bitxor,
    reduce_l2,
    reduce_logsum,
    reduce_logsumexp,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_moments,
    reduce_prod,
    reduce_sum,
    reduce_sumsquare,
    reduce_welford,
)
from tilefold.language._launch import (
    ClusterKernel,
    Kernel,
    annotate_min_blocks_per_sm,
    get_block_binding,
    get_block_bindings,
    get_block_extent,
    get_block_extents,
    get_lane_idx,
    get_thread_binding,
    get_thread_bindings,
    get_thread_extent,
    get_thread_extents,
    get_warp_idx,
    thread_binding,
)
from tilefold.language._layouts import Fragment, Layout, annotate_layout
from tilefold.language._local_reductions import all_of, any_of
from tilefold.language._loops import (
    Persistent,
    Pipelined,
    grid,
    index_to_coordinates,
    loop_break,
    serial,
    unroll,
    vectorized,
)
from tilefold.language._math import (
    acos,
    asin,
    atan,
    atan2,
    ceil,
    clamp,
    clz,
    copysign,
    cos,
    cosh,
    erf,
    exp,
    exp2,
    exp10,
    expm1,
    fast_div,
    fast_exp,
    fast_exp2,
    fast_log,
    fast_log2,
    fast_rcp,
    fast_rsqrt,
    fast_sqrt,
    floor,
    fma,
    fmod,
    infinity,
    isfinite,
    isinf,
    isnan,
    log,
    log1p,
    log2,
    log10,
    max_value,
    min_value,
    nearbyint,
    popcount,
    rsqrt,
    sigmoid,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
    trunc,
)
from tilefold.language._memory import Ref
from tilefold.language._pairs import (
    abs2,
    add2,
    bfloat16x2,
    float16x2,
    float32x2,
    fma2,
    max2,
    min2,
    mul2,
    sub2,
)
from tilefold.language._parallel import Parallel, parallel
from tilefold.language._prefetch import prefetch
from tilefold.language._program import PrimFunc, macro, prim_func
from tilefold.language._random import rng_init, rng_rand, rng_rand_float
from tilefold.language._reducers import Reducer
from tilefold.language._reductions import reduce, reduce_begin, reduce_finish, reduce_update, scan
from tilefold.language._scalars import cast
from tilefold.language._sorting import sort, topk
from tilefold.language._synchronization import (
    pdl_sync,
    pdl_trigger,
    sync_grid,
    sync_threads,
    syncthreads_and,
    syncthreads_count,
    syncthreads_or,
)
from tilefold.language._views import reshape, view
from tilefold.language._warps import (
    activemask,
    all_sync,
    any_sync,
    ballot,
    ballot_sync,
    match_all_sync,
    match_any_sync,
    shfl_down,
    shfl_sync,
    shfl_up,
    shfl_xor,
    warp_reduce_bitand,
    warp_reduce_bitor,
    warp_reduce_bitxor,
    warp_reduce_max,
    warp_reduce_min,
    warp_reduce_sum,
)

# These would hide Python's own names in the modules that define them.
abs = _arithmetic.absolute
all = And = _arithmetic.logical_and
any = Or = _arithmetic.logical_or
Not = _arithmetic.logical_not
max = _arithmetic.maximum
min = _arithmetic.minimum
pow = _scalars.power
print = _printing.print_value
round = _math.round_nearest
bool = _dtypes.boolean
dtype = _dtypes.DType
PrimExpr = _scalars.Expr

# TileLang's other spellings.
short, int, long, uint, ulong = int16, int32, int64, uint32, uint64
half, float, double, float8_e4m3 = float16, float32, float64, float8_e4m3fn
tfloat32 = float32
Buffer = FragmentBuffer = LocalBuffer = SharedBuffer = Tensor
Serial, Unroll, Vectorized = serial, unroll, vectorized
Select, cdiv, symbolic = if_then_else, ceildiv, dynamic
cumsum_fragment, cummax_fragment = cumsum, cummax
__exp, __log, __log2 = fast_exp, fast_log, fast_log2

# The compiler runs a copy to shared memory asynchronously, and waits where its data is needed.
async_copy = copy
fence_proxy_async = ptx_commit_group = ptx_wait_group = _hints.ignore

# TileLang's hints.
annotate_compile_flags = annotate_l2_hit_ratio = _hints.ignore
annotate_pass_configs = annotate_restrict_buffers = assume = func_attr = _hints.ignore
disable_warp_group_reg_alloc = no_set_max_nreg = sync_warp = use_swizzle = _hints.ignore

__all__ = [
    "And", "Buffer", "Cast", "ClusterKernel", "Else", "Fragment", "FragmentBuffer",
    "GemmWarpPolicy", "If", "Kernel", "Layout", "LocalBuffer", "Not", "Or", "Parallel",
    "Persistent", "Pipelined", "PrimExpr", "PrimFunc", "Reducer", "Ref", "Select", "Serial",
    "SharedBuffer", "StridedTensor", "Tensor", "Then", "Unroll", "Vectorized", "abs", "abs2",
    "acos", "activemask", "add2", "align_up", "all", "all_of", "all_sync", "alloc_fragment",
    "alloc_global", "alloc_local", "alloc_reducer", "alloc_shared", "alloc_var",
    "annotate_compile_flags", "annotate_l2_hit_ratio", "annotate_layout",
    "annotate_min_blocks_per_sm", "annotate_pass_configs", "annotate_restrict_buffers",
    "annotate_safe_value", "any", "any_of", "any_sync", "asin", "assume", "async_copy", "atan",
    "atan2", "atomic_add", "atomic_addx2", "atomic_addx4", "atomic_load", "atomic_max",
    "atomic_min", "atomic_or", "atomic_store", "ballot", "ballot_sync", "bfloat16", "bfloat16x2",
    "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "bool", "call_extern", "cast",
    "cdiv", "ceil", "ceildiv", "clamp", "clear", "clz", "const", "copy", "copysign", "cos", "cosh",
    "cummax", "cummax_fragment", "cummin", "cumprod", "cumsum", "cumsum_fragment", "device_assert",
    "disable_warp_group_reg_alloc", "double", "dtype", "dynamic", "empty", "erf", "exp", "exp2",
    "exp10", "expm1", "fast_div", "fast_exp", "fast_exp2", "fast_log", "fast_log2", "fast_rcp",
    "fast_rsqrt", "fast_sqrt", "fence_proxy_async", "fill", "finalize_reducer", "float",
    "float4_e2m1fn", "float8_e4m3", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2",
    "float8_e5m2fnuz", "float8_e8m0fnu", "float16", "float16x2", "float32", "float32x2", "float64",
    "floor", "floordiv", "floormod", "fma", "fma2", "fmod", "func_attr", "gemm",
    "get_block_binding", "get_block_bindings", "get_block_extent", "get_block_extents",
    "get_lane_idx", "get_thread_binding", "get_thread_bindings", "get_thread_extent",
    "get_thread_extents", "get_warp_idx", "grid", "half", "ieee_add", "ieee_fdiv", "ieee_fmaf",
    "ieee_frcp", "ieee_fsqrt", "ieee_mul", "ieee_sub", "if_then_else", "index_to_coordinates",
    "infinity", "int", "int8", "int16", "int32", "int64", "isfinite", "isinf", "isnan", "log",
    "log1p", "log2", "log10", "logcumsumexp", "long", "loop_break", "macro", "match_all_sync",
    "match_any_sync", "max", "max2", "max_value", "min", "min2", "min_value", "mul2", "nearbyint",
    "no_set_max_nreg", "parallel", "pdl_sync", "pdl_trigger", "popcount", "pow", "prefetch",
    "prim_func", "print", "ptx_commit_group", "ptx_wait_group", "reduce", "reduce_absmax",
    "reduce_abssum", "reduce_all", "reduce_any", "reduce_argmax", "reduce_argmin", "reduce_begin",
    "reduce_bitand", "reduce_bitor", "reduce_bitxor", "reduce_finish", "reduce_l2", "reduce_logsum",
    "reduce_logsumexp", "reduce_max", "reduce_mean", "reduce_min", "reduce_moments", "reduce_prod",
    "reduce_sum", "reduce_sumsquare", "reduce_update", "reduce_welford", "reducer_init",
    "reducer_update", "reinterpret", "reshape", "rng_init", "rng_rand", "rng_rand_float", "round",
    "rsqrt", "scan", "serial", "shfl_down", "shfl_sync", "shfl_up", "shfl_xor", "shift_left",
    "shift_right", "short", "sigmoid", "sin", "sinh", "sort", "sqrt", "sub2", "symbolic",
    "sync_grid", "sync_threads", "sync_warp", "syncthreads_and", "syncthreads_count",
    "syncthreads_or", "tan", "tanh", "tfloat32", "thread_binding", "thread_return", "topk",
    "transpose", "trunc", "truncdiv", "truncmod", "uint", "uint8", "uint16", "uint32", "uint64",
    "ulong", "unroll", "use_swizzle", "vectorized", "view", "warp_reduce_bitand",
    "warp_reduce_bitor", "warp_reduce_bitxor", "warp_reduce_max", "warp_reduce_min",
    "warp_reduce_sum",
]  # fmt: skip

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        raise _diagnostics.refuse_name(name, __all__)
