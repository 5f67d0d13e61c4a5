"""Gives a program a device on which it runs out of memory for one known cause."""

import itertools
import random
from collections import namedtuple

from allocators import Arena, Pages, Segments
from programs import GIB, MIB, SURGES, Program

CAUSES = "leak", "leak", "need", "limit", "outside", "fragmentation"
Event = namedtuple("Event", "action address size site step reserved")


def live_curve(calls, is_mended):
    sizes, live, curve = {}, 0, []
    for call in calls:
        if call.size:
            sizes[call.block] = call.size
            live += call.size
        elif is_mended or not call.is_forgotten:
            live -= sizes[call.block]
        curve.append(live)
    return curve


class Run:
    """Plays a program until a request fails. A mended program has no leak."""

    def __init__(self, case, allocator, is_mended=False):
        self.allocator = allocator
        self.events, self.live, self.failed_call = [], {}, None
        for index, call in enumerate(case.program.calls):
            if index == case.intrusion:
                allocator.bound = case.bound
            if index == case.caught_at:
                self.note("fail", 0, 2 * case.total, (70, "autotune"), call.step)
            if not call.size:
                if is_mended or not call.is_forgotten:
                    self.free(call.block, call.step)
            elif not self.allocate(call):
                self.failed_call = index
                self.failure = self.events[-1]
                self.live_at_failure = dict(self.live)
                return

    def note(self, *facts):
        self.events.append(Event(*facts, self.allocator.reserved))

    def allocate(self, call):
        address = self.allocator.allocate(call.size)
        self.note(
            "allocate" if address else "fail",
            address or 0,
            call.size,
            call.site,
            call.step,
        )
        if address:
            self.live[call.block] = self.events[-1]
        return address

    def free(self, block, step):
        born = self.live.pop(block)
        self.allocator.free(born.address, born.size)
        self.note("free", born.address, born.size, None, step)


class Case:
    def __init__(self, seed):
        self.seed, self.cause = seed, CAUSES[seed % len(CAUSES)]
        for attempt in itertools.count():
            self.random = random.Random(f"{seed} {attempt}")
            if self.plant():
                break
        self.finish()

    def plant(self):
        """False unless the cause is the true one, as runs without it show."""
        pick, between = self.random.choice, self.random.uniform
        fault = {"leak": "leak", "fragmentation": "holes"}.get(self.cause) or pick(
            SURGES
        )
        self.barrier = {"need": "device", "limit": "cap", "outside": "outside"}.get(
            self.cause
        ) or pick(["device", "device", "cap", "outside"])
        intrudes = self.cause == "outside" and self.random.random() < 0.3
        self.program = program = Program(
            self.random.random(), None if intrudes else fault
        )
        calls = program.calls
        curve, mended = live_curve(calls, False), live_curve(calls, True)
        self.mended = mended

        model = pick(
            [Segments, Arena] if fault == "holes" else [Pages, Segments, Arena]
        )
        self.intrusion = None
        if intrudes:
            model, self.intrusion = Pages, int(len(calls) * between(0.3, 0.9))
            low, high = curve[self.intrusion], max(mended[self.intrusion :])
        elif fault == "leak":
            low, high = max(mended) * 1.02, max(curve)
        elif fault == "holes":
            low, high = max(curve), max(curve) * 1.15
        else:
            low, high = max(curve[: program.onset]), max(mended)
        self.bound = int(between(low, high))
        if not low < self.bound < high or not GIB // 2 < self.bound < 150 * GIB:
            return False

        self.cap = self.bound if self.barrier == "cap" else None
        self.total = self.bound + min(600 * MIB, self.bound // 12)
        self.offered = self.bound
        if self.barrier != "device":
            self.total = int(max(curve) * between(1.2, 3)) + 2 * GIB
        if self.cap:
            self.offered = self.total - 600 * MIB
        first_bound = self.total if intrudes else self.bound
        self.caught_at = pick([None, None, self.random.randrange(len(calls))])

        self.run = run = Run(self, model(first_bound))
        if run.failed_call is None or run.failed_call < (program.onset or 0):
            return False
        self.need = sum(each.size for each in run.live.values()) + run.failure.size
        self.leaked = [run.live[block] for block in program.leaked if block in run.live]
        self.leaked = [each for each in self.leaked if each.step < run.failure.step]
        if not self.has_shown_its_cache():
            return False
        fails_mended = Run(self, model(first_bound), True).failed_call is not None
        if fault == "leak":
            rounds = len({each.step for each in self.leaked})
            is_large = sum(each.size for each in self.leaked) > self.bound / 50
            return not fails_mended and rounds >= 3 and is_large
        if fault == "holes":
            return fails_mended and self.need < self.bound - 4 * MIB
        return fails_mended and self.need > self.bound

    def has_shown_its_cache(self):
        """A cache that is still filling for the first time leaves the record of a leak."""
        program, step = self.program, self.run.failure.step
        return not program.cache or step < 1 or step > 1.2 * program.cache_entries + 1

    def latest_start(self):
        """Of a record that shows the cache's last clearing, without which it is a leak too."""
        program, step = self.program, self.run.failure.step
        if program.cache != "is cleared" or step < 1:
            return self.failure_event
        cleared = (step - 1) // program.cache_entries * program.cache_entries
        return next(
            at for at, each in enumerate(self.run.events) if each.step >= cleared - 2
        )

    def finish(self):
        """The failure kills the program, or unwinds it, or is caught."""
        run, step = self.run, self.run.failure.step
        self.failure_event = len(run.events) - 1
        ending = self.random.choice(["killed", "unwinds", "exits", "goes on"])
        if ending != "killed":
            for block, born in reversed(list(run.live.items())):
                if ending == "exits" or born.step == step:
                    run.free(block, step)
        if ending == "goes on":
            for call in self.program.calls[:1] * 3:
                small = call._replace(block=0, size=4096, step=step + 1)
                if run.allocator.reserved >= 2 * MIB and run.allocate(small):
                    run.free(0, step + 1)
                else:
                    run.events.pop()
