from typing import Protocol


class StreamLike(Protocol):
    """A stream of ours, or of PyTorch, CuPy, Numba or cuda.core."""

    def __cuda_stream__(self) -> tuple[int, int]: ...
