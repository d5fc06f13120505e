"""Checks many seeds in worker processes, which a crash or a hang of the compiler cannot stop."""

import collections
import multiprocessing
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import tilefold

_PATIENCE_SECONDS = 300


@dataclass
class Outcome:
    #: What went wrong, by seed.
    failures: dict = field(default_factory=dict)
    reached: collections.Counter = field(default_factory=collections.Counter)

    def assert_all_pass(self, package):
        failures = [f"seed {seed}: {failure}" for seed, failure in sorted(self.failures.items())]
        hint = f"`python -m {package} --show SEED` prints one"
        assert not failures, "\n".join([*failures, hint])


def _serve(connection, check_seed, backends):
    tilefold.disable_cache()
    while (seed := connection.recv()) is not None:
        try:
            connection.send((None, check_seed(seed, backends)))
        except (AssertionError, tilefold.CompileError, tilefold.SimulationError) as error:
            connection.send((f"{type(error).__name__}: {error}", {}))
        except Exception:
            connection.send((traceback.format_exc(), {}))


class _Worker:
    def __init__(self, check_seed, backends):
        # A forked process could not use CUDA.
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        arguments = theirs, check_seed, backends
        self._process = context.Process(target=_serve, args=arguments, daemon=True)
        self._process.start()
        theirs.close()

    def check(self, seed):
        """What went wrong, if anything, and what the program reached."""
        try:
            self._connection.send(seed)
            if self._connection.poll(_PATIENCE_SECONDS):
                return self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            return f"the process died with exit code {self._process.exitcode}", {}
        self.stop()
        return f"no answer in {_PATIENCE_SECONDS} s", {}

    def is_alive(self):
        return self._process.is_alive()

    def stop(self):
        self._process.kill()
        self._process.join()
        self._connection.close()


def run_campaign(check_seed, seeds, backends=("sim",), workers=1, on_failure=lambda *_: None):
    """`check_seed(seed, backends)` raises an error, or counts what the seed's program reached."""
    waiting = collections.deque(seeds)

    def work():
        results, worker = [], _Worker(check_seed, backends)
        try:
            while True:
                try:
                    seed = waiting.popleft()
                except IndexError:
                    return results
                failure, reached = worker.check(seed)
                results.append((seed, failure, reached))
                if failure:
                    on_failure(seed, failure)
                # After a fault on the GPU, every later call of that process fails.
                if not worker.is_alive() or (failure and set(backends) != {"sim"}):
                    worker.stop()
                    worker = _Worker(check_seed, backends)
        finally:
            worker.stop()

    outcome = Outcome()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for future in [pool.submit(work) for _ in range(workers)]:
                for seed, failure, reached in future.result():
                    outcome.reached.update(reached)
                    if failure:
                        outcome.failures[seed] = failure
        finally:
            waiting.clear()
    return outcome
