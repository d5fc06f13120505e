"""What the benchmarks' command lines share."""

import argparse
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from benchmarks.results import COMPILERS


def read_json_path(text: str) -> Path:
    path = Path(text)
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path


def quote_command(command: str) -> str:
    """Without `--json`, whose path would mean nothing to a reader of the published page."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--json")
    return shlex.join([*command.split(), *parser.parse_known_args()[1]])


def parse_comparison(
    command: str, description: str | None, names: Iterable[str], jobs: int
) -> argparse.Namespace:
    """Read the options of a comparison of compilers. Its `names` are those that were picked."""
    parser = argparse.ArgumentParser(prog=command, description=description)
    add = parser.add_argument
    add("--only", nargs="+", type=re.compile, default=[""], metavar="REGEX", help="picks by name")
    add("--contenders", nargs="+", choices=COMPILERS, default=COMPILERS)
    add(
        "--jobs",
        type=int,
        default=jobs,
        help="processes that compile at once; default: %(default)s",
    )
    add("--simulate", action="store_true", help="small sizes on the CPU, whose times mean nothing")
    add("--json", type=read_json_path, metavar="FILE", help="for python -m benchmarks.publish")
    options = parser.parse_args()
    options.names = [name for name in names if any(re.search(x, name) for x in options.only)]
    options.contenders = [name for name in COMPILERS if name in options.contenders]
    if not options.names:
        parser.error("--only matches no name")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    return options
