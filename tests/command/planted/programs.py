"""Seeded programs, as lists of calls. Each has harmless habits, and may have one fault."""

import random
from collections import namedtuple

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

# A size of zero frees the block. A site is the user's line and the library's.
Call = namedtuple("Call", "block size site is_forgotten step")
CACHE_LINE, LEAK_LINE = 40, 90
SURGES = "long input", "growing input", "late state", "evaluation", "first pass", "load"


class Program:
    """`fault` is "leak", "holes", one of SURGES, or None for a steady program."""

    def __init__(self, seed, fault):
        self.random = random.Random(seed)
        self.fault = fault
        self.calls, self.blocks, self.step = [], 0, -1
        self.leaked = set()
        self.onset = None  # how many calls come before the fault can strike
        self.choose_habits()
        self.run()

    def spread(self, low, high):
        return low * (high / low) ** self.random.random()

    def choose_habits(self):
        chance, pick = self.random.random, self.random.choice
        self.steps = int(self.spread(8, 150))
        self.layers = int(self.spread(2, 40 if self.steps < 40 else 8))
        self.weight = self.spread(4 * MIB, 400 * MIB)
        self.activation = self.spread(4 * MIB, 400 * MIB)
        self.temporary = self.spread(0.2, 3)
        self.trains = self.fault == "late state" or chance() < 0.6
        self.variation = pick([0, 0, 0.1, 0.5])
        self.state_step = pick([0, 0, 1, self.steps // 3])
        self.cache = pick([None, None, "fills", "evicts", "is cleared", "saturates"])
        self.cache_entries = max(2, int(self.steps * self.random.uniform(0.1, 0.45)))
        self.cache_entry = self.activation * self.spread(0.02, 1)
        self.cached = {}
        self.turning_point = int(self.steps * self.random.uniform(0.5, 0.95))

        self.leak_size = 0
        self.leak_start = pick([0, 0, 0, self.steps // 3])
        self.leak_period = pick([1, 1, 1, 2, 5]) if self.steps > 30 else 1
        self.leak_varies = chance() < 0.5
        self.leak_kind = pick(["own line", "own line", "output", "activations"])
        if self.fault == "leak":
            self.leak_size = self.activation * self.spread(0.01, 2)
        elif chance() < 0.3:
            self.leak_size = self.spread(4, self.activation / 300)
            self.leak_kind = "own line"

    def allocate(self, size, line, library):
        self.blocks += 1
        size = max(4, int(size) // 4 * 4)
        self.calls.append(Call(self.blocks, size, (line, library), False, self.step))
        return self.blocks

    def free(self, *blocks):
        for block in blocks:
            self.calls.append(Call(block, 0, None, False, self.step))

    def keep(self, *blocks):
        """The program without its leak frees these here."""
        self.leaked.update(blocks)
        for block in blocks:
            self.calls.append(Call(block, 0, None, True, self.step))

    def strike(self):
        if self.onset is None:
            self.onset = len(self.calls)

    def run(self):
        casts = self.random.random() < 0.4
        self.weights = []
        for layer in range(self.layers * 3):
            if self.fault == "load" and layer == self.layers:
                self.strike()
            size = self.weight * (1, 4, 0.001)[layer % 3]
            staged = [self.allocate(size * 2, 10, "load")] if casts else []
            self.allocate(size, 11, "to")
            self.weights.append(size)
            self.free(*staged)
        if self.fault == "load":
            return
        if self.random.random() < 0.4:
            self.warm_up()
        for step in range(self.steps):
            self.step = step
            if self.fault == "first pass":
                self.strike()
            self.take_step()
            if self.fault == "first pass":
                return

    def warm_up(self):
        trials = [
            self.allocate(self.activation * self.spread(0.01, 0.5), 15, "autotune")
            for _ in range(self.random.randint(1, 8))
        ]
        self.allocate(32 * MIB, 16, "workspace")
        self.free(*trials)

    def take_step(self):
        is_turning = self.step == self.turning_point
        scale = 1 - self.variation * self.random.random()
        if self.fault == "growing input":
            scale *= 1 + 3 * self.step / self.steps
        if self.fault == "long input" and is_turning:
            scale = self.spread(1.3, 8)
        if is_turning and self.fault in ("long input", "growing input", "evaluation"):
            self.strike()
        if self.fault == "holes" and is_turning:
            self.make_holes()
        if self.fault == "evaluation" and is_turning:
            self.evaluate()

        size = self.activation * scale
        leaks = (
            self.leak_size > 0
            and self.step >= self.leak_start
            and self.step % self.leak_period == 0
        )
        batch = self.allocate(size / 16, 20, "collate")
        saved = self.forward(size, self.trains or self.fault == "first pass")
        output = self.allocate(size / 2, 21, "head")
        if leaks and self.leak_kind == "own line":
            kept = self.leak_size * (scale if self.leak_varies else 1)
            self.keep(self.allocate(kept, LEAK_LINE, "clone"))
        self.use_cache(scale)
        if leaks and self.leak_kind == "activations":
            self.keep(*saved[::2])
            saved = saved[1::2]
        if self.trains:
            self.backward(saved, size)
        else:
            self.free(*saved)
        (self.keep if leaks and self.leak_kind == "output" else self.free)(output)
        self.free(batch)

    def forward(self, size, saves):
        saved = []
        for _ in range(self.layers):
            scores = self.allocate(size * self.temporary, 21, "attention")
            made = [
                self.allocate(size, 21, "linear"),
                self.allocate(size / 64, 21, "norm"),
            ]
            self.free(scores)
            if not saves:
                self.free(*saved)
                saved = []
            saved += made
        return saved

    def backward(self, saved, size):
        gradients = []
        for layer in range(self.layers):
            flowing = self.allocate(size, 30, "backward")
            gradients.append(self.allocate(self.weight, 30, "accumulate"))
            share = len(saved) // (self.layers - layer)
            self.free(flowing, *(saved.pop() for _ in range(share)))
        is_late = self.fault == "late state"
        if self.step == (self.turning_point if is_late else self.state_step):
            if is_late:
                self.strike()
            for weight in self.weights * 2:
                self.allocate(weight, 31, "state")
        self.free(self.allocate(self.weight, 31, "update"), *gradients)

    def use_cache(self, scale):
        if self.cache is None:
            return
        key = self.step
        if self.cache == "saturates":
            key = self.random.randrange(max(2, self.cache_entries // 3))
        if len(self.cached) >= self.cache_entries:
            if self.cache == "fills":
                return
            count = 1 if self.cache == "evicts" else len(self.cached)
            self.free(*(self.cached.pop(old) for old in list(self.cached)[:count]))
        if key not in self.cached:
            self.cached[key] = self.allocate(
                self.cache_entry * scale, CACHE_LINE, "cache"
            )

    def evaluate(self):
        size = self.activation * self.layers * self.spread(1, 6)
        self.free(*[self.allocate(size, 50, "logits") for _ in range(3)])

    def make_holes(self):
        """Frees most of many blocks, and then asks for one that no hole can take."""
        count = self.random.randint(20, 200)
        whole = (
            self.activation * self.layers * self.spread(3, 10)
            + self.weight * self.layers
        )
        arena = self.allocate(whole, 60, "staging")
        self.free(arena)
        pieces = [
            self.allocate(whole / count * self.random.uniform(0.5, 1), 61, "split")
            for _ in range(count)
        ]
        period = self.random.randint(2, 8)
        self.free(*(piece for index, piece in enumerate(pieces) if index % period))
        self.strike()
        self.free(
            self.allocate(whole * self.random.uniform(0.3, 0.6), 62, "concatenate")
        )
        self.free(*pieces[::period])
