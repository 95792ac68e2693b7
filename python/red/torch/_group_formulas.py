"""Groups in PyTorch's own ops, and their gradients. `_formulas` says where such a formula runs."""

import math
from collections.abc import Callable
from typing import Any

import torch

from red._dtypes import to_supported
from red._kinds import find_kind
from red.torch._formulas import get_working_type


class Groups:
    """Moves values between the places along `axis` and their groups.

    `keys` are labels, or offsets if the `size` is None. The last of the groups is an extra one,
    which takes the places that no other does.
    """

    def __init__(self, x: Any, keys: Any, size: int | None, axis: int) -> None:
        if size is None:
            size = keys.shape[0] - 1
            places = torch.arange(x.shape[axis], device=x.device)
            keys = torch.searchsorted(keys.long().contiguous(), places, right=True) - 1
        keys = keys.long()
        self.size, self._axis = size, axis
        self._labels = torch.where((keys < 0) | (keys > size), size, keys)

    def _along_axis(self, vector: Any) -> Any:
        return vector.reshape(vector.shape[0], *[1] * (-1 - self._axis))

    def _resize(self, x: Any, extent: int) -> list[int]:
        shape = list(x.shape)
        shape[self._axis] = extent
        return shape

    def spread(self, values: Any) -> Any:
        """The value of each place's group, or 0 if it has none."""
        padded = torch.cat([values, values.new_zeros(self._resize(values, 1))], self._axis)
        return padded.index_select(self._axis, self._labels)

    def mark_members(self) -> Any:
        return self._along_axis(self._labels < self.size)

    def number_places(self) -> Any:
        return self._along_axis(torch.arange(self._labels.shape[0], device=self._labels.device))

    def scatter(self, x: Any, merge: str, identity: float) -> Any:
        start = x.new_full(self._resize(x, self.size + 1), identity)
        index = self._along_axis(self._labels).expand(x.shape)
        return start.scatter_reduce(self._axis, index, x, merge).narrow(self._axis, 0, self.size)

    def add(self, x: Any) -> Any:
        return self.scatter(x, "sum", 0)


def _find_extreme(groups: Groups, x: Any, merge: str) -> Any:
    dtype = to_supported(x.dtype)
    return groups.scatter(x, f"a{merge}", find_kind(merge).get_identity(dtype))


def _center(groups: Groups, x: Any, counts: Any, find_mean: Callable[[Any], Any]) -> Any:
    """The deviations from each group's mean. The second step makes up for that mean's rounding."""
    for _ in range(2):
        x = torch.where(counts, x - groups.spread(find_mean(x)), 0)
    return x


def _multiply(groups: Groups, x: Any) -> Any:
    """PyTorch's own scatter of products gives tangents of 0, so sums carry the derivatives here."""
    if not x.is_floating_point():
        return groups.scatter(x, "prod", 1)
    is_zero = x == 0
    safe, zeros = torch.where(is_zero, 1, x), groups.add(is_zero.long())
    finite = torch.where(safe.isfinite(), safe, 1)
    ones = groups.add((finite / finite.detach()).log()).exp()
    only_zero = torch.where(zeros == 1, groups.add(torch.where(is_zero, x, 0)), zeros == 0)
    return groups.scatter(safe.detach(), "prod", 1) * ones * only_zero


def _compute(groups: Groups, x: Any, name: str, ddof: float) -> Any:
    own, kind = name.removeprefix("nan"), find_kind(name)
    counts = torch.ones_like(x, dtype=torch.bool) if own == name else x == x
    count = groups.add(counts.long())
    if own != name:
        x = torch.where(counts, x, kind.get_identity(to_supported(x.dtype)))
    if name == "ptp":
        return _find_extreme(groups, x, "max") - _find_extreme(groups, x, "min")
    if kind.is_extreme:
        found = _find_extreme(groups, x, kind.merge)
        has_only_nans = (count == 0) & (groups.add(torch.ones_like(counts).long()) > 0)
        return torch.where(has_only_nans, math.nan, found) if x.is_floating_point() else found
    if kind.finds_position:
        wins = counts & ((x == groups.spread(_find_extreme(groups, x, kind.merge))) | (x != x))
        last = torch.iinfo(torch.int64).max
        found = groups.scatter(torch.where(wins, groups.number_places(), last), "amin", last)
        return torch.where(count == 0, -1, found)
    if kind.has_boolean_terms:
        found = groups.add((x != 0).long())
        return found == count if own == "all" else found
    if own == "prod":
        return _multiply(groups, x)
    if own == "logsumexp":
        top = _find_extreme(groups, x.detach(), "max").nan_to_num(0, 0, 0)
        return groups.add((x - groups.spread(top)).exp()).log() + top
    if kind.takes_correction:
        deviations = _center(groups, x, counts, lambda y: groups.add(y) / count.clamp(min=1))
        divisor = torch.where((count > ddof) & (count > 0), count.to(x.dtype) - ddof, math.nan)
        found = groups.add(deviations.square()) / divisor
    else:
        found = groups.add(x.abs() if own == "l1" else x * x if own in ("l2", "sum_sq") else x)
    if own in ("std", "l2"):
        return found.sqrt()
    return found / count if own == "mean" else found.log() if own == "log_sum" else found


def reduce(
    x: Any, keys: Any, size: int | None, kind: str, axis: int, dtype: Any, ddof: float
) -> Any:
    """The formula of the ops."""
    if dtype.is_floating_point:
        x = x.to(torch.promote_types(get_working_type(x), dtype))
    elif x.dtype == torch.bool or not (find_kind(kind).is_extreme or x.is_floating_point()):
        x = x.long()
    return _compute(Groups(x, keys, size, axis), x, kind, ddof).to(dtype)


def _multiply_others(groups: Groups, x: Any, run: Callable[..., Any]) -> Any:
    """The product of the other elements of each element's group, with no division by 0."""
    is_zero = x == 0
    safe = torch.where(is_zero, 1, x)
    zeros = groups.spread(run("count_nonzero", is_zero))
    # With one zero among the others, that zero stays a factor, so that it has a gradient in turn.
    other_zero = groups.spread(run("sum", torch.where(is_zero, x, 0))) - torch.where(is_zero, x, 0)
    others = zeros - is_zero.long()
    factor = torch.where(others == 0, 1, torch.where(others == 1, other_zero, 0))
    return groups.spread(run("prod", safe)) / safe * factor


def find_gradient(
    groups: Groups, run: Callable[..., Any], x: Any, dy: Any, name: str, ddof: float
) -> Any:
    """The gradient with respect to x. `run(name, terms)` reduces the same groups by `red`'s op.

    So it adds with no atomics, and has derivatives of its own.
    """
    own, spread = name.removeprefix("nan"), groups.spread
    x = x.to(get_working_type(x))
    counts = groups.mark_members() if own == name else groups.mark_members() & (x == x)
    if name == "ptp":
        ofmax, ofmin = (find_gradient(groups, run, x, dy, each, 0) for each in ("max", "min"))
        return ofmax - ofmin
    if own in ("min", "max"):
        # Elements that tie share the gradient, as for `torch.amax`.
        wins = counts & (x == spread(run(name, x)))
        return torch.where(wins, spread(dy / run("count_nonzero", wins).clamp(min=1)), 0)

    def count() -> Any:
        return run("count_nonzero", counts.expand(x.shape)).to(x.dtype)

    slope: Any = 1
    if own == "mean":
        dy = dy / count().clamp(min=1)
    elif own == "prod":
        slope = _multiply_others(groups, torch.where(counts, x, 1), run)
    elif own in ("var", "std"):
        total = count()
        slope = _center(
            groups,
            x,
            counts,
            lambda y: run(name.replace(own, "mean"), torch.where(counts, y, math.nan)),
        )
        dy = dy / torch.where(total > ddof, total - ddof, math.nan)
        slope = 2 * slope if own == "var" else _divide(slope, spread(run(name, x, ddof)))
    elif own == "l2":
        slope = _divide(x, spread(run(name, x)))
    elif own == "logsumexp":
        weights = torch.where(counts, x - spread(run("max", x.detach())), 0).exp()
        slope, dy = weights, dy / run("sum", weights)
    elif own == "log_sum":
        dy = dy / run("sum", x)
    elif own != "sum":
        slope = x.sign() if own == "l1" else 2 * x
    return torch.where(counts, spread(dy) * slope, 0)


def _divide(x: Any, norm: Any) -> Any:
    """As in PyTorch, a norm or a deviation of 0 has a gradient of 0."""
    return x / torch.where(norm == 0, 1, norm)
