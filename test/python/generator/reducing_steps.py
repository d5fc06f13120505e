"""Steps that reduce and scan."""

import contextlib
import math

from . import buffers, reductions, scalars
from .elements import BOOL, INTEGERS
from .elementwise_steps import map_elements
from .program import join
from .reducers import NAMED_KINDS, Fold
from .reductions import CarriedReduction, Dims
from .scene import SCOPES
from .user_reducers import USER_KINDS

KINDS = NAMED_KINDS | USER_KINDS
_APPROXIMATE = ("logsum", "logsumexp", "mean", "moments", "welford")
_CONTINUABLE = {*Fold.OPERATORS, "@affine", "@segments", "@torque", "@dot"} - {"l2", "logsum"}
_IN_MEMORY = ("shared", "global")


def draw_reducer(scene, source=None, kinds=KINDS, *, keeps_type=False):
    """For a source of the given element type, or of any."""
    draws = scene.draws
    if source and source.is_float:
        kinds = [kind for kind in kinds if kind not in (*Fold.BITWISE, "prod")]
    kind = draws.choices(list(kinds), [3 if each in ("sum", "max") else 1 for each in kinds])[0]
    source = source or draws.element([BOOL, *INTEGERS] if kind in Fold.BITWISE else None)
    while True:
        reducer = KINDS[kind](draws, kind, source)
        # Only a product that wraps can take many integers.
        overflows = kind == "prod" and reducer.state[0].is_float and not source.is_float
        if not overflows and (reducer.dests == [source] or not keeps_type):
            break
    if reducer.definition and reducer.definition not in scene.program.prelude:
        scene.program.prelude.append(reducer.definition)
    scene.reach("kind", kind)
    scene.reach("type", source)
    for option in reducer.options:
        scene.reach("feature", option.split()[0])
    return reducer


def _draw_dims(scene, rank=None, *, is_scan=False):
    draws = scene.draws
    rank = rank or draws.rank()
    count = 1
    if not is_scan and rank > 1 and scene.feature("several dims", 0.3):
        count = draws.randint(2, rank)
    chosen = draws.sample(range(rank), count)
    dims = Dims(sorted(chosen))
    dims.rank = rank
    if dims != (0 if is_scan else rank - 1,) or draws.chance(0.7):
        spelled = [dim - rank * scene.feature("negative dim", 0.2) for dim in chosen]
        dims.text = f" dim {spelled[0]}" if count == 1 else f" dim [{join(spelled)}]"
    scene.reach("rank", rank)
    return dims


def _draw_problem(scene, *, is_scan=False):
    """A reducer, its sources, new or from an earlier step, and the dimensions to reduce."""
    draws = scene.draws
    first = scene.pick_source() if draws.chance(0.5) else None
    reducer = draw_reducer(scene, first and first.element)
    scopes = ("fragment", *SCOPES)
    if first:
        shape = list(first.shape)
    elif scene.runs <= 2 and scene.feature("long source", 0.12):
        shape, scopes = list(draws.shape(scene.tile_size * 6)), _IN_MEMORY
    else:
        shape = list(draws.shape(scene.tile_size))
    dims = _draw_dims(scene, len(shape), is_scan=is_scan)
    if not first and not reducer.needs_element and scene.feature("nothing", 0.04):
        shape[draws.randrange(len(shape))] = 0
    sources = [first] if first else []
    for element in reducer.sources[len(sources) :]:
        sources.append(scene.make(shape, element, reducer.styles, scopes=scopes))
    scene.keep(sources[0])
    return reducer, sources, dims


def _get_result_shape(scene, shape, dims):
    if scene.feature("kept dims", 0.3):
        return tuple(1 if dim in dims else extent for dim, extent in enumerate(shape))
    return tuple(extent for dim, extent in enumerate(shape) if dim not in dims) or (1,)


def get_start_styles(reducer):
    """For a state that a reduction starts from."""
    if reducer.kind in ("absmax", "l2"):
        return ["positive"]
    return [style for style in reducer.styles if style != "special"]


def _make_dests(scene, reducer, shape, sources, *, clear=True):
    """New buffers, or at times one that an earlier step wrote."""
    dests = []
    for element in reducer.dests:
        taken = [each.root for each in sources + dests]

        def suits(old, element=element, taken=taken):
            return (old.shape, old.element) == (shape, element) and old.root not in taken

        dest = scene.pick_live(suits)
        scopes = ("fragment", *SCOPES)
        styles = get_start_styles(reducer)
        dests.append(dest or scene.make(shape, element, styles, scopes=scopes, is_read=not clear))
    return dests


def _draw_clear(scene, reducer):
    can_continue = reducer.takes_carry and not reducer.has_finish
    return not (can_continue and scene.feature("clear = false", 0.3))


def _note_results(scene, op, reducer, source, dests):
    for dest in dests:
        scene.reach(f"scopes of a {op}", f"{source.scope} to {dest.scope}")
    scene.wrote(dests, is_exact=not reducer.is_approximate, is_repeatable=not reducer.uses_library)


def reduce(scene):
    reducer, sources, dims = _draw_problem(scene)
    keeps_state = reducer.takes_carry and scene.feature("keep_state", 0.1)
    if keeps_state:
        reducer.dests, reducer.has_finish = reducer.state, False
    clear = _draw_clear(scene, reducer)
    shape = _get_result_shape(scene, sources[0].shape, dims)
    dests = _make_dests(scene, reducer, shape, sources, clear=clear)
    at = (
        _draw_position(scene, reducer)
        if reducer.uses_position and scene.feature("at", 0.4)
        else None
    )
    reductions.reduce(scene.program, reducer, sources, dests, dims, clear, at, keeps_state)
    _note_results(scene, "reduce", reducer, sources[0], dests)


def reduce_and_broadcast(scene):
    """As a softmax does: each element meets the result of its row."""
    reducer = draw_reducer(scene, kinds=[kind for kind in KINDS if kind not in _APPROXIMATE])
    shape = scene.draws.shape(scene.tile_size)
    dims = _draw_dims(scene, len(shape))
    scopes = ("fragment", "fragment", "fragment", *SCOPES)
    sources = [scene.make(shape, each, reducer.styles, scopes=scopes) for each in reducer.sources]
    result_shape = _get_result_shape(scene, shape, dims)
    dests = [scene.make(result_shape, each, scopes=scopes, is_read=False) for each in reducer.dests]
    reductions.reduce(scene.program, reducer, sources, dests, dims, clear=True)
    _note_results(scene, "reduce", reducer, sources[0], dests)

    scene.reach("feature", "broadcast")
    follows = [None if dim in dims else dim for dim in range(len(shape))]
    if len(result_shape) < len(shape):
        follows = [dim for dim in follows if dim is not None] or [None]
    map_elements(scene, sources[0], [(dest, follows) for dest in dests])


def reduce_in_a_loop(scene):
    """Each trip adds to one destination."""
    reducer = draw_reducer(scene, kinds=[kind for kind in KINDS if kind in _CONTINUABLE])
    shape = scene.draws.shape(scene.tile_size // 2)
    dims = _draw_dims(scene, len(shape))
    dests = _make_dests(scene, reducer, _get_result_shape(scene, shape, dims), [], clear=False)
    trips = 3 if scene.runs <= 3 else 1
    with scene.program.loop(0, scene.hide(trips)) as trip, scene.region(trip, trips):
        sources = [scene.make(shape, each, reducer.styles) for each in reducer.sources]
        reductions.reduce(scene.program, reducer, sources, dests, dims, clear=False)
    scene.reach("feature", "clear = false")
    _note_results(scene, "reduce", reducer, sources[0], dests)


def reduce_side_by_side(scene):
    """Reductions with nothing between them, which may share their shuffles and their barrier."""
    draws = scene.draws
    scene.reach("feature", "reductions side by side")
    shape = draws.shape(scene.tile_size // 2)
    dims = _draw_dims(scene, len(shape))
    result_shape = _get_result_shape(scene, shape, dims)
    problems, shared = [], None
    for _ in range(draws.randint(2, 3)):
        sources = [shared] if shared and draws.chance(0.6) else []
        reducer = draw_reducer(scene, sources[0].element if sources else None)
        for element in reducer.sources[len(sources) :]:
            sources.append(scene.make(shape, element, reducer.styles, scopes=["fragment"]))
        clear, styles = _draw_clear(scene, reducer), get_start_styles(reducer)
        dests = [
            scene.make(result_shape, element, styles, scopes=["fragment"], is_read=not clear)
            for element in reducer.dests
        ]
        problems.append((reducer, sources, dests, clear))
        shared = sources[0]
    for reducer, sources, dests, clear in problems:
        reductions.reduce(scene.program, reducer, sources, dests, dims, clear)
    for reducer, sources, dests, _ in problems:
        _note_results(scene, "reduce", reducer, sources[0], dests)


def _draw_scan_flags(scene):
    return [flag for flag in ("exclusive", "reverse") if scene.feature(flag, 0.35)]


def _draw_position(scene, reducer):
    return scene.hide(scene.draws.choice([0, 7, 1000, 2**33])) if reducer.uses_position else None


def scan(scene):
    reducer, sources, dims = _draw_problem(scene, is_scan=True)
    shape = sources[0].shape
    is_in_place = reducer.sources == reducer.dests and scene.feature("scan in place", 0.5)
    dests = [] if is_in_place else _make_dests(scene, reducer, shape, sources)

    def make_carry(is_read):
        carry_shape, styles = _get_result_shape(scene, shape, dims), get_start_styles(reducer)
        return [scene.make(carry_shape, each, styles, is_read=is_read) for each in reducer.state]

    carry_in, carry_out = [], []
    if reducer.takes_carry and scene.feature("carry_in", 0.3):
        carry_in = make_carry(True)
    if reducer.takes_carry and scene.feature("carry_out", 0.3):
        carry_out = carry_in if carry_in and scene.draws.chance(0.5) else make_carry(False)
    at = _draw_position(scene, reducer) if scene.draws.chance(0.3) else None
    flags = _draw_scan_flags(scene)
    reductions.scan(scene.program, reducer, sources, dests, dims, flags, carry_in, carry_out, at)
    _note_results(scene, "scan", reducer, sources[0], dests or sources)
    scene.wrote(carry_out)


class _Tiling:
    """Cuts buffers in memory into tiles along one dimension; the last tile is ragged."""

    def __init__(self, scene, dims):
        draws = scene.draws
        self._scene = scene
        self._tile = draws.shape(scene.tile_size // 2, dims.rank)
        self._dim = draws.choice(dims)
        self._step = self._tile[self._dim]
        self._length = draws.randint(1, self._step * 4)
        self.shape = self._with(self._tile, self._length)

    def _with(self, others, along):
        return [along if dim == self._dim else each for dim, each in enumerate(others)]

    @contextlib.contextmanager
    def loop(self, is_reverse=False):
        """Gives the position of each tile."""
        program = self._scene.program
        length = self._scene.hide(self._length, 0.5)
        with program.loop(0, length, self._step) as at:
            if is_reverse:
                last = (self._length - 1) // self._step * self._step
                at = scalars.binary(program, "subi", last, at)
            left = scalars.binary(program, "subi", length, at)
            self._extents = self._with(
                self._tile, scalars.binary(program, "minsi", left, self._step)
            )
            self._origin = self._with([0] * len(self._tile), at)
            yield at

    def take(self, whole, *, is_read):
        """The current tile of a buffer: a slice of it, or of a copy."""
        scene = self._scene
        scope = scene.draws.choice(["fragment", *SCOPES])
        tile = scene.allocate(scope, self._tile, whole.element)
        if not tile:
            return buffers.view(scene.program, whole, self._origin, self._extents)
        if is_read:
            buffers.copy(scene.program, whole, tile, source_origin=self._origin)
        return buffers.view(scene.program, tile, [0] * tile.rank, self._extents)

    def put(self, part, whole):
        if part.root != whole.root:
            buffers.copy(self._scene.program, part, whole, dest_origin=self._origin)


def _begin(scene, reducer, shape, dims):
    scene.reach("feature", "reduce_begin")
    rows = math.prod(extent for dim, extent in enumerate(shape) if dim not in dims)
    return CarriedReduction(scene.program, reducer, dims, rows)


def _finish(scene, reduction, reducer, sources, shape, dims):
    clear = _draw_clear(scene, reducer)
    shape = _get_result_shape(scene, shape, dims)
    dests = _make_dests(scene, reducer, shape, sources, clear=clear)
    reduction.finish(dests, clear)
    _note_results(scene, "reduce", reducer, sources[0], dests)


def reduce_in_tiles(scene):
    reducer, dims = draw_reducer(scene), _draw_dims(scene)
    tiling = _Tiling(scene, dims)
    wholes = [
        scene.make(tiling.shape, element, reducer.styles, scopes=_IN_MEMORY)
        for element in reducer.sources
    ]
    reduction = _begin(scene, reducer, tiling.shape, dims)
    with tiling.loop() as at:
        tiles = [tiling.take(whole, is_read=True) for whole in wholes]
        reduction.update(tiles, at if reducer.uses_position else None)
    _finish(scene, reduction, reducer, tiles, tiling.shape, dims)


def reduce_in_pieces(scene):
    """Pieces of different lengths and scopes, some in loops, with results along the way."""
    draws, program = scene.draws, scene.program
    reducer, dims = draw_reducer(scene), _draw_dims(scene)
    shape = draws.shape(scene.tile_size // 2, dims.rank)
    kept = [dim for dim in range(dims.rank) if dim not in dims]
    reduction = _begin(scene, reducer, shape, dims)

    def update():
        is_other = draws.chance(0.5)
        extents = [
            draws.randint(1, extent + 1) if is_other and dim in dims else extent
            for dim, extent in enumerate(shape)
        ]
        sources = [
            scene.make(extents, element, reducer.styles, static=kept) for element in reducer.sources
        ]
        reduction.update(sources, _draw_position(scene, reducer))
        return sources

    sources = update()
    if draws.chance(0.3):
        _finish(scene, reduction, reducer, sources, shape, dims)
    if scene.runs <= 3 and draws.chance(0.5):
        with program.loop(0, scene.hide(2)) as trip, scene.region(trip, 2):
            inner = update()
            if draws.chance(0.3):
                _finish(scene, reduction, reducer, inner, shape, dims)
    else:
        update()
    _finish(scene, reduction, reducer, sources, shape, dims)


def scan_in_tiles(scene):
    """The reference knows nothing of the tiles and their carry: it scans the whole."""
    program = scene.program
    scene.reach("feature", "scan in tiles")
    reducer, dims = draw_reducer(scene), _draw_dims(scene, is_scan=True)
    tiling, flags = _Tiling(scene, dims), _draw_scan_flags(scene)
    sources, dests = (
        [scene.make(tiling.shape, each, reducer.styles, scopes=_IN_MEMORY) for each in elements]
        for elements in (reducer.sources, reducer.dests)
    )
    shape = _get_result_shape(scene, tiling.shape, dims)
    carry = [scene.allocate(scene.draws.choice(SCOPES[:2]), shape, each) for each in reducer.state]
    if not all(carry):
        return
    with program.text_only():
        for buffer, value in zip(carry, reducer.identity, strict=True):
            buffers.fill(program, buffer, scalars.constant(program, buffer.element, value))
        with tiling.loop("reverse" in flags) as at:
            tiles = [tiling.take(whole, is_read=True) for whole in sources]
            results = [tiling.take(whole, is_read=False) for whole in dests]
            at = at if reducer.uses_position else None
            reductions.scan(program, reducer, tiles, results, dims, flags, carry, carry, at)
            for part, whole in zip(results, dests, strict=True):
                tiling.put(part, whole)
    program.emit(None, reductions.predict_scan(reducer, sources, dests, dims, flags))
    _note_results(scene, "scan", reducer, sources[0], dests)
