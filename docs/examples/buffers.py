"""Counts and logs what a Python program allocates."""

import numpy as np

import millpond

millpond.set_current_device_resource("statistics | logging(run.csv) | pool(max=1GiB)")
stack = millpond.current_device_resource()
counter = millpond.find_layer(stack, millpond.StatisticsAdaptor)

values = np.arange(1000.0)
with counter.scope() as scope, millpond.label("upload"):
    buffer = millpond.DeviceBuffer.from_host(values, millpond.Stream())

assert scope.statistics().bytes.peak == stack.usage().live == values.nbytes
assert np.array_equal(np.frombuffer(buffer.tobytes()), values)

del buffer
stack.trim()
assert stack.usage().reserved == 0

millpond.set_current_device_resource("limiting(8GiB) | pool(initial=1GiB)")

limited = millpond.LimitingAdaptor(millpond.PoolResource(initial="1GiB"), "8GiB")
with millpond.scoped_resource(limited):
    buffer = millpond.DeviceBuffer(1000)

assert limited.used == buffer.size
