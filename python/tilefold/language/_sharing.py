"""Where accesses are, and whether other blocks of the grid may update the same element."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from tilefold.language import _affine, _lowering
from tilefold.language._builder import Key, suspend
from tilefold.language._diagnostics import error
from tilefold.language._disjointness import Agents, Place, find_loose
from tilefold.language._enumeration import find_ivs, find_race
from tilefold.language._indices import to_affine, to_term
from tilefold.language._ir import Block, Condition
from tilefold.language._memory import Access, Load, ThreadValue, list_reads
from tilefold.language._terms import Affine, InductionVar, Term, as_affine, as_term, walk
from tilefold.language._updates import Update, is_read_of

_MOST_PAIRS = 64
#: Of a large or dynamic grid, so many blocks along each dimension are tried for a race.
_SAMPLED_BLOCKS = 3


def _get_launch(access: Access) -> Block:
    return next(block for block in access.block.walk_outwards() if block.kind == "launch")


def _skip_sentinel(index: Term) -> tuple[Affine, list[Term]]:
    """An arm that lies before every buffer touches nothing. Give the other, with its tests."""
    tests = []
    while index.op == "arith.select" and (index.operands[2].get_number() or 0) < 0:
        tests.append(index.operands[0])
        index = index.operands[1]
    return as_affine(index), tests


def _flatten(indices: Sequence[Affine], access: Access) -> Affine:
    offset: Affine = 0
    for index, extent in zip(indices, access.array.extents, strict=True):
        offset = _affine.add(_affine.multiply(offset, to_affine(extent)), index)
    return offset


def get_places(accesses: Sequence[Access]) -> list[Place]:
    """The accesses are to one root. Through several views, they are compared by their offsets."""
    has_one_view = all(access.array is accesses[0].array for access in accesses)
    places = []
    for access in accesses:
        indices = tuple(_skip_sentinel(index)[0] for index in access.indices or ())
        conditions = access.get_conditions(_get_launch(access))
        places.append(Place(indices if has_one_view else (_flatten(indices, access),), conditions))
    return places


def _list_bounds(access: Access, is_flattened: bool, samples: Mapping[Key, int]) -> Iterator[Term]:
    """Give what must hold for it to be inside its buffer."""
    for dim, given in enumerate(access.indices or ()):
        (index, tests), extent = _skip_sentinel(given), to_term(access.array.extents[dim])
        yield from tests
        # A run-time extent or offset is taken to leave room, unless rows would then run together.
        for low, high in ((-1, index), (index, extent)):
            bound = _lowering.compare("lt", as_term(low), as_term(high))
            if (is_flattened and dim > 0) or find_ivs(bound, samples) is not None:
                yield bound


def get_touched_places(accesses: Sequence[Access], samples: Mapping[Key, int]) -> list[Place]:
    """As `get_places`, for showing a race: an access outside its buffer is part of none."""
    is_flattened = any(access.array is not accesses[0].array for access in accesses)
    places = []
    for access, place in zip(accesses, get_places(accesses), strict=True):
        bounds = [Condition(each, True) for each in _list_bounds(access, is_flattened, samples)]
        places.append(Place(place.indices, [*place.conditions, *bounds]))
    return places


def is_update(store: Access, within: Block) -> bool:
    """Whether what it stores, or whether it does, depends on what it overwrites."""
    conditions = [each.term for each in store.get_conditions(within)]
    terms = (*list_reads(store.value), *walk(conditions))
    return any(is_read_of(term, store) for term in terms)


def _get_blocks(access: Access) -> Agents:
    launch = _get_launch(access)

    def varies(leaf: Term) -> bool | None:
        if not (leaf.definition and leaf.definition.block.is_inside(launch)):
            return False
        if isinstance(leaf, Load) and leaf.array.space == "global" and not leaf.array.root.version:
            return None
        return True

    return Agents(launch.owner.block_ivs, varies)


def check_blocks_keep_apart(accesses: Sequence[Access]) -> None:
    """Refuse a launch in which one block surely reads what another writes."""
    by_root: dict[Key, list[Access]] = {}
    for access in accesses:
        if access.array.space == "global" and access.indices is not None:
            by_root.setdefault(access.array.root.key, []).append(access)
    with suspend():
        for listed in by_root.values():
            _check_array(listed)


def _check_array(accesses: Sequence[Access]) -> None:
    blocks = _get_blocks(accesses[0])
    if all(each.high == 0 for each in blocks.ivs) or len({a.kind for a in accesses}) == 1:
        return
    samples = {iv.key: _SAMPLED_BLOCKS for iv in blocks.ivs}
    located = list(zip(accesses, get_touched_places(accesses, samples), strict=True))
    pairs = (
        (store, ours, theirs)
        for store, ours in located
        for load, theirs in (located if store.kind == "store" else ())
        if load.kind == "load"
    )
    for store, ours, theirs in itertools.islice(pairs, _MOST_PAIRS):
        if find_loose(ours, theirs, blocks) and find_race(ours, theirs, blocks, samples):
            raise error(
                f"one block writes an element of {store.array!r} that another reads, and blocks "
                "run in no order; write to another buffer, or use atomics",
                store.location,
            )


class Sharing:
    """Whether the blocks of a launch may make one update to the same element."""

    def __init__(self, store: Access, updates: Sequence[Access]) -> None:
        """`updates` are those that stand beside it, of any array."""
        self.store = store
        self.is_possible = self.is_certain = False
        if store.array.space != "global":
            return
        agents = _get_blocks(store)
        (place,) = get_places([store])
        loose = find_loose(place, place, agents)
        peers = [each for each in updates if each.array is store.array][:_MOST_PAIRS]
        self.is_possible = bool(loose) or any(
            find_loose(place, other, agents) for other in get_places(peers)
        )
        # A test of the inputs or of the element itself may hold in any number of blocks.
        guards = [each.term for each in place.conditions if not self._tests_data(each.term)]
        sources = agents.find_sources([*place.indices, *guards])
        if all(isinstance(source, InductionVar) for source in sources):
            used = {source.key for source in sources}
            self.is_certain = any(iv.key not in used for iv in loose)

    def _tests_data(self, condition: Term) -> bool:
        terms = list(walk([condition]))
        is_ticket = any(isinstance(term, ThreadValue) for term in terms)
        return not is_ticket and any(isinstance(term, Load) for term in terms)

    def check(self, update: Update | None, is_scattered: bool) -> None:
        """Refuse what atomics cannot do, and a float sum that surely would not repeat its bits."""
        array = self.store.array
        has_atomic = update and update.get_atomic(array.dtype)
        is_float_sum = update and update.kind == "sum" and array.dtype.is_float
        if self.is_certain and (not has_atomic or is_float_sum):
            raise error(
                f"the blocks of the grid all update the same elements of {array!r}; reduce into it "
                "with across=, or use T.atomic_add or its kin",
                self.store.location,
            )
        if is_scattered and not has_atomic:
            raise error(
                f"several blocks may update the same element of {array!r}, as its index depends on "
                "data, and no atomic does this update; if the index never repeats, read the "
                "elements into a fragment in one loop and write them in another",
                self.store.location,
            )
