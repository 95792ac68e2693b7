"""Merges for `red.reduce_with`, each as a region and in NumPy, and the model of their results."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from unittest import mock

import numpy as np

from examples import order
from red_harness import DTYPES


@dataclass(frozen=True)
class Merge:
    """The region calls the earlier state's fields %a0, %a1..., and the later one's %b0, %b1..."""

    types: tuple[str, ...]
    identity: tuple[float, ...]
    region: str
    in_numpy: Callable

    def spell_identity(self):
        def spell(value, dtype):
            if dtype == "i1":
                return str(bool(value)).lower()
            bits = np.array(value, DTYPES[dtype]).view(f"u{DTYPES[dtype].itemsize}")
            return f"{int(bits):#x} : {dtype}"

        return f"[{', '.join(map(spell, self.identity, self.types))}]"

    def spell_arguments(self, states="ab"):
        return ", ".join(f"%{s}{i}: {t}" for s in states for i, t in enumerate(self.types))

    def spell_op(self, inputs, shape, axes, commutative, keepdim=False):
        """Its results are %r#0, %r#1... In `shape`, None is a dynamic extent."""
        kept = reduce_shape(shape, axes, keepdim)
        clauses = f"axis = {list(axes)}{' keepdim' * keepdim}{' commutative' * commutative}"
        return (
            f"%r:{len(self.types)} = red.reduce_with {', '.join(inputs)} {clauses}"
            f" identity = {self.spell_identity()}"
            f" : {self.spell_types(shape)} -> {self.spell_types(kept)}"
            f" {{\n^bb0({self.spell_arguments()}):{self.region}\n}}"
        )

    def spell_types(self, shape):
        return ", ".join(spell_tensor(shape, each) for each in self.types)

    def function(self, name, shape, axes, commutative, keepdim=False):
        inputs = [f"%x{i}" for i in range(len(self.types))]
        taken = ", ".join(f"%x{i}: {spell_tensor(shape, t)}" for i, t in enumerate(self.types))
        given = self.spell_types(reduce_shape(shape, axes, keepdim))
        return (
            f"func.func @{name}({taken}) -> ({given}) attributes {{llvm.emit_c_interface}} {{\n"
            f"{self.spell_op(inputs, shape, axes, commutative, keepdim)}\n"
            f"return {', '.join(f'%r#{i}' for i in range(len(inputs)))} : {given}\n}}\n"
        )

    def list_results(self, rank):
        return [(each, rank) for each in self.types]

    def draw(self, rng, shape):
        def draw_field(dtype):
            if dtype.kind in "ib":
                return rng.integers(0, 2 if dtype.kind == "b" else 127, shape).astype(dtype)
            return rng.uniform(0.5, 2, shape).astype(dtype)

        return [draw_field(DTYPES[each]) for each in self.types]

    def model(self, inputs, axes, commutative):
        """The bits that every device must give. The first input's layout decides the order."""
        x = inputs[0]
        kept = [axis for axis in range(x.ndim) if axis not in axes]
        dtype = np.dtype([(f"f{i}", each.dtype) for i, each in enumerate(inputs)])
        if not x.size:
            shape = [x.shape[axis] for axis in kept]
            return [np.full(shape, value, dtype[i]) for i, value in enumerate(self.identity)]

        def merge(earlier, later):
            both = np.empty(earlier.shape, dtype)
            with np.errstate(all="ignore"):
                fields = self.in_numpy(*(s[name] for s in (earlier, later) for name in dtype.names))
                for name, field in zip(dtype.names, fields, strict=True):
                    both[name] = field
            return both

        def pairwise(states):
            if len(states) == 1:
                return states[0]
            half = order.power_of_two_below(len(states))
            return merge(pairwise(states[:half]), pairwise(states[half:]))

        states = _pack_like_first(inputs, dtype)
        if commutative:
            in_turn = functools.partial(functools.reduce, merge)
            with mock.patch.multiple(order, in_turn=in_turn, pairwise=pairwise):
                merged = order.ordered_sum(states, axes, dtype)
        else:
            logical = states.transpose(*sorted(axes), *kept)
            merged = _pairwise_by_levels(merge, logical.reshape(-1, *logical.shape[len(axes) :]))
        return [np.asarray(merged[name]) for name in dtype.names]


def _pairwise_by_levels(merge, states):
    """The tree of `order.pairwise`, with one call of `merge` for each of its levels."""
    while len(states) > 1:
        paired = len(states) // 2 * 2
        states = np.concatenate([merge(states[:paired:2], states[1:paired:2]), states[paired:]])
    return states[0]


def _pack_like_first(inputs, dtype):
    """One array of states, with the same strides in elements as the first input."""
    x = inputs[0]
    steps = [stride // x.itemsize for stride in x.strides]
    reaches = [step * (extent - 1) for step, extent in zip(steps, x.shape, strict=True)]
    buffer = np.empty(1 + sum(map(abs, reaches)), dtype)
    start = -sum(reach for reach in reaches if reach < 0) * dtype.itemsize
    states = np.ndarray(x.shape, dtype, buffer, start, [step * dtype.itemsize for step in steps])
    for name, field in zip(dtype.names, inputs, strict=True):
        states[name] = field
    return states


def spell_tensor(shape, dtype):
    return f"tensor<{''.join('?x' if n is None else f'{n}x' for n in shape)}{dtype}>"


def reduce_shape(shape, axes, keepdim=False):
    return [1 if axis in axes else n for axis, n in enumerate(shape) if keepdim or axis not in axes]


# Neither associative nor commutative, and 7 is no identity of it. So its result shows the whole
# tree, the order of each pair of operands, and any merge with an empty state.
HASH = Merge(
    ("i32",),
    (7,),
    """
  %three = arith.constant 3 : i32
  %factor = arith.constant 1664525 : i32
  %scaled = arith.muli %a0, %factor : i32
  %shifted = arith.shrsi %scaled, %three : i32
  %mixed = arith.xori %shifted, %scaled : i32
  %hash = arith.addi %mixed, %b0 : i32
  red.yield %hash : i32""",
    lambda a, b: [((a * 1664525 >> 3) ^ (a * 1664525)) + b],
)

TWO_LARGEST = Merge(
    ("f32", "f32"),
    (-np.inf, -np.inf),
    """
  %first = arith.maximumf %a0, %b0 : f32
  %loser = arith.minimumf %a0, %b0 : f32
  %rest = arith.maximumf %a1, %b1 : f32
  %second = arith.maximumf %loser, %rest : f32
  red.yield %first, %second : f32, f32""",
    lambda a0, a1, b0, b1: [
        np.maximum(a0, b0),
        np.maximum(np.minimum(a0, b0), np.maximum(a1, b1)),
    ],
)


def _merge_moments(n, x, y, c, other_n, other_x, other_y, other_c):
    share, dx, dy = other_n / (n + other_n), other_x - x, other_y - y
    return [n + other_n, x + dx * share, y + dy * share, (c + other_c) + (dx * dy) * (n * share)]


# A count, two means and a co-moment. Of two empty states it would make 0 / 0.
COVARIANCE = Merge(
    ("f32",) * 4,
    (0, 0, 0, 0),
    """
  %n = arith.addf %a0, %b0 : f32
  %share = arith.divf %b0, %n : f32
  %dx = arith.subf %b1, %a1 : f32
  %dy = arith.subf %b2, %a2 : f32
  %move_x = arith.mulf %dx, %share : f32
  %move_y = arith.mulf %dy, %share : f32
  %mean_x = arith.addf %a1, %move_x : f32
  %mean_y = arith.addf %a2, %move_y : f32
  %gaps = arith.mulf %dx, %dy : f32
  %weight = arith.mulf %a0, %share : f32
  %between = arith.mulf %gaps, %weight : f32
  %within = arith.addf %a3, %b3 : f32
  %c = arith.addf %within, %between : f32
  red.yield %n, %mean_x, %mean_y, %c : f32, f32, f32, f32""",
    _merge_moments,
)


def _merge_softmax(top, total, weighted, other_top, other_total, other_weighted):
    both = np.maximum(top, other_top)
    a, b = np.exp(top - both), np.exp(other_top - both)
    return [both, total * a + other_total * b, weighted * a + other_weighted * b]


# A maximum, a sum of weights and a weighted sum. Of two empty states it would make e^(inf - inf).
ONLINE_SOFTMAX = Merge(
    ("f32",) * 3,
    (-np.inf, 0, 0),
    """
  %top = arith.maximumf %a0, %b0 : f32
  %da = arith.subf %a0, %top : f32
  %db = arith.subf %b0, %top : f32
  %ea = math.exp %da : f32
  %eb = math.exp %db : f32
  %ta = arith.mulf %a1, %ea : f32
  %tb = arith.mulf %b1, %eb : f32
  %total = arith.addf %ta, %tb : f32
  %wa = arith.mulf %a2, %ea : f32
  %wb = arith.mulf %b2, %eb : f32
  %weighted = arith.addf %wa, %wb : f32
  red.yield %top, %total, %weighted : f32, f32, f32""",
    _merge_softmax,
)

# The maps h -> a h + b modulo a prime, one after the other: associative, and not commutative.
AFFINE = Merge(
    ("i64", "i64"),
    (1, 0),
    """
  %prime = arith.constant 1000003 : i64
  %slope = arith.muli %a0, %b0 : i64
  %carried = arith.muli %a1, %b0 : i64
  %shift = arith.addi %carried, %b1 : i64
  %small_slope = arith.remui %slope, %prime : i64
  %small_shift = arith.remui %shift, %prime : i64
  red.yield %small_slope, %small_shift : i64, i64""",
    lambda a0, a1, b0, b1: [a0 * b0 % 1000003, (a1 * b0 + b1) % 1000003],
)


def subtract_fields(types):
    """Each field is `earlier - later`, or for a boolean `earlier or not later`."""
    lines = ["%true = arith.constant true"]
    for i, dtype in enumerate(types):
        if dtype == "i1":
            lines += [f"%not{i} = arith.xori %b{i}, %true : i1"]
            lines += [f"%y{i} = arith.ori %a{i}, %not{i} : i1"]
        else:
            lines += [f"%y{i} = arith.sub{'i' if dtype[0] == 'i' else 'f'} %a{i}, %b{i} : {dtype}"]
    lines += [f"red.yield {', '.join(f'%y{i}' for i in range(len(types)))} : {', '.join(types)}"]

    def in_numpy(*fields):
        pairs = zip(fields[: len(types)], fields[len(types) :], strict=True)
        return [a | ~b if a.dtype == bool else a - b for a, b in pairs]

    return Merge(tuple(types), (1,) * len(types), "".join(f"\n{x}" for x in lines), in_numpy)
