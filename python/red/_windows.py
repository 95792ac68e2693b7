"""`moving` and `pool`: reductions of the windows that slide over an array."""

import math
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

from red import _quantiles
from red._dispatch import dispatch
from red._documentation import PARAMETERS, describe_parameters
from red._flow import along_windows
from red._members import read_members
from red._memory_order import find_fastest_axis
from red._named_kinds import find_name, list_names, read_integer, read_variant
from red._op import Op
from red._quantile_writers import Quantiles, find_window_quantiles
from red._quantiles import MEDIAN, NAN_MEDIAN, read_quantiles
from red._typing import Target
from red._window_geometry import Slide, Windows
from red._window_writers import merge_windows, reduce_windows

Kind = str | Callable[[Any, Any], Any]
Numbers = SupportsIndex | Sequence[SupportsIndex]

# The ops' own limit on each number, and on the elements that a window spans.
_LARGEST = 2**29
_REDUCE = Op("window", reduce_windows, has_windows=True, flows=along_windows)
_MERGE = Op("window_with", merge_windows, pack=tuple, has_windows=True, flows=along_windows)
_SELECT = Op("window_quantile", find_window_quantiles, has_windows=True, flows=along_windows)
_ORDER_KINDS = "median", "nanmedian", "quantile", "nanquantile"


def _read_list(role: str, given: Any, count: int, least: int) -> list[int]:
    """One number serves all axes."""
    numbers = list(given) if isinstance(given, tuple | list) else [given] * count
    if len(numbers) != count:
        raise ValueError(
            f"expected one {role}, or one for each of the {count} axes; found {len(numbers)}"
        )
    return [read_integer(role, each, least, _LARGEST) for each in numbers]


def _run(kind: Kind, x: Any, windows: Windows, out: Any, target: Target, options: Any) -> Any:
    if math.prod(each.span for each in windows.slides) > _LARGEST:
        raise ValueError(f"expected a window that spans at most {_LARGEST} elements, found more")
    if name := find_name(kind):
        op, others, own = _REDUCE, [], [name, read_variant(name, options, "a window")]
    elif name := _find_order_kind(kind):
        q, wanted = _read_order_options(name, options)
        op, others, own = _SELECT, [q], [wanted]
    elif callable(kind):
        return _run_merge(kind, x, windows, out, target, **options)
    else:
        names = ", ".join([list_names(), *_ORDER_KINDS])
        raise ValueError(f"expected a merge or one of the names {names} for kind, found {kind!r}")
    windows = windows._replace(count_padding=windows.count_padding and name.endswith("mean"))
    if out is None and (fastest := find_fastest_axis(x)):
        # The vectors of a kernel run along the last axis, so the results take the order of x.
        axis, move = fastest
        if turned := windows.move_to_end(axis, x.shape):
            found = dispatch(op, (move(x, axis, -1), *others), (turned, *own), None, target)
            return move(found, -1, axis)
    return dispatch(op, (x, *others), (windows, *own), out, target)


def _find_order_kind(kind: Any) -> str | None:
    """The name of `kind`, if that is a median or a quantile, by its name or as `red`'s function."""
    for name in _ORDER_KINDS:
        if kind is getattr(_quantiles, name) or (isinstance(kind, str) and kind == name):
            return name
    return None


def _read_order_options(name: str, options: dict[str, Any]) -> tuple[Any, Quantiles]:
    ignores_nan = name.startswith("nan")
    q, wanted = None, NAN_MEDIAN if ignores_nan else MEDIAN
    if name.endswith("quantile"):
        if "q" not in options:
            raise TypeError(f"expected the option `q` for a window's {name}, found none")
        q, wanted = read_quantiles(options.pop("q"), options.pop("method", "linear"), ignores_nan)
        if q.ndim:
            raise ValueError(f"expected one number as the q of a window, found {q.ndim} axes")
    if options:
        raise TypeError(
            f"expected the options of {name} for a window, found `{next(iter(options))}`"
        )
    return q, wanted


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


def move_along(
    kind: Kind,
    x: Any,
    axes: Sequence[tuple[int, int, bool]],
    min_count: int,
    out: Any,
    target: Target,
    options: dict[str, Any],
) -> Any:
    """`moving` along any number of `axes`. Each has its number, its `window` and its `center`."""
    slides = []
    for axis, window, center in axes:
        size = read_integer("window", _shorten(window, x, axis), 1, _LARGEST)
        after = (size - 1) // 2 if center else 0
        slides.append(Slide(axis, size, 1, 1, size - 1 - after, after))
    least = min(min_count, math.prod(each.size for each in slides))
    return _run(kind, x, Windows(tuple(slides), min_count=least), out, target, options)


_described = describe_parameters(
    PARAMETERS
    | {
        "kind": 'The name of a reduction, such as "mean", "nanstd", "argmax" or "median". Or a '
        "merge, as for `reduce_with`; x may then be a tuple.",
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
        "options": "Those of the reduction: `dtype`, `ddof`, `correction` or `tie`. For a "
        "quantile, `q` and `method`. For a merge, "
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
    number = read_integer("axis", axis, -(2**31), 2**31)
    whole = read_integer("window", window, 1, 2**63)
    least = whole if min_count is None else read_integer("min_count", min_count, 0, whole)
    return move_along(kind, x, [(number, whole, center)], least, out, target, options)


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
