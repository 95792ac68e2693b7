"""Says which function, with which options, a partial state belongs to."""

import functools
from dataclasses import asdict, dataclass, replace
from typing import Any

from red._dtypes import INT64, DType, from_name
from red._kinds import find_kind
from red._merges import Merge
from red._quantized import Quantization
from red._slices import Slice, choose_slice, require_elements
from red._state_code import Top, list_field_types


@dataclass(frozen=True)
class Recipe:
    """A function and its options, as plain values. A pickled state has these, by their names."""

    kind: str
    type: str
    rank: int
    axis: tuple[int, ...]
    # The element type of the result.
    dtype: str
    keepdims: bool = False
    where: bool = False
    initial: float | None = None
    ddof: float = 0.0
    tie: str = "first"
    # The scale and zero point of the input, and then those of the result.
    quantization: tuple[float, int, float | None, int | None] | None = None
    k: int | None = None
    largest: bool = True
    # For `reduce_with`, the fields of its `Merge`.
    merge: tuple[Any, ...] | None = None
    # For `grouped`, the number of groups.
    groups: int | None = None

    def describe(self) -> dict[str, Any]:
        """Leaves out the last options if they are absent, which keeps the others' stored form."""
        options = asdict(self)
        for name in ("groups", "merge"):
            if options[name] is not None:
                break
            del options[name]
        return options

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the fields alone, and not what the properties have cached."""
        return Recipe, tuple(self.describe().values())

    @functools.cached_property
    def work(self) -> Slice | Top | Merge:
        if self.merge:
            return Merge(*self.merge)
        source, result = from_name(self.type), from_name(self.dtype)
        if self.k is not None:
            return Top(source, self.k, self.largest)
        kind = find_kind(self.kind)
        variant: Any = result
        if self.quantization:
            variant = Quantization(result, *self.quantization)
        elif kind.finds_position:
            variant = self.tie
        elif kind.takes_correction:
            variant = result, self.ddof
        wanted = choose_slice(self.kind, variant, source, self.where, self.initial is not None)
        return replace(wanted, is_grouped=self.groups is not None)

    @functools.cached_property
    def field_types(self) -> list[DType]:
        work = self.work
        if isinstance(work, Merge):
            return work.dtypes
        return [work.input, INT64] if isinstance(work, Top) else list_field_types(work)

    @property
    def result_types(self) -> list[DType]:
        return [from_name(self.dtype)] if isinstance(self.work, Slice) else self.field_types

    @property
    def gives_tuple(self) -> bool:
        work = self.work
        return work.is_tuple if isinstance(work, Merge) else isinstance(work, Top)

    def get_field_shape(self, kept: tuple[int, ...], length: int) -> tuple[int, ...]:
        """The shape of each field, given the extents that are kept and a slice's length."""
        return kept if self.k is None else (*kept, min(self.k, length))

    def require_length(self, length: float) -> None:
        """Raises if the function has no result for slices of `length` elements."""
        if self.k is not None and self.k > length:
            raise ValueError(f"expected k from 0 to {length}, found {self.k}")
        if length == 0 and isinstance(self.work, Slice) and self.groups is None:
            require_elements(self.kind, self.initial is not None)
