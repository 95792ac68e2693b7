"""Reductions by label, by segment and into bins, as each library's users write them."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.formula import Formula, Row, Spelling

_SHARE_OF_GAPS = 0.05
_DAYS_IN_MONTHS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
# In a skewed case, one group has this share of the elements.
_SHARE_OF_LARGEST = 0.99
# Up to this many groups, NumPy's users loop over them.
_MOST_LOOPED = 256
_RANGE = -0.5, 0.5


def _draw_labels(row: Row) -> NDArray[np.int64]:
    """Twelve groups are the months of consecutive days. Any other labels are in random order."""
    rng, length = np.random.default_rng(1), row.shape[row.axis]
    if row.size == len(_DAYS_IN_MONTHS):
        return np.resize(np.repeat(np.arange(row.size), _DAYS_IN_MONTHS), length)
    labels = rng.integers(0, row.size, length)
    if row.op == "skewed":
        labels[rng.random(length) < _SHARE_OF_LARGEST] = row.size // 2
    return labels


def _combine(kind: str, add: Callable[[Any], Any], x: Any, ones: Any, labels: Any) -> Any:
    """Any of the kinds from sums by label. `ones` broadcast to x, and count its elements."""
    if kind == "sum":
        return add(x)
    count = add(ones)
    mean = add(x) / count
    return add((x - mean[labels]) ** 2) / count if kind == "var" else mean


def _add_in_numpy(labels: NDArray[Any], size: int, x: NDArray[Any]) -> NDArray[Any]:
    if x.ndim == 1:
        return np.bincount(labels, x, size)
    sums = np.zeros((size, *x.shape[1:]), x.dtype)
    np.add.at(sums, labels, x)
    return sums


def _grouped(row: Row) -> Formula:
    """Along axis 0. A `nanmean` has gaps in its input."""
    (x,), labels, size, kind = row.draw(), _draw_labels(row), row.size, row.kind
    has_gaps = kind.startswith("nan")
    if has_gaps:
        x[x < _SHARE_OF_GAPS - 0.5] = np.nan
    column = (len(x),) + (1,) * (x.ndim - 1)

    def by_sums(library: Any, add: Callable[[Any], Any], x: Any, labels: Any) -> Any:
        if has_gaps:
            counts = library.where(x == x, library.ones_like(x), 0)
            return add(library.nan_to_num(x)) / add(counts)
        return _combine(kind, add, x, library.ones(column, dtype=x.dtype), labels)

    def in_numpy(numpy: Any, x: Any, labels: Any) -> Any:
        return by_sums(numpy, lambda terms: _add_in_numpy(labels, size, terms), x, labels)

    def by_masks(numpy: Any, x: Any, labels: Any) -> Any:
        return numpy.stack([getattr(numpy, kind)(x[labels == each], 0) for each in range(size)])

    def by_index_add(torch: Any, x: Any, labels: Any) -> Any:
        def add(terms: Any) -> Any:
            return terms.new_zeros((size, *terms.shape[1:])).index_add_(0, labels, terms)

        return by_sums(torch, add, x, labels)

    def by_scatter_add(torch: Any, x: Any, labels: Any) -> Any:
        def add(terms: Any) -> Any:
            index = labels.reshape(column).expand(terms.shape)
            return terms.new_zeros((size, *terms.shape[1:])).scatter_add_(0, index, terms)

        return by_sums(torch, add, x, labels)

    def in_jax(jax: Any, x: Any, labels: Any) -> Any:
        return by_sums(jax.numpy, lambda y: jax.ops.segment_sum(y, labels, size), x, labels)

    # numbagg has only a variance with this `ddof` by default, and puts the groups last.
    def in_numbagg(numbagg: Any, x: Any, labels: Any) -> Any:
        reduce = getattr(numbagg, f"group_nan{kind.removeprefix('nan')}")
        ddof = {"ddof": 0} if kind == "var" else {}
        return np.moveaxis(reduce(x, labels, axis=0, num_labels=size, **ddof), -1, 0)

    spellings: dict[str, list[Spelling]] = {
        "red": [lambda red, x, labels: red.grouped(kind, x, labels, size=size)],
        "numpy": [by_masks if size <= _MOST_LOOPED and x.ndim > 1 else in_numpy],
        "torch": [by_index_add, by_scatter_add],
        "jax": [in_jax],
        "numbagg": [in_numbagg],
    }
    return Formula([x, labels], lambda x, given: in_numpy(np, x, given.astype(int)), spellings)


def _draw_offsets(row: Row) -> NDArray[np.int64]:
    """No segment is empty. Their lengths are log-normal, and so skewed."""
    length, weights = row.shape[row.axis], np.random.default_rng(1).lognormal(0, 1, row.size)
    ends = np.rint(np.cumsum(weights) / weights.sum() * (length - row.size)).astype(np.int64)
    return np.concatenate([[0], ends + np.arange(1, row.size + 1)])


def _segmented(row: Row) -> Formula:
    """A sum or a maximum along axis 0. Peers that need labels get them for free."""
    (x,), offsets, size, kind = row.draw(), _draw_offsets(row), row.size, row.kind
    labels = np.repeat(np.arange(size), np.diff(offsets))

    def in_numpy(numpy: Any, x: Any, offsets: Any, _labels: Any) -> Any:
        return (numpy.add if kind == "sum" else numpy.maximum).reduceat(x, offsets[:-1])

    def by_bags(torch: Any, x: Any, offsets: Any, _labels: Any) -> Any:
        rows = x.reshape(len(x), -1)
        found = torch.nn.functional.embedding_bag(
            torch.arange(len(x)), rows, offsets[:-1], mode=kind
        )
        return found.reshape(size, *x.shape[1:])

    def in_jax(jax: Any, x: Any, _offsets: Any, labels: Any) -> Any:
        return getattr(jax.ops, f"segment_{kind}")(x, labels, size, indices_are_sorted=True)

    def in_numbagg(numbagg: Any, x: Any, _offsets: Any, labels: Any) -> Any:
        reduce = getattr(numbagg, f"group_nan{kind}")
        return np.moveaxis(reduce(x, labels, axis=0, num_labels=size), -1, 0)

    spellings: dict[str, list[Spelling]] = {
        "red": [lambda red, x, offsets, _: red.segmented(kind, x, offsets)],
        "numpy": [in_numpy],
        "torch": [
            lambda torch, x, offsets, _: torch.segment_reduce(x, kind, offsets=offsets),
            by_bags,
        ],
        "jax": [in_jax],
        "numbagg": [in_numbagg],
    }
    return Formula(
        [x, offsets, labels],
        lambda x, given, _: in_numpy(np, x, given.astype(int), _),
        spellings,
        unread=1,
    )


def _bags(row: Row) -> Formula:
    """An embedding bag. The shape is that of the gathered rows. Their table has a quarter."""
    offsets, length = _draw_offsets(row), row.shape[0]
    table = row.draw((length // 4, *row.shape[1:]))[1]
    ids = np.random.default_rng(2).integers(0, len(table), length)

    def in_numpy(numpy: Any, table: Any, ids: Any, offsets: Any) -> Any:
        return numpy.add.reduceat(table[ids.astype(int, copy=False)], offsets[:-1].astype(int))

    @functools.cache
    def fuse(red: Any) -> Any:
        return red.fuse(lambda table, ids, offsets: red.segmented("sum", table[ids], offsets))

    spellings: dict[str, list[Spelling]] = {
        "red": [lambda red, *operands: fuse(red)(*operands)],
        "numpy": [in_numpy],
        "torch": [
            lambda torch, table, ids, offsets: torch.nn.functional.embedding_bag(
                ids, table, offsets[:-1], mode="sum"
            )
        ],
    }
    return Formula([table, ids, offsets], functools.partial(in_numpy, np), spellings)


def _histogram(row: Row) -> Formula:
    """Even bins over a given range, or with the kind "uneven", given edges."""
    (x,), size = row.draw(), row.size
    edges = (np.linspace(-1, 1, size + 1) ** 3 / 2).astype(x.dtype)
    bins: Any = (edges,) if row.kind == "uneven" else (size, _RANGE)

    def in_torch(torch: Any, x: Any) -> Any:
        if row.kind == "uneven":
            return torch.histogram(x, torch.from_numpy(edges))[0].long()
        return torch.histc(x, size, *_RANGE).long()

    spellings: dict[str, list[Spelling]] = {
        "red": [lambda red, x: red.histogram(x, *bins)[0]],
        "numpy": [lambda numpy, x: numpy.histogram(x, *bins)[0]],
        "torch": [in_torch],
        "jax": [lambda jax, x: jax.numpy.histogram(x, *bins)[0].astype(int)],
    }
    return Formula([x], lambda wide: np.histogram(wide.astype(x.dtype), *bins)[0], spellings)


GROUP_FORMULAS: dict[str, Callable[[Row], Formula]] = {
    "grouped": _grouped,
    "skewed": _grouped,
    "segmented": _segmented,
    "bags": _bags,
    "histogram": _histogram,
}
