"""Foresees the size of a group's next message from those of its earlier ones.

A collective hangs if the ranks give it different sizes. So its size comes from the calls that they
have agreed on, and never from the call at hand.
"""

import bisect
import math

#: A collective takes no longer for this than for one byte.
_SMALLEST = 1 << 10
#: Padding up to this costs about what a second collective does.
_LARGEST_PADDING = 1 << 20
_CLASSES_PER_DOUBLING = 8
_RECENT = 8
_REMEMBERED = 1 << 14


def _classify(size: int) -> str:
    """A class is a character, so that the past is a string to search."""
    doublings = max((size - 1).bit_length() - _SMALLEST.bit_length(), 0)
    steps = math.ceil(size * _CLASSES_PER_DOUBLING / (_SMALLEST << doublings))
    return chr(doublings * _CLASSES_PER_DOUBLING + max(steps - _CLASSES_PER_DOUBLING, 0))


def _get_size(size_class: str) -> int:
    doublings, steps = divmod(ord(size_class), _CLASSES_PER_DOUBLING)
    return (_SMALLEST << doublings) // _CLASSES_PER_DOUBLING * (_CLASSES_PER_DOUBLING + steps)


def round_up(size: int) -> int:
    """Return the bytes that a message of this size takes when it is foreseen."""
    return _get_size(_classify(size))


class Forecast:
    """What followed the longest earlier run like the latest one is expected to follow again."""

    def __init__(self) -> None:
        self._past = ""
        #: The length of that run, and the place just after it.
        self._run = self._at = 0

    def get_size(self) -> int:
        if not self._past:
            return _SMALLEST
        expected = _get_size(self._past[self._at])
        if self._run >= len(self._past) - self._at:
            return expected
        # Until a whole loop has repeated, there is also room for any recent message.
        recent = map(_get_size, self._past[-_RECENT:])
        return max([expected, *(each for each in recent if each <= _LARGEST_PADDING)])

    def record(self, size: int) -> None:
        self._past += _classify(size)
        if len(self._past) > 2 * _REMEMBERED:
            self._past, self._run = self._past[-_REMEMBERED:], 0
        if self._run and self._past[self._at] == self._past[-1]:
            self._run, self._at = self._run + 1, self._at + 1
        else:
            self._find_run()

    def _find_run(self) -> None:
        def find(count: int) -> int:
            return self._past.rfind(self._past[-count:], 0, -1)

        self._run = bisect.bisect_left(range(1, len(self._past)), True, key=lambda n: find(n) < 0)
        # With no such run, the latest message is expected again.
        self._at = find(self._run) + self._run if self._run else len(self._past) - 1
