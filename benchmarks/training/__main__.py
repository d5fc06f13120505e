"""Times training steps of three models: eagerly, with Inductor and with Tilefold's back end."""

import argparse
import contextlib
import itertools
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.command import parse_comparison, quote_command
from benchmarks.results import save_json
from benchmarks.training.results import MODELS, TrainingRun
from benchmarks.worker import Worker

_COMMAND = "python -m benchmarks.training"
_SECONDS = 900


def _measure(
    workers: dict[tuple[str, str], Worker], folder: Path, options: argparse.Namespace
) -> TrainingRun:
    """The workers may compile at once, but train one at a time."""

    def call(pair: tuple[str, str], name: str, *rest: object) -> Any:
        return workers[pair].call(name, *pair, options.simulate, *rest, seconds=_SECONDS)

    run = TrainingRun(quote_command(_COMMAND), "", options.simulate)
    with ThreadPoolExecutor(options.jobs) as threads:
        devices = [threads.submit(call, x, "compile_ahead", folder.joinpath(*x)) for x in workers]
    for pair, device in zip(workers, devices, strict=True):
        try:
            run.device = device.result()
            run.trainings.append(call(pair, "measure_training"))
        except RuntimeError as error:
            run.errors.append(f"{', '.join(pair)}: {error}")
        workers[pair].close()
        if options.json:
            save_json(run, options.json)
    return run


def main() -> int:
    options = parse_comparison(_COMMAND, __doc__, MODELS, jobs=1)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        workers = {
            pair: stack.enter_context(contextlib.closing(Worker("benchmarks.training.measure")))
            for pair in itertools.product(options.names, options.contenders)
        }
        run = _measure(workers, Path(folder), options)
    if run.trainings:
        print(f"On {run.device}.", run.format_losses(), run.format_table(), sep="\n\n")
    print("", *run.summarize(), sep="\n")
    return int(bool(run.summarize()))


if __name__ == "__main__":
    sys.exit(main())
