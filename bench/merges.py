"""`red.reduce_with` beside `red.max`, and beside the same merge in a `linalg.generic`.

Nothing says that the body of that `linalg.generic` is associative, so it runs as scalar loops.
"""

import functools
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import red
from bench.page import describe_machine
from bench.worker import time_call

Fields = tuple[Any, ...]


def _two_largest(a: Fields, b: Fields) -> Fields:
    runner_up = np.maximum(np.minimum(a[0], b[0]), np.maximum(a[1], b[1]))
    return np.maximum(a[0], b[0]), runner_up


def _comoments(a: Fields, b: Fields) -> Fields:
    """The count, two means, and the sum of the products of the deviations."""
    count, dx, dy = a[0] + b[0], b[1] - a[1], b[2] - a[2]
    share = b[0] / count
    return count, a[1] + dx * share, a[2] + dy * share, a[3] + b[3] + dx * dy * a[0] * share


def _attend(a: Fields, b: Fields) -> Fields:
    """The largest score, the sum of the weights, and the weighted sum of the values."""
    top = np.maximum(a[0], b[0])
    left, right = np.exp(a[0] - top), np.exp(b[0] - top)
    return top, a[1] * left + b[1] * right, a[2] * left + b[2] * right


@dataclass(frozen=True)
class Merge:
    function: Callable[[Fields, Fields], Fields]
    # The state of one element. "x" and "y" stand for the two arrays.
    members: tuple[str | float, ...]
    identity: tuple[float, ...]
    # In MLIR, what the elements %x and %y make of the fields %a0, %a1 and so on: %r0, %r1...
    step: str


MERGES = {
    "two-largest": Merge(
        _two_largest,
        ("x", -np.inf),
        (-np.inf, -np.inf),
        """%r0 = arith.maximumf %a0, %x : f32
        %loser = arith.minimumf %a0, %x : f32
        %r1 = arith.maximumf %a1, %loser : f32""",
    ),
    "covariance": Merge(
        _comoments,
        (1, "x", "y", 0),
        (0, 0, 0, 0),
        """%one = arith.constant 1.0 : f32
        %r0 = arith.addf %a0, %one : f32
        %share = arith.divf %one, %r0 : f32
        %dx = arith.subf %x, %a1 : f32
        %dy = arith.subf %y, %a2 : f32
        %r1 = math.fma %dx, %share, %a1 : f32
        %r2 = math.fma %dy, %share, %a2 : f32
        %rest = arith.subf %y, %r2 : f32
        %r3 = math.fma %dx, %rest, %a3 : f32""",
    ),
    "online-softmax": Merge(
        _attend,
        ("x", 1, "y"),
        (-np.inf, 0, 0),
        """%r0 = arith.maximumf %a0, %x : f32
        %old = arith.subf %a0, %r0 : f32
        %new = arith.subf %x, %r0 : f32
        %left = math.exp %old : f32
        %right = math.exp %new : f32
        %r1 = math.fma %a1, %left, %right : f32
        %weighted = arith.mulf %y, %right : f32
        %r2 = math.fma %a2, %left, %weighted : f32""",
    ),
}


@dataclass(frozen=True)
class MergeCase:
    merge: str
    axis: int
    # Of `float32`, so each array has 64 MB.
    shape: tuple[int, int] = 4096, 4096

    @property
    def name(self) -> str:
        return f"{self.merge}-{'rows' if self.axis else 'columns'}"


MERGE_CASES = [MergeCase(merge, axis) for axis in (1, 0) for merge in MERGES]


def _write_loops(case: MergeCase) -> str:
    """A function @f of the two arrays, and of an array for the start of each field."""
    merge = MERGES[case.merge]
    matrix = f"tensor<{case.shape[0]}x{case.shape[1]}xf32>"
    vector = f"tensor<{case.shape[1 - case.axis]}xf32>"
    kept = f"affine_map<(i, j) -> ({'i' if case.axis else 'j'})>"
    loops = '"parallel", "reduction"' if case.axis else '"reduction", "parallel"'

    def each(text: str) -> str:
        return ", ".join(text.replace("#", str(number)) for number in range(len(merge.members)))

    return f"""#all = affine_map<(i, j) -> (i, j)>
    func.func @f(%xs: {matrix}, %ys: {matrix}, {each(f"%start#: {vector}")}) -> ({each(vector)}) {{
      {each("%end#")} = linalg.generic
          {{indexing_maps = [#all, #all, {each(kept)}], iterator_types = [{loops}]}}
          ins(%xs, %ys : {matrix}, {matrix}) outs({each("%start#")} : {each(vector)}) {{
      ^bb0(%x: f32, %y: f32, {each("%a#: f32")}):
        {merge.step}
        linalg.yield {each("%r#")} : {each("f32")}
      }} -> ({each(vector)})
      return {each("%end#")} : {each(vector)}
    }}"""


def _list_calls(case: MergeCase) -> list[Callable[[], Any]]:
    """The merge with and without `commutative`, the scalar loops, and `red.max`."""
    merge = MERGES[case.merge]
    x, y = np.random.default_rng(0).standard_normal((2, *case.shape), np.float32)
    arrays: dict[str | float, Any] = {"x": x, "y": y}
    members = tuple(arrays.get(member, member) for member in merge.members)
    own = functools.partial(red.reduce_with, merge.function, members, merge.identity, case.axis)
    starts = [np.full(case.shape[1 - case.axis], each, np.float32) for each in merge.identity]
    return [
        functools.partial(own, commutative=True),
        own,
        functools.partial(red.compile(_write_loops(case)).f, x, y, *starts),
        functools.partial(red.max, x, axis=case.axis),
    ]


def report_merges(cases: Sequence[MergeCase], rounds: int) -> None:
    print(f"On {describe_machine()}:\n")
    print("| Case | commutative (ms) | in order (ms) | scalar loops (ms) | `max` (ms) ", end="")
    print("| time over `max` | vs the loops |\n|---|" + "--:|" * 6)
    for case in cases:
        calls = _list_calls(case)
        for call in calls[:2]:
            np.testing.assert_allclose(call(), calls[2](), rtol=1e-3, atol=1e-3)
        turns = [[time_call(call) for call in calls] for _ in range(rounds)]
        times = (statistics.median(each) * 1e3 for each in zip(*turns, strict=True))
        over_max = statistics.median(own / largest for own, _, _, largest in turns)
        gain = statistics.median(loops / own for own, _, loops, _ in turns)
        print(f"| {case.name} | " + "".join(f"{n:.1f} | " for n in times), end="")
        print(f"{over_max:.2f} | {gain:.1f} |")
