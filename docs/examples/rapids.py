"""RMM, cuda.core and Warp on one pool."""

import cuda.core
import rmm
import warp

import millpond

millpond.rmm.install()  # before importing cuDF or cuML
millpond.cuda_core.install()  # in each thread that uses cuda.core
millpond.warp.install()

device = cuda.core.Device()
device.set_current()
blocks = [
    rmm.DeviceBuffer(size=1000),
    device.allocate(1000, stream=device.default_stream),
    warp.zeros(1000, dtype=warp.uint8),
]
print(millpond.current_device_resource().usage().live)  # 3000
