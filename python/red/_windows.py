"""`moving` and `pool`: reductions of the windows that slide over an array."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

from red import _functions
from red._dispatch import dispatch
from red._documentation import PARAMETERS, describe_parameters
from red._dtypes import to_supported
from red._kinds import find_kind
from red._members import read_members
from red._memory_order import find_fastest_axis
from red._op import Op
from red._typing import Target
from red._window_geometry import Slide, Windows
from red._window_writers import merge_windows, reduce_windows

Kind = str | Callable[[Any, Any], Any]
Numbers = SupportsIndex | Sequence[SupportsIndex]

# The ops' own limit on each number, and on the elements that a window spans.
_LARGEST = 2**29
_ALIASES = {"amax": "max", "amin": "min"}
_REDUCE = Op("window", reduce_windows, has_windows=True)
_MERGE = Op("window_with", merge_windows, pack=tuple, has_windows=True)


def _read_number(role: str, given: Any, least: int, most: int = _LARGEST) -> int:
    if isinstance(given, bool) or not hasattr(given, "__index__"):
        raise TypeError(f"expected an integer for {role}, found {given!r}")
    if not least <= (number := operator.index(given)) <= most:
        raise ValueError(f"expected {role} from {least} to {most}, found {number}")
    return number


def _read_list(role: str, given: Any, count: int, least: int) -> list[int]:
    """One number serves all axes."""
    numbers = list(given) if isinstance(given, tuple | list) else [given] * count
    if len(numbers) != count:
        raise ValueError(
            f"expected one {role}, or one for each of the {count} axes; found {len(numbers)}"
        )
    return [_read_number(role, each, least) for each in numbers]


def _read_variant(name: str, options: dict[str, Any]) -> Any:
    """Takes the options of the reduction `name` out of `options`, and gives its variant."""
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


def _run(kind: Kind, x: Any, windows: Windows, out: Any, target: Target, options: Any) -> Any:
    if math.prod(each.span for each in windows.slides) > _LARGEST:
        raise ValueError(f"expected a window that spans at most {_LARGEST} elements, found more")
    name = getattr(kind, "__name__", "")
    if callable(kind) and getattr(_functions, name, None) is not kind:
        return _run_merge(kind, x, windows, out, target, **options)
    name = kind if isinstance(kind, str) else name
    if name not in _functions.__all__:
        names = ", ".join(_functions.__all__)
        raise ValueError(f"expected a merge or one of the names {names} for kind, found {kind!r}")
    name = _ALIASES.get(name, name)
    variant = _read_variant(name, options)
    if options:
        raise TypeError(
            f"expected the options of {name} for a window, found `{next(iter(options))}`"
        )
    windows = windows._replace(count_padding=windows.count_padding and name.endswith("mean"))
    if out is None and (fastest := find_fastest_axis(x)):
        # The vectors of a kernel run along the last axis, so the results take the order of x.
        axis, move = fastest
        if turned := windows.move_to_end(axis, x.shape):
            found = dispatch(_REDUCE, (move(x, axis, -1),), (turned, name, variant), None, target)
            return move(found, -1, axis)
    return dispatch(_REDUCE, (x,), (windows, name, variant), out, target)


def _run_merge(
    merge: Callable[[Any, Any], Any],
    x: Any,
    windows: Windows,
    out: Any,
    target: Target,
    identity: Any = None,
    commutative: bool = False,
) -> Any:
    """The elements of a window meet in their order, so `commutative` changes nothing."""
    if out is not None:
        raise TypeError("expected no `out` with a merge")
    # A dilated window may step over all elements, and any other may lie wholly in the padding.
    may_be_empty = not windows.min_count and any(
        max(each.before, each.after) >= (each.size if each.dilation == 1 else 1)
        for each in windows.slides
    )
    if identity is None and may_be_empty:
        raise ValueError("expected an `identity` for windows that may hold only padding")
    identities = list(identity) if isinstance(identity, tuple | list) else [identity]
    call = read_members(merge, x, target, None if identity is None else identities)
    options = windows._replace(count_padding=False), *call.options
    return call.pack(dispatch(_MERGE, call.operands, options, None, target))


def _shorten(window: int, x: Any, axis: int) -> int:
    """A window that is far longer than its axis has the results of a shorter one."""
    shape = getattr(type(x), "shape", None) and x.shape
    if not isinstance(shape, tuple) or not -len(shape) <= axis < len(shape):
        return window
    return min(window, 2 << shape[axis].bit_length()) if type(shape[axis]) is int else window


_described = describe_parameters(
    PARAMETERS
    | {
        "kind": 'The name of a reduction, such as "mean", "nanstd" or "argmax". Or a merge, as '
        "for `reduce_with`; x may then be a tuple.",
        "window": "The number of places in a window.",
        "axis": "The axis along which the windows slide.",
        "min_count": "The result is NaN where fewer elements count. By default the whole window "
        "must. A result that has no NaN needs 1.",
        "center": "Whether a window is centred on its element, as in pandas, or else ends there.",
        "stride": "The distance between neighbouring windows.",
        "padding": "The places before and after each axis. They hold no element.",
        "dilation": "The distance between the places of a window.",
        "ceil_mode": "Whether a last window may reach past the padding, as in PyTorch.",
        "count_padding": "Whether the divisor of a mean counts the padding.",
        "options": "Those of the reduction: `dtype`, `ddof`, `correction` or `tie`. For a merge, "
        "`identity`.",
    }
)


@_described
def moving(
    kind: Kind,
    x: Any,
    window: SupportsIndex,
    axis: SupportsIndex = -1,
    *,
    min_count: SupportsIndex | None = None,
    center: bool = False,
    out: Any = None,
    target: Target = None,
    **options: Any,
) -> Any:
    """The reduction of the window that ends at each element. The result has the shape of x.

    Nothing is ever subtracted, so a full window's bits depend on its contents alone.

    Example:
        >>> red.moving("mean", [1.0, 3.0, np.inf, 2.0, 4.0], 2)
        array([nan,  2., inf, inf,  3.])
        >>> red.moving("max", [3, 1, 2, 0], 2, min_count=1)
        array([3, 3, 2, 2])
    """
    number = _read_number("axis", axis, -(2**31), 2**31)
    whole = _read_number("window", window, 1, 2**63)
    least = whole if min_count is None else _read_number("min_count", min_count, 0, whole)
    size = _read_number("window", _shorten(whole, x, number), 1)
    after = (size - 1) // 2 if center else 0
    slide = Slide(number, size, 1, 1, size - 1 - after, after)
    return _run(kind, x, Windows((slide,), min_count=min(least, size)), out, target, options)


@_described
def pool(
    kind: Kind,
    x: Any,
    window: Numbers,
    axis: Numbers,
    *,
    stride: Numbers = 1,
    padding: Numbers = 0,
    dilation: Numbers = 1,
    ceil_mode: bool = False,
    count_padding: bool = False,
    out: Any = None,
    target: Target = None,
    **options: Any,
) -> Any:
    """The reduction of each window of x, with the extents of PyTorch's pooling.

    `axis` may be a tuple. Then `window`, `stride`, `padding` and `dilation` each are a tuple too,
    or one number for all axes.

    Example:
        >>> red.pool("max", [[1, 5, 2, 0], [3, 4, 9, 6]], 2, (0, 1), stride=2)
        array([[5, 9]])
        >>> red.pool("mean", [2, 4, 6, 8, 10], 2, 0, stride=2, ceil_mode=True)
        array([ 3.,  7., 10.])
    """
    count = len(axis) if isinstance(axis, tuple | list) else 1
    if not count:
        raise ValueError("expected at least one axis for pool, found none")
    margins = _read_list("padding", padding, count, 0)
    slides = map(
        Slide,
        _read_list("axis", axis, count, -_LARGEST),
        _read_list("window", window, count, 1),
        _read_list("stride", stride, count, 1),
        _read_list("dilation", dilation, count, 1),
        margins,
        margins,
    )
    windows = Windows(tuple(slides), bool(ceil_mode), 0, bool(count_padding))
    return _run(kind, x, windows, out, target, options)
