"""Models of allocators, which decide when a program runs out of memory."""

import bisect

from programs import MIB


def round_up(size, grain):
    return -(-size // grain) * grain


class Pages:
    """Maps pages where they are needed, so nothing is lost to fragmentation."""

    def __init__(self, bound):
        self.bound, self.live, self.reserved = bound, 0, 0
        self.next_address = 0x7000_0000_0000

    def allocate(self, size):
        size = round_up(size, 512)
        if round_up(self.live + size, 2 * MIB) > self.bound:
            self.reserved = round_up(self.live, 2 * MIB)
            return None
        self.live += size
        self.reserved = max(self.reserved, round_up(self.live, 2 * MIB))
        self.next_address += size
        return self.next_address - size

    def free(self, _address, size):
        self.live -= round_up(size, 512)


class Segments:
    """Best fit within segments, which go back only when they are wholly free."""

    def __init__(self, bound):
        self.bound, self.reserved = bound, 0
        self.next_address = 0x7000_0000_0000
        self.segments = {}
        self.by_size, self.starts, self.ends = [], {}, {}

    def add_hole(self, address, size):
        bisect.insort(self.by_size, (size, address))
        self.starts[address], self.ends[address + size] = size, address

    def take_hole(self, address):
        size = self.starts.pop(address)
        del self.ends[address + size]
        del self.by_size[bisect.bisect_left(self.by_size, (size, address))]
        return size

    def grow(self, size):
        size = round_up(size, 20 * MIB if MIB < size < 10 * MIB else 2 * MIB)
        if self.reserved + size > self.bound:
            for address, whole in list(self.segments.items()):
                if self.starts.get(address) == whole:
                    self.reserved -= self.take_hole(address)
                    del self.segments[address]
        if self.reserved + size > self.bound:
            return False
        self.segments[self.next_address] = size
        self.add_hole(self.next_address, size)
        self.next_address += size + 2 * MIB
        self.reserved += size
        return True

    def allocate(self, size):
        size = round_up(size, 512)
        if (not self.by_size or self.by_size[-1][0] < size) and not self.grow(size):
            return None
        _, address = self.by_size[bisect.bisect_left(self.by_size, (size, 0))]
        rest = self.take_hole(address) - size
        if rest:
            self.add_hole(address + size, rest)
        return address

    def free(self, address, size):
        size = round_up(size, 512)
        if address + size in self.starts:
            size += self.take_hole(address + size)
        if address in self.ends:
            address = self.ends[address]
            size += self.take_hole(address)
        self.add_hole(address, size)


class Arena(Segments):
    """Takes all that it may at the start."""

    def __init__(self, bound):
        super().__init__(bound)
        self.reserved = bound // (2 * MIB) * 2 * MIB
        self.add_hole(self.next_address, self.reserved)
