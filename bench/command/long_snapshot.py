"""Writes a large PyTorch snapshot, opcode by opcode: pickle.dump would need it all in memory."""

import pickle
import random
import struct

STACKS, DEPTH, FRAMES = 20_000, 60, 5_000
# Versions of PyTorch differ in what their entries share.
SHAPES = "stacks", "frames", "names"
TURN = b"TURN"


def text(words):
    return pickle.SHORT_BINUNICODE + bytes([len(words)]) + words.encode()


def integer(number):
    return pickle.LONG1 + b"\x08" + struct.pack("<q", number)


def dictionary(*items):
    start = pickle.EMPTY_DICT + pickle.MEMOIZE + pickle.MARK
    return start + b"".join(items) + pickle.SETITEMS


def listing(items):
    start = pickle.EMPTY_LIST + pickle.MEMOIZE + pickle.MARK
    return start + b"".join(items) + pickle.APPENDS


class Memo:
    """Values that are written once, and then referred to."""

    def __init__(self):
        self.definitions, self.references = [], {}

    def share(self, value, is_memoized=False):
        if value not in self.references:
            index = len(self.definitions)
            self.definitions.append(value if is_memoized else value + pickle.MEMOIZE)
            self.references[value] = (
                pickle.BINGET + bytes([index])
                if index < 256
                else pickle.LONG_BINGET + struct.pack("<I", index)
            )
        return self.references[value]

    def text(self, words):
        return self.share(text(words))


def make_stacks(memo, shared):
    def frame(number):
        folder = "/src" if number < 50 else "/env/site-packages/torch/nn"
        whole = dictionary(
            *(memo.text("name"), memo.text(f"function_{number // 5}")),
            *(memo.text("filename"), memo.text(f"{folder}/file_{number // 25}.py")),
            *(memo.text("line"), pickle.BININT2 + struct.pack("<H", number + 1)),
        )
        return whole if shared == "names" else memo.share(whole, True)

    frames = [frame(number) for number in range(FRAMES)]
    choose = random.Random(1)
    paths = [[choose.randrange(50)] + choose.sample(range(50, FRAMES), DEPTH - 1)]
    while len(paths) < STACKS:
        kept = choose.choice(paths)[: choose.randrange(DEPTH - 1)] or [
            choose.randrange(50)
        ]
        paths.append(kept + choose.sample(range(50, FRAMES), DEPTH - len(kept)))
    stacks = [listing(frames[number] for number in reversed(path)) for path in paths]
    return [memo.share(each, True) for each in stacks] if shared == "stacks" else stacks


def write_long_snapshot(path, calls, size, shared):
    """Repeats `calls`, each (action, address, bytes), to fill about `size` bytes."""
    memo = Memo()
    keys = [
        memo.text(key)
        for key in ("action", "addr", "size", "stream", "time_us", "frames")
    ]
    actions = {
        "allocate": [memo.text("alloc")],
        "free": [memo.text("free_requested"), memo.text("free_completed")],
    }
    stacks = make_stacks(memo, shared)
    entries = []
    for index, (action, address, length) in enumerate(calls):
        time = pickle.LONG1 + b"\x08" + struct.pack("<I", index) + TURN
        for name in actions[action]:
            values = (
                name,
                integer(address),
                integer(length),
                pickle.BININT1 + b"\0",
                time,
            )
            pairs = zip(keys, [*values, stacks[index % STACKS]])
            entries.append(dictionary(*(key + value for key, value in pairs)))
    turn = pickle.MARK + b"".join(entries) + pickle.APPENDS

    with open(path, "wb") as file:
        file.write(
            pickle.PROTO + b"\4" + pickle.EMPTY_DICT + pickle.MARK + text("shared")
        )
        file.write(pickle.MARK + b"".join(memo.definitions) + pickle.TUPLE)
        file.write(text("device_traces") + pickle.EMPTY_LIST * 2)
        numbers = (struct.pack("<I", each) for each in range(-(-size // len(turn))))
        file.writelines(turn.replace(TURN, number) for number in numbers)
        file.write(pickle.APPEND + pickle.SETITEMS + pickle.STOP)
    return path
