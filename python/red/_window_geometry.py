"""Where the windows of `moving` and `pool` lie."""

from collections.abc import Sequence
from typing import NamedTuple

from red._axes import resolve_axes
from red._dtypes import DType, is_float


class Slide(NamedTuple):
    """The windows along one axis. Window j starts at j * stride - before."""

    axis: int
    size: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def keeps_extent(self) -> bool:
        return self.stride == 1 and self.before + self.after == self.span - 1

    def count_windows(self, extent: int, ceil: bool) -> int:
        """The rule (C38) of `red.window`."""
        room = extent + self.before + self.after - self.span + ceil * (self.stride - 1)
        last = room // self.stride
        return max(last + (not ceil or last * self.stride < extent + self.before), 0)


class Windows(NamedTuple):
    """The clauses of `red.window` that say where its windows lie, and what counts in them."""

    slides: tuple[Slide, ...]
    ceil: bool = False
    min_count: int = 0
    count_padding: bool = False

    def resolve(self, rank: int) -> "Windows":
        """The same windows, with their axes counted from the start of so many."""
        if rank == 0:
            raise ValueError("expected an array with an axis for windows, found a number")
        numbers = resolve_axes([each.axis for each in self.slides], rank, "windows")
        pairs = zip(self.slides, numbers, strict=True)
        return self._replace(slides=tuple(each._replace(axis=number) for each, number in pairs))

    def find_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        """The shape of the results. The axes must be resolved."""
        found = list(shape)
        for slide in self.slides:
            extent = shape[slide.axis]
            found[slide.axis] = slide.count_windows(extent, self.ceil)
            if extent and not found[slide.axis]:
                raise ValueError(
                    f"expected a window that fits into axis {slide.axis} with its padding, found "
                    f"one that spans {slide.span} for {extent + slide.before + slide.after}"
                )
        return tuple(found)

    def move_to_end(self, axis: int, shape: Sequence[int]) -> "Windows | None":
        """The same windows once `axis` is the last. None if that would reorder their elements."""
        windows = self.resolve(len(shape))
        # An error must name the axis as the caller knows it.
        windows.find_shape(shape)
        if axis in sorted(each.axis for each in windows.slides)[:-1]:
            return None
        order = [*range(axis), *range(axis + 1, len(shape)), axis]
        moved = (each._replace(axis=order.index(each.axis)) for each in windows.slides)
        return self._replace(slides=tuple(moved))

    def spell_clauses(self) -> str:
        columns = zip(Slide._fields, zip(*self.slides, strict=True), strict=True)
        lists = " ".join(f"{name} = {list(numbers)}" for name, numbers in columns)
        flags = " ceil" * self.ceil + " count_padding" * self.count_padding
        return f"{lists} min_count = {self.min_count}{flags}"

    def require_nan(self, dtypes: Sequence[DType]) -> None:
        """Raises if a result of one of these types would have to be NaN."""
        for dtype in dtypes:
            if self.min_count > 1 and not is_float(dtype):
                raise ValueError(
                    f"expected min_count=1 for a result of {dtype}, which has no NaN for a window "
                    f"with too few elements; found {self.min_count}"
                )
