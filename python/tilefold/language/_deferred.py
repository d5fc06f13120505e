"""Stores of single 4-bit floats in `T.Parallel`, which wait for its end and then go two at a time.

If the loop could tell that they wait, each instead updates half of its byte where it stands.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tilefold.language._buffers import Buffer
from tilefold.language._builder import Builder, suspend
from tilefold.language._conflicts import Conflicts
from tilefold.language._copies import Transfer, check_even_ends, clear, store_pairs
from tilefold.language._diagnostics import error
from tilefold.language._disjointness import Agents, find_loose
from tilefold.language._dtypes import uint8
from tilefold.language._enumeration import find_race
from tilefold.language._indices import to_term
from tilefold.language._ir import Block, replace_ops
from tilefold.language._memory import Access, AccessLog, Array, Region, allocate
from tilefold.language._nests import Nest
from tilefold.language._scalars import Expr, Index
from tilefold.language._sharing import get_places


@dataclass
class _Store:
    #: As the user wrote it, to an element. Its op is the store to the fragment of codes.
    access: Access
    #: From the fragment of codes to the tile that the loop fills.
    transfer: Transfer

    @property
    def lengths(self) -> list[Index]:
        return [extent for extent, _ in self.transfer.get_extents()]

    def emit_packed(self) -> None:
        transfer, codes = self.transfer, self.transfer.source.array
        store_pairs(transfer, self.lengths, lambda at: codes.load(transfer.locate(at)[0]))


def _find_tile(body: Block, array: Array, indices: Sequence[Index]) -> Region:
    """Only a loop that fills a tile is known to own both halves of each byte."""
    loops = [each for each in body.walk_outwards() if each.kind == "parallel"]
    if not loops:
        rule = "in a T.Parallel that fills a tile"
    elif len(loops) > 1:
        rule = "in a single T.Parallel, such as T.Parallel(m, n), not in nested ones"
    elif body is not loops[0] or body.conditions:
        rule = "directly in T.Parallel: not in a branch or an inner loop, nor after 'continue'"
    elif not (tile := body.owner.find_tile(indices)):
        rule = (
            "as in y[a + i, b + j] in T.Parallel(m, n): at all the loop's indices, in their order, "
            "neither scaled nor reversed, and at offsets that are read before the loop"
        )
    elif not all(isinstance(extent, int) for extent in tile[1]):
        rule = "in a T.Parallel whose extents are known at compile time"
    else:
        return Region(array, *tile)
    raise error(
        f"two elements of {array!r} share a byte, so one can only be stored {rule}; otherwise "
        "store to a fragment, and T.copy that"
    )


def _may_meet(store: Access, other: Access, agents: Agents) -> bool:
    """Whether two iterations may touch one element."""
    with suspend():
        a, b = get_places([store, other])
        return bool(find_loose(a, b, agents)) and find_race(a, b, agents, {}) is not False


class DeferredStores:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._log = builder, builder.get_state(AccessLog)
        #: Those of the loop that is being traced.
        self._stores: list[_Store] = []
        #: For the load of a byte, that of the element which it was made for.
        self._reads: dict[Access, Access] = {}

    def note_read(self, array: Array, indices: Sequence[Index]) -> None:
        """The last access loaded this element's byte."""
        self._reads[self._log[-1]] = self._restate_last(array, indices)

    def _restate_last(self, array: Array, indices: Sequence[Index]) -> Access:
        return replace(self._log[-1], array=array, indices=tuple(map(to_term, indices)))

    def add(self, array: Array, indices: Sequence[Index], code: Expr) -> None:
        builder, body = self._builder, self._builder.block
        tile = _find_tile(body, array, indices)
        assert body.parent is not None
        with builder.prepend(body.parent):
            codes = allocate(builder, Buffer(tile.extents, uint8, "fragment"))
        codes.name = array.name
        codes.store([at - start for at, start in zip(indices, tile.origin, strict=True)], code)
        if not self._stores:
            body.owner.amendments.append(self._settle)
        access = self._restate_last(array, indices)
        self._stores.append(_Store(access, Transfer.pair(codes, tile, "a store")))

    def _settle(self, nest: Nest, accesses: Sequence[Access]) -> None:
        stores, self._stores = self._stores, []
        written = [store.access for store in stores]
        agents = Conflicts(nest, [*accesses, *written]).agents
        in_place = {
            store.array.root
            for store in written
            if not self._can_wait(store, written, accesses, agents)
        }
        for store in stores:
            root = store.access.array.root
            if root not in in_place:
                nest.body.owner.epilogue.append(store.emit_packed)
                continue
            if any(
                self._may_see_old(each, written) for each in accesses if each.array.root is root
            ):
                check_even_ends(store.transfer, store.lengths)
            else:
                # An output starts undefined, and so would the half of a byte that a store keeps.
                clear(store.transfer.dest)
            self._store_in_place(store)

    def _may_see_old(self, access: Access, written: Sequence[Access]) -> bool:
        """Whether it is anything but a read of what its own iteration has stored."""
        read = self._reads.get(access)
        return not read or not any(
            store.array is read.array
            and store.number < read.number
            and all(
                a.key is b.key for a, b in zip(store.indices or (), read.indices or (), strict=True)
            )
            for store in written
        )

    def _can_wait(
        self, store: Access, written: Sequence[Access], accesses: Sequence[Access], agents: Agents
    ) -> bool:
        root = store.array.root
        others = [each for each in written if each is not store and each.array.root is root]
        for access in (each for each in accesses if each.array.root is root):
            if access not in self._reads or access.number > store.number:
                return False
            others.append(self._reads[access])
        return not any(_may_meet(store, other, agents) for other in others)

    def _store_in_place(self, store: _Store) -> None:
        """The loop's rule for races then orders the iterations that share a byte."""
        builder, access, first = self._builder, store.access, len(self._log)
        assert access.op is not None
        # These were loaded later in the body.
        builder.loads.clear()
        with builder.rewrite(access.op, access.block) as ops:
            access.array.store_half(list(map(Expr, access.indices or ())), access.value)
        replace_ops(access.block, {access.op: ops})
        for added in self._log[first:]:
            # With the store's own number, a later `continue` does not guard it.
            added.number, added.is_half = access.number, True
