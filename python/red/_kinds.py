"""The compiler's table of kinds. `red/Dialect/Kinds.h` explains its fields."""

import json
from dataclasses import dataclass, field
from typing import Literal

from red import _native
from red._dtypes import DType, is_float


@dataclass(frozen=True)
class Kind:
    name: str
    merge: Literal["add", "multiply", "min", "max", "and", "or", "xor", "log_add_exp", "moments"]
    result: Literal["number", "float", "widened", "same_integer", "boolean", "position"]
    has_boolean_terms: bool
    needs_count: bool
    has_gradient: bool
    # That of the merge, as text, for "float", "bool" and each integer type, such as "uint8".
    identity: dict[str, str] = field(compare=False, repr=False)

    def get_identity(self, dtype: DType) -> float:
        """The element of `dtype` that changes no result."""
        return float(self.identity["float"]) if is_float(dtype) else int(self.identity[dtype.name])

    @property
    def finds_position(self) -> bool:
        return self.result == "position"

    @property
    def is_extreme(self) -> bool:
        return self.result == "widened"

    @property
    def is_total(self) -> bool:
        """Whether it only adds or multiplies, so that integers give integers."""
        return self.result == "number" and not self.needs_count

    @property
    def takes_correction(self) -> bool:
        return self.merge == "moments"


KINDS = {row["name"]: Kind(**row) for row in json.loads(_native.describe_kinds())}


def find_kind(function: str) -> Kind:
    """The kind behind a reduction of the package: that of "nanmax" is `max`."""
    return KINDS["max" if function == "ptp" else function.removeprefix("nan")]
