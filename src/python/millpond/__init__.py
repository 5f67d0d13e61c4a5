"""Stream-ordered GPU memory resources. Importing this does not start CUDA."""

from ._core import __version__, device_is_simulated, gpu_is_available
from ._paths import include_dir, library_path

__all__ = [
    "__version__",
    "device_is_simulated",
    "gpu_is_available",
    "include_dir",
    "library_path",
]
