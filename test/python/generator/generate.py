"""From a seed to a program, its arguments and what they must hold afterwards."""

import collections
import contextlib
import itertools
from dataclasses import dataclass

from . import accumulating_steps, elementwise_steps, gemm_steps, pipeline_steps, reducing_steps
from .draws import Draws
from .reference import Bounds, UnpredictableError
from .scene import Argument, Scene, WarpgroupScene, WholeTensorScene


@dataclass
class Case:
    text: str
    arch: str | None
    #: By name: an `Argument` or a number.
    arguments: dict
    #: By name, the `Bounds` of each array after the call.
    expected: dict
    #: The names of the arrays in which back ends may differ.
    unrepeatable: set
    reached: collections.Counter

    def describe(self):
        """The program, followed by comments that say how it is called."""
        notes = [f"{name} = {argument}" for name, argument in self.arguments.items()]
        notes += [f"arch = {self.arch}"] if self.arch else []
        return self.text + "".join(f"// {note}\n" for note in notes)


def _loop(scene):
    if scene.runs > 3:
        return _add_steps(scene, 1)
    scene.reach("feature", "loop")
    trips = scene.draws.choice([1, 2, 2, 3, 3])
    stop = scene.program.runtime(0) if scene.draws.chance(0.05) else scene.hide(trips)
    if scene.feature("while", 0.25):
        loop = scene.program.while_loop(0, stop)
    else:
        loop = scene.program.loop(0, stop, stages=scene.draws.choice([0, 0, 2, 3]))
    with loop as trip, scene.region(trip, trips):
        return _add_steps(scene, scene.draws.randint(1, 2))


def _pipeline(scene):
    pipeline_steps.fetch_tiles(scene, lambda: _add_steps(scene, 1))


def _branch(scene):
    scene.reach("feature", "if")
    condition = elementwise_steps.draw_condition(scene)
    with scene.program.when(condition), scene.region():
        _add_steps(scene, 1)
    if scene.draws.chance(0.3):
        with scene.program.otherwise(condition), scene.region():
            _add_steps(scene, 1)


_STEPS = {
    reducing_steps.reduce: 22,
    reducing_steps.scan: 16,
    reducing_steps.reduce_and_broadcast: 7,
    reducing_steps.reduce_in_a_loop: 3,
    reducing_steps.reduce_side_by_side: 4,
    reducing_steps.reduce_in_tiles: 4,
    reducing_steps.reduce_in_pieces: 3,
    reducing_steps.scan_in_tiles: 3,
    accumulating_steps.accumulate: 14,
    accumulating_steps.warp_reduce: 2,
    accumulating_steps.atomic: 3,
    elementwise_steps.parallel: 14,
    elementwise_steps.copy: 5,
    elementwise_steps.fill: 2,
    elementwise_steps.per_thread: 5,
    gemm_steps.gemm: 6,
    pipeline_steps.multiply_tiles: 3,
    _pipeline: 4,
    _loop: 7,
    _branch: 4,
}


def _add_steps(scene, count):
    for step in scene.draws.choices(list(_STEPS), list(_STEPS.values()), k=count):
        step(scene)


def _draw_launch(draws):
    scene = Scene(draws)
    _add_steps(scene, draws.choice([1, 1, 2, 2, 3, 3, 4, 5]))
    scene.publish_all()
    return scene


def _draw_product(draws):
    """A product that wgmma may take, at times in a loop, and what goes on from it."""
    scene = WarpgroupScene(draws)
    with contextlib.ExitStack() as stack:
        if draws.chance(0.3):
            trip = stack.enter_context(scene.program.loop(0, scene.hide(2)))
            stack.enter_context(scene.region(trip, 2))
        pipeline_steps.multiply_tiles(scene)
        _add_steps(scene, draws.choice([0, 1, 1, 2]))
    scene.publish_all()
    return scene


def _draw_whole_tensor_ops(draws):
    scene = WholeTensorScene(draws)
    for _ in range(draws.choice([1, 1, 1, 2, 3])):
        step = draws.choice([reducing_steps.reduce, reducing_steps.scan])
        scene.reach("outside a launch", step.__name__)
        step(scene)
    return scene


def _finish_case(scene):
    program = scene.program
    arrays = {key: each for key, each in program.arguments.items() if isinstance(each, Argument)}
    contents = {each: Bounds.exactly(each.values.copy()) for each in arrays.values()}
    memory = {buffer: contents[each] for buffer, each in arrays.items()}
    program.predict(memory)
    return Case(
        program.get_text(),
        "sm_80" if scene.feature("sm_80", 0.15) else None,
        {value.name: argument for value, argument in program.arguments.items()},
        {buffer.name: bounds for buffer, bounds in memory.items()},
        {buffer.name for buffer in memory if buffer.root in scene.unrepeatable},
        scene.reached,
    )


def generate(seed):
    # Settled once, or the kind of program that is more often drawn again would be rare.
    (draw,) = Draws(seed).choices(
        [_draw_whole_tensor_ops, _draw_product, _draw_launch], [10, 9, 81]
    )
    attempts = itertools.count()
    while True:
        with contextlib.suppress(UnpredictableError):
            return _finish_case(draw(Draws(f"{seed}/{next(attempts)}")))
