"""The command line of a package that generates programs from seeds and checks them."""

import argparse

from .campaign import run_campaign
from .coverage import find_unreached, format_counts


def _parse_arguments(package, description):
    parser = argparse.ArgumentParser(prog=f"python -m {package}", description=description)
    parser.add_argument("--count", type=int, default=1000, help="how many programs")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=1, help="how many processes")
    parser.add_argument(
        "--backends",
        nargs="+",
        choices=["sim", "nvvm", "cuda"],
        default=["sim"],
        help="a GPU back end is compared with the simulator too",
    )
    parser.add_argument("--show", type=int, metavar="SEED", help="only print this seed's program")
    return parser.parse_args()


def main(package, description, generate, check_seed, goals):
    def print_failure(seed, failure):
        # A fault of the generator itself leaves no program to show.
        print(f"seed {seed}: {failure}", flush=True)
        if not failure.startswith("Traceback"):
            print(generate(seed).describe(), flush=True)

    options = _parse_arguments(package, description)
    if options.show is not None:
        print(generate(options.show).describe(), end="")
        return 0
    seeds = range(options.first_seed, options.first_seed + options.count)
    outcome = run_campaign(check_seed, seeds, options.backends, options.workers, print_failure)
    print(format_counts(outcome.reached, goals))
    for group, name in find_unreached(outcome.reached, goals):
        print(f"not reached: {group}: {name}")
    passed = len(seeds) - len(outcome.failures)
    print(f"{passed} of {len(seeds)} programs passed on {', '.join(options.backends)}")
    if outcome.failures:
        print("failing seeds:", *sorted(outcome.failures))
    return 1 if outcome.failures else 0
