"""Whole jobs from `examples`, each beside the best way that its peer has."""

import abc
import functools
import os
import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bench.ways import Call, Way, compile_with_torch, to_torch, warm_up
from examples import graph_network, k_means


@dataclass(frozen=True)
class Job(abc.ABC):
    name: str
    # The job's name in the README, and the contender that it is compared with.
    title: ClassVar[str]
    peer: ClassVar[str]
    # A result may differ from the peer's by this share of its largest element.
    tolerance: ClassVar[float] = 1e-4

    @property
    @abc.abstractmethod
    def size(self) -> str:
        """The input, in words."""

    @abc.abstractmethod
    def _in_red(self) -> Call: ...

    @abc.abstractmethod
    def _list_peers(self) -> list[Call]:
        """The first gives the reference."""

    def _read(self, found: Any) -> NDArray[Any]:
        """What is checked of a call's results. This is not timed."""
        return np.asarray(found, np.float64)

    def reference(self) -> NDArray[Any]:
        return self._read(self._list_peers()[0]())

    def agrees(self, result: NDArray[Any], reference: NDArray[Any]) -> bool:
        bound = self.tolerance * np.nanmax(abs(reference))
        return result.shape == reference.shape and np.allclose(result, reference, 0, bound, True)

    def list_ways(self, library: str, flags: str) -> list[Way]:
        os.environ["RED_CPU_OPTIONS"] = flags
        calls = [self._in_red()] if library == "red" else self._list_peers()
        for each in calls:
            warm_up(each, most=3)
        return [Way(each, functools.partial(self._check, each)) for each in calls]

    def _check(self, call: Call) -> NDArray[Any]:
        return self._read(call())


@dataclass(frozen=True)
class Climate(Job):
    title, peer = "[a climate analysis](examples/climate.py) of a cube with gaps", "xarray"
    shape: tuple[int, int, int]
    dtype: str
    dims: tuple[str, str, str] = "time", "lat", "lon"

    @property
    def size(self) -> str:
        sizes = dict(zip(("time", "lat", "lon"), self.shape, strict=True))
        return f"{' x '.join(f'{sizes[each]} {each}' for each in self.dims)}, {self.dtype}"

    def _prepare(self) -> tuple[Any, Any, Any]:
        # Only this job's processes need xarray.
        from examples import climate

        cube = climate.draw_cube(*self.shape, self.dtype).transpose(*self.dims)
        cube = cube.copy(data=np.ascontiguousarray(cube.data))
        return climate.summarize, cube, climate.find_areas(cube)

    def _in_red(self) -> Call:
        summarize, cube, area = self._prepare()
        return lambda: summarize(cube.red, area)

    def _list_peers(self) -> list[Call]:
        import xarray

        summarize, cube, area = self._prepare()

        def run(use_bottleneck: bool) -> Any:
            helpers = {"use_flox": True, "use_numbagg": True, "use_bottleneck": use_bottleneck}
            with xarray.set_options(**helpers), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return summarize(cube, area)

        return [functools.partial(run, each) for each in (False, True)]

    def _read(self, found: Any) -> NDArray[Any]:
        """A sample of each result, scaled so that one tolerance serves all."""
        samples = [each.values.reshape(-1)[::37].astype(np.float64) for each in found.values()]
        return np.concatenate([each / np.nanmax(abs(each)) for each in samples])


def _draw_points(count: int, width: int) -> NDArray[np.float32]:
    """Points around 100 middles, in clouds that overlap."""
    rng = np.random.default_rng(0)
    middles = rng.standard_normal((100, width), np.float32)[rng.integers(0, 100, count)]
    return middles + rng.standard_normal((count, width), np.float32)


@dataclass(frozen=True)
class KMeans(Job):
    """Ten rounds from the first points, and then the label of each, as scikit-learn's `fit` has."""

    title, peer = "[ten rounds of k-means](examples/k_means.py)", "sklearn"
    tolerance = 1e-3
    points: int
    width: int
    centres: int

    @property
    def size(self) -> str:
        return f"{self.points:,} points of {self.width}, {self.centres} centres"

    def _in_red(self) -> Call:
        points = _draw_points(self.points, self.width)

        def run() -> Any:
            centres = k_means.find_centres(points, self.centres)
            return points, centres, k_means.assign(points, centres)

        return run

    def _list_peers(self) -> list[Call]:
        import sklearn.cluster

        points = _draw_points(self.points, self.width)

        def run(algorithm: str) -> Any:
            options = {"init": points[: self.centres], "max_iter": 10, "tol": 0}
            model = sklearn.cluster.KMeans(self.centres, algorithm=algorithm, **options).fit(points)
            return points, model.cluster_centers_, model.labels_

        return [functools.partial(run, each) for each in ("lloyd", "elkan")]

    def _read(self, found: Any) -> NDArray[Any]:
        """The mean squared distance to the centres. Rounding may move single points."""
        points, centres, labels = found
        return np.array([np.square(points - centres[labels]).mean(dtype=np.float64)])


@dataclass(frozen=True)
class Neighbours(Job):
    title, peer = "[10 nearest neighbours](examples/k_means.py)", "sklearn"
    queries: int
    points: int
    width: int

    @property
    def size(self) -> str:
        return f"{self.queries:,} queries among {self.points:,} points of {self.width}"

    def _draw(self) -> list[NDArray[np.float32]]:
        return np.split(_draw_points(self.queries + self.points, self.width), [self.queries])

    def _in_red(self) -> Call:
        queries, points = self._draw()
        return lambda: k_means.find_neighbours(queries, points, 10)

    def _list_peers(self) -> list[Call]:
        import sklearn.neighbors

        queries, points = self._draw()

        def run(algorithm: str) -> Any:
            search = sklearn.neighbors.NearestNeighbors(
                n_neighbors=10, algorithm=algorithm, n_jobs=-1
            )
            return search.fit(points).kneighbors(queries, return_distance=False)

        # For points of few coordinates, "auto" builds a k-d tree.
        return [functools.partial(run, each) for each in ("brute", "auto")]

    def _read(self, found: Any) -> NDArray[Any]:
        """The distances, which are the same whichever of two tied points was chosen."""
        queries, points = self._draw()
        return np.asarray(np.linalg.norm(queries[:, None] - points[found], axis=-1), np.float64)


def _attend_in_torch(add_up: str, features: Any, attention: Any, *graph: Any) -> Any:
    """`graph_network.attend`. `add_up` names one of three ways to take its last sum."""
    import torch

    sources, targets, offsets = graph
    sent, received = attention @ features.T
    scores = torch.nn.functional.leaky_relu(sent[sources] + received[targets], 0.2)
    peaks = torch.zeros_like(sent).scatter_reduce(0, targets, scores, "amax", include_self=False)
    weights = (scores - peaks[targets]).exp()
    weights = weights / torch.zeros_like(sent).index_add(0, targets, weights)[targets]
    if add_up == "scatter":
        messages = weights[:, None] * features[sources]
        return torch.zeros_like(features).index_add(0, targets, messages)
    if add_up == "sparse":
        shape = len(sent), len(sent)
        edges = torch.sparse_csr_tensor(offsets, sources, weights, shape, check_invariants=False)
        return edges @ features
    return torch.nn.functional.embedding_bag(
        sources, features, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


@dataclass(frozen=True)
class GraphStep(Job):
    title, peer = "[a step of a graph network](examples/graph_network.py)", "torch"
    nodes: int
    edges: int
    width: int
    skew: int = 1

    @property
    def size(self) -> str:
        return f"{self.nodes:,} nodes of {self.width}, {self.edges:,} edges"

    def _draw(self) -> list[NDArray[Any]]:
        graph = graph_network.draw_graph(self.nodes, self.edges, self.skew)
        return [*graph_network.draw_parameters(self.nodes, self.width), *graph]

    def _in_red(self) -> Call:
        return functools.partial(graph_network.attend, *self._draw())

    def _list_peers(self) -> list[Call]:
        warnings.filterwarnings("ignore", "Sparse CSR")
        arrays = self._draw()
        eager = [
            functools.partial(_attend_in_torch, each, *map(to_torch, arrays))
            for each in ("scatter", "sparse", "bag")
        ]
        compiled = compile_with_torch(functools.partial(_attend_in_torch, "bag"), arrays)
        return [*eager, compiled[0].call]


JOBS: list[Job] = [
    Climate("climate", (1460, 90, 180), "float32"),
    Climate("climate-time-last", (3650, 45, 72), "float64", ("lat", "lon", "time")),
    *(KMeans(f"k-means-{width}", 100_000, width, 100) for width in (3, 16, 128)),
    *(Neighbours(f"neighbours-{width}", 10_000, 20_000, width) for width in (3, 16, 128)),
    GraphStep("graph", 100_000, 1_000_000, 64),
    GraphStep("graph-skewed", 200_000, 2_000_000, 16, skew=3),
]
