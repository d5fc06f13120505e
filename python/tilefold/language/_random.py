"""Random numbers from Philox4x32-10, in the streams that cuRAND gives.

The streams lie in shared memory, so that an iteration of `T.Parallel` draws the same numbers
whichever threads the compiler gives it to.
"""

import math
from typing import Any

from tilefold.language import _math
from tilefold.language._allocation import alloc_shared, alloc_var
from tilefold.language._arithmetic import ceildiv, select
from tilefold.language._buffers import Buffer
from tilefold.language._builder import Builder, get_launch_builder
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._dtypes import float32, float64, uint32, uint64
from tilefold.language._ir import Block
from tilefold.language._launch import get_launch
from tilefold.language._memory import Ref
from tilefold.language._scalars import Expr, Scalar, cast

_GENERATOR = "curandStatePhilox4_32_10_t"
_ROUNDS = 10
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
#: How far apart in a stream the draws of one iteration are.
_DRAW_STRIDE = 2**40
_SEED, _SEQUENCE, _OFFSET = range(3)


class _Streams:
    def __init__(self, _: Builder) -> None:
        self.states: Buffer | None = None
        #: For each parallel loop, where an iteration's next draw lies beyond its first.
        self.skips: dict[Block, Ref] = {}


def _split(value: Any) -> list[Any]:
    return [cast(value, uint32), cast(value >> 32, uint32)]


def _compute_word(seed: Any, sequence: Any, offset: Any) -> Any:
    words, keys = _split(offset >> 2) + _split(sequence), _split(seed)
    for _ in range(_ROUNDS):
        (low0, high0), (low1, high1) = (
            _split(cast(word, uint64) * cast(multiplier, uint64))
            for word, multiplier in zip(words[::2], _MULTIPLIERS, strict=True)
        )
        words = [high1 ^ words[1] ^ keys[0], low1, high0 ^ words[3] ^ keys[1], low0]
        keys = [key + cast(step, uint32) for key, step in zip(keys, _KEY_STEPS, strict=True)]
    is_odd = (offset & 1) != 0
    first, second = select(is_odd, words[1], words[0]), select(is_odd, words[3], words[2])
    return select((offset & 2) != 0, second, first)


def rng_init(
    seed: Scalar, seq: Scalar = None, off: Scalar = 0, generator: str = _GENERATOR
) -> None:
    """Start each thread's stream. By default, `seq` is the thread's number in the grid."""
    builder = get_launch_builder("T.rng_init")
    if generator != _GENERATOR:
        raise unsupported(f"the generator {generator!r}")
    launch = get_launch(builder)
    if builder.get_enclosing("parallel"):
        raise error("T.rng_init starts a stream for each thread, so it cannot be in T.Parallel")
    if seq is None:
        seq = 0
        for block, extent in zip(launch.blocks[::-1], launch.grid[::-1], strict=True):
            seq = seq * extent + block
        seq = seq * launch.thread_count + launch.thread
    states = builder.get_state(_Streams).states = alloc_shared((3, launch.thread_count), uint64)
    states.name = "streams"
    for field, value in enumerate((seed, seq, off)):
        states[field, launch.thread] = value


def rng_rand() -> Any:
    """Draw 32 random bits, as a `uint32`."""
    builder = get_launch_builder("T.rng_rand")
    streams, launch = builder.get_state(_Streams), get_launch(builder)
    if (states := streams.states) is None or not builder.find(states):
        raise error("call T.rng_init first, in this block or one around it")

    def advance(count: Scalar) -> None:
        states[_OFFSET, launch.thread] += cast(count, uint64)

    nests = [each for each in builder.block.walk_outwards() if each.kind == "parallel"]
    if not nests:
        stream, offset = launch.thread, states[_OFFSET, launch.thread]
        advance(1)
    else:
        number, count = nests[-1].owner.number_iteration()
        if nests[-1] not in streams.skips:
            with builder.prepend(nests[-1]):
                streams.skips[nests[-1]] = alloc_var(uint64)
            nests[-1].owner.epilogue.append(lambda: advance(ceildiv(count, launch.thread_count)))
        share, skip = ceildiv(count, launch.thread_count), streams.skips[nests[-1]]
        stream = number // share
        offset = states[_OFFSET, stream] + cast(number % share, uint64) + skip.read()
        skip.write(skip + cast(_DRAW_STRIDE, uint64))
    return _compute_word(states[_SEED, stream], states[_SEQUENCE, stream], offset)


def _draw_uniform(bit: int) -> Any:
    if bit == 32:
        return cast(rng_rand(), float32) * 2.0**-32 + 2.0**-33
    digits = cast(rng_rand(), uint64) ^ (cast(rng_rand(), uint64) << 21)
    return cast(digits, float64) * 2.0**-53 + 2.0**-54


def rng_rand_float(bit: int = 32, dist: str = "uniform") -> Expr:
    """Draw a float of 32 or 64 bits: "uniform" above 0 and up to 1, or "normal"."""
    if bit not in (32, 64) or dist not in ("uniform", "normal"):
        raise error(f"expected 32 or 64 bits, and 'uniform' or 'normal', but found {bit}, {dist!r}")
    first: Expr = _draw_uniform(bit)
    if dist == "uniform":
        return first
    normal: Expr = _math.sqrt(-2 * _math.log(first)) * _math.sin(math.tau * _draw_uniform(bit))
    return normal
