"""Matmuls, convolutions and searches among points, as each library's users write them."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import red
from bench.formula import Formula, Row, Spelling


def _linear(row: Row) -> Formula:
    """`x @ w.T`, for a weight of `size` rows."""
    spellings: dict[str, list[Spelling]] = {
        "red": [lambda red, x, w: red.matmul(x, w.T)],
        "numpy": [lambda _, x, w: x @ w.T],
        "torch": [lambda torch, x, w: torch.nn.functional.linear(x, w)],
        "jax": [lambda _, x, w: x @ w.T],
    }
    if row.dtype == "i8":
        # NumPy has no BLAS for integers, and would take seconds.
        spellings = {
            "red": [lambda red, x, w: red.matmul(x, w.T, dtype=np.int32)],
            "torch": [lambda torch, x, w: torch._int_mm(x, w.T)],
            "jax": [lambda jax, x, w: jax.numpy.matmul(x, w.T, preferred_element_type=np.int32)],
        }
    return Formula(row.draw((row.size, row.shape[1])), lambda x, w: x @ w.T, spellings)


def _with_operator(operands: list[NDArray[Any]], view: Callable[..., Any]) -> Formula:
    """The product of the two arrays that `view` makes of the operands."""

    def multiply(_: Any, *arrays: Any) -> Any:
        a, b = view(*arrays)
        return a @ b

    spellings: dict[str, list[Spelling]] = {peer: [multiply] for peer in ("numpy", "torch", "jax")}
    spellings["red"] = [lambda red, *arrays: red.matmul(*view(*arrays))]
    return Formula(operands, functools.partial(multiply, np), spellings)


def _scores(row: Row) -> Formula:
    return _with_operator(row.draw(row.shape), lambda q, k: (q, k.mT))


def _transposed(row: Row) -> Formula:
    return _with_operator(row.draw((row.size, row.shape[0])), lambda a, b: (a.T, b.T))


def _slide(x: NDArray[Any], axes: tuple[int, int]) -> NDArray[Any]:
    """The 3 x 3 windows of an image with a border of zeros, as two more axes."""
    padded = np.pad(x, [(int(axis in axes),) * 2 for axis in range(4)])
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axes)


def _in_linalg(
    op: str, operands: list[NDArray[Any]], result: tuple[int, ...], axes: tuple[int, int]
) -> Spelling:
    """`red` has no Python function for convolutions: they come from a front end, as this does."""
    border = [int(axis in axes) for axis in range(4)]
    shapes = *(each.shape for each in operands), np.add(operands[0].shape, 2 * np.array(border))
    x, w, padded, y = (f"tensor<{'x'.join(map(str, shape))}xf32>" for shape in (*shapes, result))
    source = f"""
func.func @f(%x: {x}, %w: {w}) -> {y} {{
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %x low{border} high{border} {{
  ^bb0(%a: index, %b: index, %c: index, %d: index):
    tensor.yield %zero : f32
  }} : {x} to {padded}
  %empty = tensor.empty() : {y}
  %start = linalg.fill ins(%zero : f32) outs(%empty : {y}) -> {y}
  %y = linalg.{op} {{dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>}}
      ins(%padded, %w : {padded}, {w}) outs(%start : {y}) -> {y}
  return %y : {y}
}}"""
    get_function = functools.cache(lambda: red.compile(source).f)
    return lambda _, x, w: get_function()(x, w)


def _convolve_in_jax(jax: Any, x: Any, w: Any, layouts: tuple[str, ...], groups: int = 1) -> Any:
    return jax.lax.conv_general_dilated(
        x, w, (1, 1), "SAME", dimension_numbers=layouts, feature_group_count=groups
    )


def _convolution(row: Row) -> Formula:
    """`size` filters of 3 x 3. The channels are on `axis`, which is 1 or 3."""
    channels = row.shape[row.axis]
    result = tuple(row.size if axis == row.axis else n for axis, n in enumerate(row.shape))
    if row.axis == 1:
        operands = row.draw((row.size, channels, 3, 3))
        return Formula(
            operands,
            lambda x, w: np.einsum("ncyxij,fcij->nfyx", _slide(x, (2, 3)), w, optimize=True),
            {
                "red": [_in_linalg("conv_2d_nchw_fchw", operands, result, (2, 3))],
                "torch": [lambda torch, x, w: torch.conv2d(x, w, padding=1)],
                "jax": [functools.partial(_convolve_in_jax, layouts=("NCHW", "OIHW", "NCHW"))],
            },
        )

    def with_channels_last(torch: Any, x: Any, w: Any) -> Any:
        y = torch.conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), padding=1)
        return y.permute(0, 2, 3, 1)

    operands = row.draw((row.size, 3, 3, channels))
    return Formula(
        operands,
        lambda x, w: np.einsum("nyxcij,fijc->nyxf", _slide(x, (1, 2)), w, optimize=True),
        {
            "red": [_in_linalg("conv_2d_nhwc_fhwc", operands, result, (1, 2))],
            "torch": [with_channels_last],
            "jax": [functools.partial(_convolve_in_jax, layouts=("NHWC", "OHWI", "NHWC"))],
        },
    )


def _depthwise(row: Row) -> Formula:
    """A filter of 3 x 3 for each channel, in NCHW."""
    channels, layouts = row.shape[1], ("NCHW", "OIHW", "NCHW")
    operands = row.draw((channels, 3, 3))
    return Formula(
        operands,
        lambda x, w: np.einsum("ncyxij,cij->ncyx", _slide(x, (2, 3)), w),
        {
            "red": [_in_linalg("depthwise_conv_2d_nchw_chw", operands, row.shape, (2, 3))],
            "torch": [lambda torch, x, w: torch.conv2d(x, w[:, None], padding=1, groups=channels)],
            "jax": [lambda jax, x, w: _convolve_in_jax(jax, x, w[:, None], layouts, channels)],
        },
    )


def _min_plus(row: Row) -> Formula:
    fused = red.fuse(lambda a, b: red.min(a + b, axis=1))

    def broadcast(_: Any, a: Any, b: Any) -> Any:
        return (a[:, :, None] + b).min(1)

    return Formula(
        row.draw(row.shape),
        functools.partial(broadcast, np),
        {
            "red": [lambda _, a, b: fused(a[:, :, None], b)],
            "numpy": [broadcast, lambda np, a, b: np.array([(x[:, None] + b).min(0) for x in a])],
            "torch": [lambda _, a, b: (a[:, :, None] + b).amin(1)],
            "jax": [broadcast],
        },
        is_by_rows=True,
    )


def _measure_distances(x: Any, y: Any) -> Any:
    """The squared distance of each pair of points, as `red` computes it."""
    return ((x[:, None] - y) ** 2).sum(-1)


def _rank_by_matmul(x: Any, y: Any) -> Any:
    """The squared distances less |x|², which orders them alike. It is quick, but it cancels."""
    ranks = x @ (-2 * y).T
    ranks += (y * y).sum(1)
    return ranks


def _of_distances(finish: Callable[..., Any]) -> Spelling:
    """One fused function, in which `finish` takes the squared distances and any other operands."""
    fused = red.fuse(lambda x, y, *rest: finish(red.sum((x - y) ** 2, axis=-1), *rest))
    return lambda _, x, y, *rest: fused(x[:, None], y[None], *rest)


def _search_in_sklearn(sklearn: Any, x: Any, y: Any, count: int) -> Any:
    """It builds a k-d tree for points of few coordinates, and else tries every pair."""
    search = sklearn.neighbors.NearestNeighbors(n_neighbors=count, n_jobs=-1)
    return search.fit(y).kneighbors(x, return_distance=False)


def _nearest(row: Row) -> Formula:
    """For each point, the position of the nearest of `size` others."""
    operands = row.draw((row.size, row.shape[1]))

    @functools.cache
    def get_k_means(sklearn: Any) -> Any:
        """A model whose centres are the other points."""
        return sklearn.cluster.KMeans(row.size, init=operands[1], max_iter=1).fit(operands[1])

    return Formula(
        operands,
        lambda x, y: _measure_distances(x, y).argmin(1),
        {
            "red": [_of_distances(lambda squares: red.argmin(squares, axis=1))],
            "numpy": [lambda _, x, y: _rank_by_matmul(x, y).argmin(1)],
            "torch": [
                lambda torch, x, y: torch.cdist(x, y).min(1).indices,
                lambda _, x, y: _rank_by_matmul(x, y).min(1).indices,
            ],
            "jax": [
                lambda _, x, y: _measure_distances(x, y).argmin(1),
                lambda _, x, y: _rank_by_matmul(x, y).argmin(1),
            ],
            "sklearn": [
                lambda sklearn, x, y: sklearn.metrics.pairwise_distances_argmin(x, y),
                lambda sklearn, x, y: _search_in_sklearn(sklearn, x, y, 1)[:, 0],
                lambda sklearn, x, _: get_k_means(sklearn).predict(x),
            ],
        },
        is_by_rows=True,
    )


def _neighbours(row: Row) -> Formula:
    """For each point, the positions of the `kind` nearest of `size` others, the nearest first."""
    k = int(row.kind)

    def in_numpy(np: Any, x: Any, y: Any) -> Any:
        ranks = _rank_by_matmul(x, y)
        found = ranks.argpartition(k, 1)[:, :k]
        return np.take_along_axis(found, np.take_along_axis(ranks, found, 1).argsort(1), 1)

    return Formula(
        row.draw((row.size, row.shape[1])),
        lambda x, y: _measure_distances(x, y).argsort(1)[:, :k],
        {
            "red": [_of_distances(lambda squares: red.topk(squares, k, largest=False).indices)],
            "numpy": [in_numpy],
            "torch": [lambda _, x, y: _rank_by_matmul(x, y).topk(k, largest=False).indices],
            "jax": [lambda jax, x, y: jax.lax.top_k(-_rank_by_matmul(x, y), k)[1]],
            "sklearn": [functools.partial(_search_in_sklearn, count=k)],
        },
        is_by_rows=True,
    )


def _kernel_sum(row: Row) -> Formula:
    """At each point, the weighted sum of a Gaussian around each of `size` others."""

    def directly(xp: Any, x: Any, y: Any, weights: Any) -> Any:
        return (xp.exp(-_measure_distances(x, y)) * weights).sum(1)

    def by_matmul(xp: Any, x: Any, y: Any, weights: Any) -> Any:
        return xp.exp(-(x * x).sum(1)[:, None] - _rank_by_matmul(x, y)) @ weights

    return Formula(
        row.draw((row.size, row.shape[1]), (row.size,)),
        functools.partial(directly, np),
        {
            "red": [_of_distances(lambda squares, w: red.sum(np.exp(-squares) * w, axis=1))],
            "numpy": [by_matmul],
            "torch": [by_matmul],
            "jax": [
                lambda jax, *operands: directly(jax.numpy, *operands),
                lambda jax, *operands: by_matmul(jax.numpy, *operands),
            ],
            "sklearn": [lambda sklearn, x, y, w: sklearn.metrics.pairwise.rbf_kernel(x, y, 1) @ w],
        },
        is_by_rows=True,
    )


CONTRACTION_FORMULAS: dict[str, Callable[[Row], Formula]] = {
    "linear": _linear,
    "scores": _scores,
    "transposed": _transposed,
    "convolution": _convolution,
    "depthwise": _depthwise,
    "min-plus": _min_plus,
    "nearest": _nearest,
    "neighbours": _neighbours,
    "kernel-sum": _kernel_sum,
}
