"""The result of `topk`."""

from typing import TYPE_CHECKING, Any, Generic, NamedTuple

# Python 3.10 cannot make a named tuple generic, so only a type checker sees it as one.
if TYPE_CHECKING:
    from typing_extensions import TypeVar

    _Array = TypeVar("_Array", default=Any)

    class TopK(NamedTuple, Generic[_Array]):
        values: _Array
        indices: _Array

else:

    class TopK(NamedTuple):
        """What `red.topk` gives, with PyTorch's names for the fields.

        Attributes:
            values: The chosen elements of each slice, from the best to the worst.
            indices: Their positions in the slice, as `int64`.

        Example:
            >>> red.topk([2, 9, 4], 2).indices
            array([1, 2])
        """

        values: Any
        indices: Any
