"""The atomics and the ops of clusters on every type, each beside what it should give."""

import itertools

import numpy as np
from op_cases import extreme, integer_op
from op_suite import FLOATS, SIZE, THREADS, Case, Suite, width

#: Each thread's own element, and one for its whole block.
PLACES = {
    "global": ("%global[%column] : !global", "%global[%start] : !global"),
    "shared": ("%shared[%me] : !shared", "%shared[%c0] : !shared"),
}
FIRST = "%t_first = arith.cmpi eq, %me, %c0 : index\n"


def _flush(values):
    return np.where(np.abs(values) < np.finfo(np.float32).tiny, np.copysign(0, values), values)


def _updates(kind, place):
    """What each kind of `tile.rmw` makes of two arrays."""
    if kind in FLOATS:
        extremes = {"maxf": extreme(np.fmax), "minf": extreme(np.fmin)}
        updates = {name: lambda a, b, f=f: f(a, b, None) for name, f in extremes.items()}
        flush = _flush if (kind, place) == ("f32", "global") else np.asarray
        updates["add"] = lambda a, b: flush(flush(a) + flush(b))
    else:
        names = ["add", "maxs", "mins", "maxu", "minu", "and", "or", "xor"]
        updates = {name: integer_op(name + "i", kind, "", "", "%r")[1] for name in names}
    return updates | ({"exchange": lambda a, b: b} if width(kind) >= 32 else {})


def _fold_blocks(update, values):
    blocks = values.reshape(-1, THREADS)
    total = blocks[:, 0].copy()
    for column in blocks.T[1:]:
        total = update(total, column.copy())
    return np.repeat(total, THREADS)


def atomic_cases(kind):
    orderings = itertools.cycle(["relaxed", "acquire", "release", "acq_rel", "relaxed"])
    for place, (own, common) in PLACES.items():
        for name, update in _updates(kind, place).items():
            store = f"gpu.barrier\nmemref.store %a, {own}\n"
            text = f"{store}%r = tile.rmw {name} {next(orderings)} %b, {own}"
            yield Case(kind, text, lambda a, b, c: a)
            text = f"{store}%t = tile.rmw {name} {next(orderings)} %b, {own}\n"
            yield Case(kind, text + f"%r = memref.load {own}", lambda a, b, c, f=update: f(a, b))
            if name == "exchange":
                continue

            # A whole block contends. Only whole numbers have one float sum in any order.
            counts = name == "add" and kind in FLOATS
            value = "%t_one" if counts else "%a"
            text = f"%t_one = arith.constant 1.0 : {kind}\n" * counts
            text += f"""{FIRST}gpu.barrier
scf.if %t_first {{ memref.store {value}, {common} }}
gpu.barrier
scf.if %t_first {{}} else {{ %t = tile.rmw {name} {next(orderings)} {value}, {common} }}
gpu.barrier
%r = memref.load {common}"""
            if counts:
                yield Case(kind, text, lambda a, b, c: np.full(SIZE, THREADS))
            else:
                yield Case(kind, text, lambda a, b, c, f=update: _fold_blocks(f, a))

    own, _ = PLACES["global"]
    for store, load in [("relaxed", "relaxed"), ("release", "acquire")] * (kind not in FLOATS):
        text = f"""gpu.barrier
tile.atomic_store {store} %c, {own}
tile.fence
tile.prefetch {own}
%r = tile.atomic_load {load} {own}"""
        yield Case(kind, text, lambda a, b, c: c)


def cluster_cases(kind):
    """Each block passes values to its neighbour: an element, or the last of a vector, by thread."""
    thread = np.arange(SIZE)
    yield Case("index", "%r = gpu.cluster_block_id x", lambda a, b, c: thread // THREADS)
    counts = [count for count in (1, 2, 4, 8) if count * width(kind) in (32, 64, 128)]
    for number, (count, sends) in enumerate(itertools.product(counts, [False, True])):
        stored = kind if count == 1 else f"vector<{count}x{kind}>"
        loaded = "memref.load %registers[%c0] : !registers"
        if count > 1:
            loaded = f"vector.load %registers[%c0] : !registers, {stored}"
        target = "%t_value, %shared[%t_slot], %t_peer"
        init, wait = "", "tile.cluster_arrive\ntile.cluster_wait"
        push = f"tile.cluster_store {target} : !shared, {stored}"
        if sends:
            mbarrier = "%mbarriers[%t_number]"
            init = f"tile.mbarrier_init {mbarrier} expect {THREADS * width(kind) // 8} : !mbarriers"
            wait = f"tile.mbarrier_wait {mbarrier} : !mbarriers"
            push = f"tile.cluster_send {target} signal {mbarrier} : !shared, {stored}, !mbarriers"
        text = f"""%t_number = arith.constant {number} : index
%t_count = arith.constant {count} : index
%t_last = arith.constant {count - 1} : index
{FIRST}scf.if %t_first {{ {init} }}
tile.cluster_arrive{" relaxed" * (number == 0)}
tile.cluster_wait
scf.for %t_i = %c0 to %t_count step %c1 {{
  memref.store %b, %registers[%t_i] : !registers
}} {{tile.unroll}}
memref.store %a, %registers[%t_last] : !registers
%t_value = {loaded}
%t_rank = gpu.cluster_block_id x
%t_peer = arith.xori %t_rank, %c1 : index
%t_part = arith.andi %me, %t_last : index
%t_slot = arith.subi %me, %t_part : index
%t_pushes = arith.cmpi eq, %t_part, %t_last : index
scf.if %t_pushes {{ {push} }}
{wait}
%r = memref.load %shared[%me] : !shared"""
        pusher = (thread | (count - 1)) ^ THREADS
        is_last = thread % count == count - 1
        yield Case(kind, text, lambda a, b, c, p=pusher, m=is_last: np.where(m, a[p], b[p]))


SYNC_SUITES = [
    *(
        Suite(f"atomic-{kind}", kind, list(atomic_cases(kind)), cooperates=True)
        for kind in ("i32", "i64", "f32", "f64", "f16", "bf16")
    ),
    Suite("atomic-bf16-sm90", "bf16", list(atomic_cases("bf16")), "sm_90", cooperates=True),
    *(
        Suite(f"cluster-{kind}", kind, list(cluster_cases(kind)), "sm_90", cooperates=True)
        for kind in ("i32", "i64", "f32", "f64", "bf16")
    ),
]
