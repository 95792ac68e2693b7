"""Moving statistics and pooling, as each library's users write them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.formula import Formula, Row, Spelling
from examples.window_order import ordered_windows

# PyTorch and JAX read each window by itself. Beyond this many reads, a call takes seconds.
_MOST_READS = 2e9
_SHARE_OF_GAPS = 0.05


def _reduce_exactly(kind: str, x: NDArray[Any], windows: dict[int, tuple[int, int, int]]) -> Any:
    """For `float64` with NaNs as its padding. Gives the results, and the numbers that count."""
    is_number = ~np.isnan(x)
    count = ordered_windows(np.add, is_number.astype(np.int32), windows)
    if kind == "max":
        return ordered_windows(np.fmax, x, windows), count
    terms = np.where(is_number, x, 0)
    with np.errstate(all="ignore"):
        mean = ordered_windows(np.add, terms, windows) / count
        if kind == "std":
            squares = ordered_windows(np.add, terms**2, windows) - count * mean**2
            return np.sqrt(squares / (count - 1)), count
    return mean, count


def _moving(row: Row) -> Formula:
    """A `nanmean` has gaps in its input, and needs one number. Any other needs a whole window."""
    (x,), axis, name = row.draw(), row.axis, row.kind.removeprefix("nan")
    size, has_gaps = min(row.size, row.shape[axis]), name != row.kind
    least = 1 if has_gaps else size
    if has_gaps:
        x[x < _SHARE_OF_GAPS - 0.5] = np.nan
    widths = [(size - 1, 0) if each == axis else (0, 0) for each in range(x.ndim)]

    def reference(x: NDArray[Any]) -> NDArray[Any]:
        padded = np.pad(x, widths, constant_values=np.nan)
        found, count = _reduce_exactly(name, padded, {axis: (size, 1, 1)})
        return np.where(count < least, np.nan, found)

    def by_unfolding(torch: Any, x: Any) -> Any:
        padded = torch.nn.functional.pad(x, sum(reversed(widths), ()), value=math.nan)
        windows = padded.unfold(axis, size, 1)
        if name == "std":
            return windows.std(-1)
        return windows.amax(-1) if name == "max" else getattr(windows, row.kind)(-1)

    def in_jax(jax: Any, x: Any) -> Any:
        shape = [size if each == axis else 1 for each in range(x.ndim)]

        def slide(terms: Any, start: float = 0.0, merge: Any = jax.lax.add) -> Any:
            return jax.lax.reduce_window(terms, start, merge, shape, [1] * x.ndim, widths)

        if has_gaps:
            return slide(jax.numpy.nan_to_num(x)) / slide((x == x).astype(x.dtype))
        found = slide(x, -math.inf, jax.lax.max) if name == "max" else slide(x) / size
        if name == "std":
            found = jax.numpy.sqrt((slide(x * x) - size * found**2) / (size - 1))
        return found.at[(slice(None),) * axis + (slice(size - 1),)].set(math.nan)

    # numbagg has no other `ddof`.
    ddof = {"ddof": 1} if name == "std" else {}
    spellings: dict[str, list[Spelling]] = {
        "red": [lambda red, x: red.moving(row.kind, x, size, axis, min_count=least, **ddof)],
        "bottleneck": [lambda bn, x: getattr(bn, f"move_{name}")(x, size, least, axis, **ddof)],
    }
    # numbagg has no moving maximum.
    if name != "max":
        options = {"window": size, "min_count": least, "axis": axis}
        spellings["numbagg"] = [lambda numbagg, x: getattr(numbagg, f"move_{name}")(x, **options)]
    if x.size * size <= _MOST_READS:
        spellings["jax"] = [in_jax]
        # PyTorch's `nanmean` would copy every window, which takes gigabytes.
        spellings["torch"] = [] if has_gaps else [by_unfolding]
    return Formula([x], reference, spellings)


def _pool(row: Row) -> Formula:
    """Pooling of an image with a stride of 2, padded by half a window, as in ResNet's stem."""
    (x,), axes, size, margin = row.draw(), row.axes, row.size, (row.size - 1) // 2
    is_max, is_channels_last = row.kind == "max", axes == (1, 2)
    widths = [(margin, margin) if each in axes else (0, 0) for each in range(x.ndim)]

    def reference(x: NDArray[Any]) -> NDArray[Any]:
        padded = np.pad(x, widths, constant_values=np.nan if is_max else 0)
        windows = dict.fromkeys(axes, (size, 2, 1))
        return np.asarray(_reduce_exactly(row.kind, padded, windows)[0])

    def in_red(red: Any, x: Any) -> Any:
        return red.pool(row.kind, x, size, axes, stride=2, padding=margin, count_padding=True)

    def in_torch(torch: Any, x: Any) -> Any:
        pool = getattr(torch.nn.functional, "max_pool2d" if is_max else "avg_pool2d")
        if is_channels_last:
            return pool(x.permute(0, 3, 1, 2), size, 2, margin).permute(0, 2, 3, 1)
        return pool(x, size, 2, margin)

    def in_jax(jax: Any, x: Any) -> Any:
        shape, strides = ([n if each in axes else 1 for each in range(4)] for n in (size, 2))
        if is_max:
            return jax.lax.reduce_window(x, -math.inf, jax.lax.max, shape, strides, widths)
        return jax.lax.reduce_window(x, 0.0, jax.lax.add, shape, strides, widths) / size**2

    return Formula([x], reference, {"red": [in_red], "torch": [in_torch], "jax": [in_jax]})


WINDOW_FORMULAS: dict[str, Callable[[Row], Formula]] = {"moving": _moving, "pool": _pool}
