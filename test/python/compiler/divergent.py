"""Random thread-level programs, and what they give when all threads keep in step."""

import random

import numpy as np

SIZE = 160
BUFFERS = ["y", "s", "f"]


class Program:
    """Each method appends text, and gives a function that runs it for the threads in a mask."""

    def __init__(self, seed, threads):
        self.draw, self.threads = random.Random(seed), threads
        self.lines, self.values = ["%t = tile.thread_id"], {"%t": np.arange(threads)}
        self.memory = {}
        #: Values that are the same in all threads that see them, and values that all differ.
        self.uniform, self.distinct = ["%n"], ["%t"]
        self._run, _ = self._block(["%t"], depth=3)

    def predict(self, n, start):
        self.values["%n"] = np.full(self.threads, n)
        self.memory = {name: start.copy() for name in BUFFERS}
        self._run(np.ones(self.threads, bool))
        return self.memory

    def _name(self):
        self.values[name := f"%v{len(self.values)}"] = np.zeros(self.threads, np.int64)
        return name

    def _get(self, name):
        return self.values[name] if name in self.values else np.full(self.threads, int(name[2:]))

    def _set(self, name, mask, new):
        self.values[name] = np.where(mask, new, self.values[name])

    def _compute(self, steps, op, function, a, b):
        self.lines.append(f"{(name := self._name())} = arith.{op} {a}, {b} : index")
        steps.append(lambda mask: self._set(name, mask, function(self._get(a), self._get(b))))
        return name

    def _constant(self, *choices):
        return f"%c{self.draw.choice(choices)}"

    def _low_bits(self, steps, names, *masks):
        value = self.draw.choice(names)
        return self._compute(steps, "andi", np.bitwise_and, value, self._constant(*masks))

    def _own_index(self, steps):
        """No two threads have the same."""
        index = self.draw.choice(self.distinct)
        for _ in range(self.draw.choice([0, 0, 1, 1, 2])):
            other = self.draw.choice([self._constant(1, 2, 16, 33), self.draw.choice(self.uniform)])
            choices = [("addi", np.add), ("subi", np.subtract), ("xori", np.bitwise_xor)]
            op, function = self.draw.choice(choices)
            if self.draw.random() < 0.2:
                op, function, other = "muli", np.multiply, self._constant(2, 3)
            index = self._compute(steps, op, function, index, other)
        return index

    def _load(self, steps, names):
        is_own = self.draw.random() < 0.7
        index = self._own_index(steps) if is_own else self._low_bits(steps, names, 0, 31, 255)
        buffer, word, name = self.draw.choice(BUFFERS), self._name(), self._name()
        self.lines.append(f"{word} = tile.load %{buffer}[{index}] : !{buffer}")
        self.lines.append(f"{name} = arith.index_cast {word} : i64 to index")

        def load(mask):
            at = self._get(index)
            self._set(name, mask, self.memory[buffer][at % SIZE] * (at == at % SIZE))

        steps.append(load)
        return self._compute(steps, "addi", np.add, name, self.draw.choice(names))

    def _store(self, steps, names):
        index, buffer, word = self._own_index(steps), self.draw.choice(BUFFERS), self._name()
        value = self.draw.choice(names[-3:])
        self.lines.append(f"{word} = arith.index_cast {value} : index to i64")
        self.lines.append(f"tile.store {word}, %{buffer}[{index}] : !{buffer}")

        def store(mask):
            at = self._get(index)
            mask = mask & (at == at % SIZE)
            self.memory[buffer][at[mask]] = self._get(value)[mask]

        steps.append(store)
        return value

    def _condition(self, steps, names):
        value = self.draw.choice(["%t", "%t", "%n", self._low_bits(steps, names, 1, 31)])
        limit = self.draw.choice([self._constant(1, 5, 16, 20, 33), self.draw.choice(self.uniform)])
        predicate, function = self.draw.choice([("slt", np.less)] * 3 + [("eq", np.equal)])
        return self._compute(steps, f"cmpi {predicate},", function, value, limit)

    def _branch(self, steps, names, depth):
        condition, result = self._condition(steps, names), self._name()
        self.lines.append(f"{result} = scf.if {condition} -> index {{")
        sides = []
        for closing in ("} else {", "}"):
            sides.append(self._block(names, depth, least=0 if sides else 2))
            self.lines += [f"scf.yield {sides[-1][1]} : index", closing]

        def branch(mask):
            holds = self._get(condition) != 0
            for (run, last), active in zip(sides, (mask & holds, mask & ~holds), strict=True):
                run(active)
                self._set(result, active, self._get(last))

        steps.append(branch)
        return result

    def _loop(self, steps, names, depth):
        start, end, step, known = self.draw.choice(
            [
                ("%c0", self._constant(0, 2, 3), 1, self.uniform),
                ("%c0", self._low_bits(steps, ["%n"], 3), 1, self.uniform),
                ("%c0", self._low_bits(steps, names, 3), 1, self.uniform),
                ("%t", self._constant(50, 100), self.draw.choice([24, self.threads + 9]), None),
                ("%t", self._constant(2 * self.threads + 5), self.threads, None),
            ]
        )
        known, initial = known or self.distinct, self.draw.choice(names)
        iv, carried, result = self._name(), self._name(), self._name()
        is_while = self.draw.random() < 0.3
        pair = "(index, index)"
        if is_while:
            i, c, goes, more = (self._name() for _ in range(4))
            self.lines += [
                f"{self._name()}, {result} = scf.while ({i} = {start}, {c} = {initial})",
                f": {pair} -> {pair} {{ {goes} = arith.cmpi slt, {i}, {end} : index",
                f"scf.condition({goes}) {i}, {c} : index, index",
                f"}} do {{ ^bb0({iv}: index, {carried}: index):",
                f"{more} = arith.addi {iv}, %c{step} : index",
            ]
        else:
            self.lines.append(f"{result} = scf.for {iv} = {start} to {end} step %c{step}")
            self.lines.append(f"iter_args({carried} = {initial}) -> index {{")
        known.append(iv)
        run, last = self._block([*names, iv, carried], depth)
        known.pop()
        yielded = f"{more}, {last} : index, index" if is_while else f"{last} : index"
        self.lines.append(f"scf.yield {yielded} }}")

        def loop(mask):
            self._set(iv, mask, self._get(start))
            self._set(carried, mask, self._get(initial))
            while (active := mask & (self._get(iv) < self._get(end))).any():
                run(active)
                self._set(carried, active, self._get(last))
                self._set(iv, active, self._get(iv) + step)
            self._set(result, mask, self._get(carried))

        steps.append(loop)
        return result

    def _block(self, names, depth, least=2):
        steps, names = [], list(names)
        for _ in range(self.draw.randint(least, least + 2)):
            if depth and self.draw.random() < 0.2 * depth:
                nest = self.draw.choice([self._branch, self._loop])
                names.append(nest(steps, names, depth - 1))
            else:
                names.append(self.draw.choice([self._load, self._store])(steps, names))
        if depth == 3:
            self._store(steps, names)
        return lambda mask: [step(mask) for step in steps], names[-1]
