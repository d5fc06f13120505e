"""Refuses to let a Python variable stand for what only a run-time one could.

The body of a run-time loop or branch is traced once. So Python keeps the last value assigned in it,
whatever the condition was, and every iteration starts from the value that the first one does.
"""

from dataclasses import dataclass

from tilefold.language._diagnostics import error
from tilefold.language._ir import Block

HINT = "to carry a value out of a loop or a branch, or between iterations, use T.alloc_var"
_LOOPS = ("loop", "parallel")


def get_region(block: Block) -> Block:
    """The innermost block that may run other than once."""
    return next(each for each in block.walk_outwards() if each.kind not in ("launch", "inlined"))


def find_between(inner: Block, outer: Block, *kinds: str) -> list[Block]:
    """Return the blocks of these kinds that are around `inner`, but not around `outer`."""
    return [
        block
        for block in inner.walk_outwards()
        if block.kind in kinds and not outer.is_inside(block)
    ]


@dataclass
class _Assignment:
    value: object
    block: Block
    line: int
    last_reader: Block | None = None

    @property
    def region(self) -> Block:
        return get_region(self.block)


class History:
    """The assignments to a name, an item or an attribute that may still matter, oldest first."""

    def __init__(self, subject: str) -> None:
        self.subject = subject
        self._assignments: list[_Assignment] = []

    def is_empty(self) -> bool:
        return not self._assignments

    def ends_with(self, value: object) -> bool:
        return bool(self._assignments) and is_same_value(self.get_last(), value)

    def get_last(self) -> object:
        return self._assignments[-1].value

    def get_visible(self) -> object:
        """Return what was last assigned in a block that the current one is in, or None."""
        visible = self._find_visible()
        return visible.value if visible else None

    def get_home(self, root: Block) -> Block:
        visible = self._find_visible()
        return visible.block if visible else root

    def _find_visible(self) -> _Assignment | None:
        return next((each for each in reversed(self._assignments) if each.region.is_open), None)

    def read(self, block: Block) -> object:
        """Return the value that Python would give here, if the kernel ran as it is written."""
        last = self._assignments[-1]
        if not last.region.is_open:
            last = self._find_reaching(block)
        last.last_reader = block
        return last.value

    def _find_reaching(self, block: Block) -> _Assignment:
        reaching = [each for each in self._assignments if not _is_in_other_arm(each.region, block)]
        if not reaching:
            raise error(f"{self.subject} is only assigned in the other arm of this 'if'")
        last, visible = reaching[-1], self._find_visible()
        since = reaching[reaching.index(visible) :] if visible in reaching else reaching
        is_certain = visible or any(
            not find_between(each.block, block, "branch", "speculated") for each in since
        )
        if not is_certain or any(not is_same_value(each.value, last.value) for each in since):
            raise error(
                f"{self.subject} is assigned on line {last.line}, in a run-time loop or branch "
                f"that this line is not in; {HINT}"
            )
        if visible and find_between(block, visible.block, *_LOOPS):
            if not is_same_value(self._assignments[-1].value, last.value):
                raise self._refuse_carrying(visible)
            return visible
        return last

    def write(self, value: object, block: Block, line: int) -> None:
        old = self._find_visible()
        if old and old.last_reader and not is_same_value(old.value, value):
            loops = find_between(block, old.block, *_LOOPS)
            if any(old.last_reader.is_inside(loop) for loop in loops):
                raise self._refuse_carrying(old)
        self.restart(value, block, line)

    def restart(self, value: object, block: Block, line: int) -> None:
        """Assign with no check that the last value is not carried."""
        region, assignments = get_region(block), self._assignments
        while assignments and assignments[-1].region.is_inside(region):
            assignments.pop()
        # Both arms of an `if` that assign one value assign it surely.
        is_else = region.kind == "branch" and assignments and assignments[-1].region is region.owner
        if is_else and is_same_value(assignments[-1].value, value) and region.parent:
            return self.restart(value, region.parent, line)
        assignments.append(_Assignment(value, block, line))
        return None

    def note_reader(self, reader: Block | None) -> None:
        self._assignments[-1].last_reader = reader

    def _refuse_carrying(self, old: _Assignment) -> Exception:
        origin = f"the value from line {old.line}" if old.line else "the value from before the loop"
        return error(
            f"{self.subject} is read and then assigned in a run-time loop, but each iteration "
            f"would read {origin}; {HINT}"
        )


def is_same_value(a: object, b: object) -> bool:
    return a is b or (
        type(a) is type(b) and type(a) in (int, float, str, bytes) and repr(a) == repr(b)
    )


def _is_in_other_arm(block: Block, reader: Block) -> bool:
    return not block.is_open and any(
        each.kind == "branch" and each.owner and block.is_inside(each.owner)
        for each in reader.walk_outwards()
    )
