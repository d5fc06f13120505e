"""Gathers a message from each rank, and sees that they all make the same call.

docs/internals/distributed.md explains the protocol.
"""

import contextlib
import functools
import hashlib
import math
import weakref
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

from tilefold._torch import is_traced
from tilefold.distributed._forecast import Forecast, round_up
from tilefold.distributed._messages import HEADER_BYTES, WAITING, Header, Packer, write_header
from tilefold.distributed._states import check_seals

_MAX_CALLS = 4096
_TEXT_BYTES = 1024
_ADVICE = "if the lengths of only some shards change between calls, pass shard_lengths"


@functools.lru_cache(_MAX_CALLS)
def _digest(*values: Hashable) -> int:
    """It is positive, and the same in every process."""
    return int.from_bytes(hashlib.blake2b(repr(values).encode(), digest_size=7).digest()) + 1


class Request(NamedTuple):
    """A rank's call. All ranks must agree on all of it but `length` and `key`."""

    #: The op, its options and its types.
    text: str
    #: With -1 along the dimensions that a shard may have any part of.
    shape: tuple[int, ...]
    #: The elements that this shard has in a row, and the fewest that all may have together.
    length: int
    least: int = 0
    #: The length of every shard, if the state depends on them.
    lengths: tuple[int, ...] = ()
    #: What those are remembered under, unless the caller gave them.
    key: Hashable = None

    @property
    def digest(self) -> int:
        return _digest(self.text, self.shape)

    @property
    def seal(self) -> int:
        return _digest(self.text, self.shape, self.lengths)

    def describe(self) -> str:
        return f"{self.text}, with shape {self.shape}".replace("-1,", "*,").replace("-1)", "*)")


class LengthsChangedError(Exception):
    """The ranks have learnt each other's new lengths, and all start the call again."""


@dataclass
class _Memory:
    """What a rank keeps of its calls on a group. It holds no group, so that one can be freed."""

    forecast: Forecast = field(default_factory=Forecast)
    #: The digests of the calls that all ranks have made together.
    agreed: set[int] = field(default_factory=set)
    lengths: dict[tuple[int, Hashable], tuple[int, ...]] = field(default_factory=dict)


_MEMORIES: "weakref.WeakKeyDictionary[Any, dict[str, _Memory]]" = weakref.WeakKeyDictionary()


class Ranks:
    """Those that hold the shards of a row: of one group, or of several dimensions of a mesh."""

    def __init__(self, groups: Sequence[Any]) -> None:
        self.groups, self.rank = tuple(groups), 0
        for group in groups:
            self.rank = self.rank * group.size() + group.rank()
        self.size = math.prod(group.size() for group in groups)
        self.names = ",".join(group.group_name for group in groups)
        memories = _MEMORIES.setdefault(groups[0], {}) if groups else {}
        self._memory = memories.get(self.names) or memories.setdefault(self.names, _Memory())

    @staticmethod
    def of(group: Any) -> "Ranks":
        if not dist.is_initialized():
            raise RuntimeError("call torch.distributed.init_process_group first")
        group = dist.group.WORLD if group is None else group
        if not isinstance(group, dist.ProcessGroup):
            raise TypeError(f"expected a process group that this rank belongs to, found {group!r}")
        return Ranks([group])

    def _get_backends(self) -> dict[str, str]:
        """By the type of the device."""
        pairs = dist.get_backend_config(self.groups[0]).split(",")
        return dict(pair.split(":") for pair in pairs)

    def choose_device(self, x: Any) -> Any:
        """Return that of `x`, if the group can send from there."""
        backends = self._get_backends()
        if isinstance(x, torch.Tensor) and x.device.type in backends:
            return x.device
        return torch.device("cuda" if backends.get("cuda") == "nccl" else "cpu")

    def is_synchronous(self, device: Any) -> bool:
        """Whether the host waits for a collective anyway."""
        return bool(device.type == "cpu" or self._get_backends()[device.type] == "gloo")

    def _all_gather(self, message: Any) -> Any:
        messages = message
        for group in reversed(self.groups):
            gathered = message.new_empty(group.size() * messages.numel())
            dist.all_gather_into_tensor(gathered, messages, group)
            messages = gathered
        return messages.view(self.size, -1)

    def _send_header(self, words: Sequence[int], device: Any) -> Any:
        message = torch.empty(self._memory.forecast.get_size(), dtype=torch.uint8, device=device)
        write_header(message, words)
        return self._all_gather(message)

    @contextlib.contextmanager
    def refusing(self, x: Any) -> Iterator[None]:
        """An error in the block is one on every rank, where the others would wait for this one."""
        try:
            yield
        except Exception as error:
            if self.groups and not is_traced(x) and not _is_capturing(self.choose_device(x)):
                messages = self._send_header(Header(WAITING, 0), self.choose_device(x))
                if all(each.seal == WAITING for each in _read_headers(messages)):
                    self._gather_texts(f"{type(error).__name__}: {error}", messages.device)
            raise

    def find_lengths(self, request: Request, x: Any) -> tuple[int, ...]:
        """Return those of the last such call. `gather` notices if another rank's has changed."""
        place = request.digest, request.key
        if not self.groups:
            return (request.length,)
        if is_traced(x) or (place not in self._memory.lengths and _is_capturing(x.device)):
            raise ValueError("a graph cannot exchange the lengths of shards; pass shard_lengths")
        if place not in self._memory.lengths:
            header = Header(WAITING, request.length, request.digest)
            self._agree(request, self._send_header(header, x.device))
        return self._memory.lengths[place]

    def gather(self, request: Request, packer: Packer, x: Any) -> Any:
        """Return the messages of all ranks, as rows. They are on the device of `x`."""
        memory, size, device = self._memory, packer.layout.size, x.device
        if not self.groups or _is_capturing(device):
            message = torch.empty(round_up(size), dtype=torch.uint8, device=device)
            packer.write(message)
            return self._all_gather(message)

        foreseen = memory.forecast.get_size()
        message = torch.empty(max(foreseen, round_up(size)), dtype=torch.uint8, device=device)
        with self.refusing(x):
            packer.write(message)
        waits = request.digest not in memory.agreed or self.is_synchronous(device)
        if waits:
            write_header(message, Header(WAITING, request.length, request.digest, request.seal))
        messages = self._all_gather(message[:foreseen])
        if waits:
            self._check_assumptions(request, self._agree(request, messages))
        elif size > foreseen or size == HEADER_BYTES:
            # The merge would check these too late, or has no element to check them with.
            check_seals(messages.view(torch.int64)[:, 0])
        if size > foreseen:
            messages = self._all_gather(message)

        memory.forecast.record(size)
        if len(memory.agreed) >= _MAX_CALLS:
            memory.agreed.clear()
            memory.lengths.clear()
        memory.agreed.add(request.digest)
        return messages

    def _agree(self, request: Request, messages: Any) -> list[Header]:
        """Raise an error unless all ranks make this call, and note their lengths."""
        headers = _read_headers(messages)
        if others := [rank for rank, each in enumerate(headers) if each.seal != WAITING]:
            # They have gone on, and their GPUs fail an assertion. So no collective can follow.
            raise ValueError(
                f"the ranks disagree: ranks {others} repeat an earlier call, but rank {self.rank} "
                f"makes a new one, {request.describe()}{f'; {_ADVICE}' if request.key else ''}"
            )
        if any(each.call != request.digest for each in headers):
            texts = self._gather_texts(request.describe(), messages.device)
            lines = (f"\n  rank {rank}: {text}" for rank, text in enumerate(texts))
            raise ValueError("the ranks disagree:" + "".join(lines))
        if request.key:
            self._memory.lengths[request.digest, request.key] = tuple(x.length for x in headers)
        return headers

    def _check_assumptions(self, request: Request, headers: list[Header]) -> None:
        if any(each.assumed != request.seal for each in headers):
            if request.key:
                raise LengthsChangedError
            raise ValueError(
                "the ranks disagree on shard_lengths: each must give "
                f"{[x.length for x in headers]}, and rank {self.rank} gives {list(request.lengths)}"
            )
        if (total := sum(each.length for each in headers)) < request.least:
            raise ValueError(
                f"{request.describe()}: expected rows of {request.least} or more elements "
                f"in all the shards together, found {total}"
            )

    def _gather_texts(self, text: str, device: Any) -> list[str]:
        own = text.encode()[:_TEXT_BYTES].ljust(_TEXT_BYTES)
        rows = self._all_gather(torch.tensor(list(own), dtype=torch.uint8, device=device))
        return [bytes(row).decode(errors="replace").rstrip() for row in rows.tolist()]


def _read_headers(messages: Any) -> list[Header]:
    return [Header(*row) for row in messages[:, :HEADER_BYTES].view(torch.int64).tolist()]


def _is_capturing(device: Any) -> bool:
    return bool(device.type == "cuda" and torch.cuda.is_current_stream_capturing())
