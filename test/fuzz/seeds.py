"""Writes the fuzzer's first inputs into a folder: python test/fuzz/seeds.py FOLDER

Each has one function. They come from the examples, the manual, the lit files and the generator.
"""

import hashlib
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "test" / "python"))

from generator.generate import generate  # noqa: E402

GENERATED_PROGRAMS = 200
#: A longer input costs more time than it finds faults.
MOST_CHARACTERS = 6000
FUNCTION = re.compile(r"(?ms)^func\.func .*?^}\n")


def find_texts():
    for path in sorted([*ROOT.glob("examples/**/*.mlir"), *ROOT.glob("test/**/*.mlir")]):
        yield from re.split(r"(?m)^// ?---.*", path.read_text(encoding="utf-8"))
    for path in sorted(ROOT.glob("docs/**/*.md")):
        yield from re.findall(r"(?s)```mlir\n(.*?)```", path.read_text(encoding="utf-8"))
    for seed in range(GENERATED_PROGRAMS):
        yield generate(seed).describe()


def split_functions(text):
    """Each function keeps the aliases and reducers around it."""
    text = re.sub(r"(?m)^\s*//.*\n|^\n", "", text)
    shared = FUNCTION.sub("", text)
    return [shared + function for function in FUNCTION.findall(text)] or [text]


def rewrite(text, *flags):
    command = [ROOT / "build" / "bin" / "tile-opt", *flags]
    return subprocess.run(command, input=text, capture_output=True, encoding="utf-8").stdout


def find_seeds():
    programs = [each for text in find_texts() for each in split_functions(text)]
    yield from programs
    # The generic form can give an op operands and attributes that its own syntax cannot.
    yield from (rewrite(each, "--mlir-print-op-generic") for each in programs[::3])
    yield from (rewrite(each, "--tile-to-threads") for each in programs[1::10])


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for seed in find_seeds():
        if 0 < len(seed) <= MOST_CHARACTERS:
            (folder / hashlib.sha1(seed.encode()).hexdigest()).write_bytes(seed.encode())


if __name__ == "__main__":
    main()
