"""The result of `topk`."""

from typing import Any, NamedTuple


class TopK(NamedTuple):
    """The fields have PyTorch's names."""

    values: Any
    indices: Any
