"""Reads the arguments of the functions that take the name of a reduction, such as `moving`."""

import operator
from typing import Any

from red import _functions
from red._dtypes import to_supported
from red._kinds import find_kind

_ALIASES = {"amax": "max", "amin": "min"}


def read_integer(role: str, given: Any, least: int, most: int) -> int:
    if isinstance(given, bool) or not hasattr(given, "__index__"):
        raise TypeError(f"expected an integer for {role}, found {given!r}")
    if not least <= (number := operator.index(given)) <= most:
        raise ValueError(f"expected {role} from {least} to {most}, found {number}")
    return number


def find_name(kind: Any) -> str | None:
    """The name of the reduction `kind`, which is a name or `red`'s function. None for any other."""
    name = kind if isinstance(kind, str) else getattr(kind, "__name__", "")
    if name not in _functions.__all__ or (
        name is not kind and getattr(_functions, name) is not kind
    ):
        return None
    return _ALIASES.get(name, name)


def list_names() -> str:
    return ", ".join(_functions.__all__)


def read_variant(name: str, options: dict[str, Any], user: str) -> Any:
    """The variant of the reduction `name` that has these options; see `red._reduction`.

    It empties `options`. `user` is what they are for, as in "a window".
    """
    variant = _take_variant(name, options)
    if options:
        raise TypeError(f"expected the options of {name} for {user}, found `{next(iter(options))}`")
    return variant


def _take_variant(name: str, options: dict[str, Any]) -> Any:
    kind = find_kind(name)
    if kind.finds_position:
        return options.pop("tie", "first")
    if kind.is_extreme or kind.has_boolean_terms:
        return None
    dtype = options.pop("dtype", None)
    dtype = None if dtype is None else to_supported(dtype).name
    if not kind.takes_correction:
        return dtype
    return dtype, _functions.choose_correction(
        options.pop("ddof", 0), options.pop("correction", None)
    )
