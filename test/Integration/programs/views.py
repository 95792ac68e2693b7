"""Steps that move elements or give them other indices."""

import math

from generate import pick
from programs.body import names, types


def _without(values, axis):
    return (*values[:axis], *values[axis + 1 :])


def _with(values, axis, *inserted):
    return (*values[:axis], *inserted, *values[axis:])


def _destination(body, model):
    out = body.like(model) if body.chance(0.3) else body.empty(model)
    return f"outs({out.name} : {model.type})"


def transpose(body, x):
    if x.rank:
        order = body.rng.permutation(x.rank).tolist()
        y = body.describe([x.shape[a] for a in order], [x.hidden[a] for a in order])
        operands = f"ins({x.name} : {x.type}) {_destination(body, y)}"
        body.add(f"linalg.transpose {operands} permutation = {order}", y)


def broadcast(body, x):
    """If it can, to the shape of another tensor, as after a reduction."""
    choices = [
        (axis, other.shape[axis])
        for other in body.scope
        for axis in range(other.rank)
        if _without(other.shape, axis) == x.shape
    ]
    axis, extent = pick(body.rng, choices or [(body.below(x.rank + 1), 3)])
    y = body.describe(_with(x.shape, axis, extent), _with(x.hidden, axis, body.chance(body.hiding)))
    operands = f"ins({x.name} : {x.type}) {_destination(body, y)}"
    body.add(f"linalg.broadcast {operands} dimensions = [{axis}]", y)


def _pick_slice(body, x):
    """Its offsets, sizes and strides as text, its type, and its type with no axis dropped."""
    rows, shape, hidden = [], [], []
    for extent in x.shape:
        step = pick(body.rng, [1, 1, 1, 2])
        offset = body.below(extent) if body.chance(0.5) else 0
        most = -(-(extent - offset) // step)
        size = most if body.chance(0.6) else 1 + body.below(most)
        rows.append([body.size(n) if body.chance(body.hiding) else n for n in (offset, size, step)])
        shape.append(size)
        hidden.append(rows[-1][1] != size)
    text = " ".join(f"[{', '.join(map(str, each))}]" for each in zip(*rows, strict=True))
    part = whole = body.describe(shape, hidden)
    units = [axis for axis, row in enumerate(rows) if row[1] == 1]
    if units and body.chance(0.5):
        axis = pick(body.rng, units)
        part = body.describe(_without(shape, axis), _without(hidden, axis))
    return text, part, whole


def _reshape_for_upstream(body, x, y):
    """Upstream crashes on some slices that drop an axis, so it gets a copy in place of that."""
    sizes = ", ".join(body.index(extent) for extent in y.shape)
    shape, copy, vector = body.fresh(), body.fresh(), f"tensor<{y.rank}xindex>"
    made = f"tensor.from_elements {sizes}" if y.rank else "tensor.empty()"
    body.line("", f"{shape} = {made} : {vector}")
    body.line("", f"{copy} = bufferization.alloc_tensor() copy({x.name}) : {x.type}")
    body.line("", f"{y.name} = tensor.reshape {copy}({shape}) : ({x.type}, {vector}) -> {y.type}")


def _extract(body, x, where, part, whole):
    y, other = part.named(body.fresh()), whole.named(body.fresh())
    body.line(
        *(
            f"{each.name} = tensor.extract_slice {x.name}{where} : {x.type} to {each.type}"
            for each in (y, other)
        )
    )
    _reshape_for_upstream(body, other, y)
    body.scope.append(y)


def extract_slice(body, x):
    if x.rank and 0 not in x.shape:
        _extract(body, x, *_pick_slice(body, x))


def insert_slice(body, x):
    """Mostly of something made from that very slice, as tiling does."""
    if x.rank and 0 not in x.shape:
        where, part, whole = _pick_slice(body, x)
        if body.chance(0.7):
            _extract(body, x, where, part, whole)
            body.take_steps(body.below(3))
        source, other, y = body.like(part), whole.named(body.fresh()), x.named(body.fresh())
        _reshape_for_upstream(body, source, other)
        body.line(
            *(
                f"{y.name} = tensor.insert_slice {each.name} into {x.name}{where}"
                f" : {each.type} into {x.type}"
                for each in (source, other)
            )
        )
        body.scope.append(y)


def _group(rank, axis):
    """`rank` axes in groups of one, but for `axis` and the next."""
    return [[a] if a < axis else [a, a + 1] if a == axis else [a + 1] for a in range(rank - 1)]


def expand(body, x):
    if x.rank and 0 not in x.shape:
        axis = body.below(x.rank)
        extent = x.shape[axis]
        first = pick(body.rng, [n for n in range(1, extent + 1) if extent % n == 0])
        hides = pick(body.rng, [(True, False), (False, True)]) if x.hidden[axis] else (False,) * 2
        y = body.describe(
            _with(_without(x.shape, axis), axis, first, extent // first),
            _with(_without(x.hidden, axis), axis, *hides),
        )
        sizes = (body.size(n) if h else str(n) for n, h in zip(y.shape, y.hidden, strict=True))
        shape = f"{_group(y.rank, axis)} output_shape [{', '.join(sizes)}]"
        body.add(f"tensor.expand_shape {x.name} {shape} : {x.type} into {y.type}", y)


def collapse(body, x):
    if x.rank > 1:
        axis = body.below(x.rank - 1)
        y = body.describe(
            *(
                (*each[:axis], join(each[axis : axis + 2]), *each[axis + 2 :])
                for each, join in ((x.shape, math.prod), (x.hidden, any))
            )
        )
        op = f"tensor.collapse_shape {x.name} {_group(x.rank, axis)} : {x.type} into {y.type}"
        if 0 not in x.shape:
            body.add(op, y)
            return
        # Upstream cannot bufferize all of these.
        y = y.named(body.fresh())
        body.line(f"{y.name} = {op}", "")
        _reshape_for_upstream(body, x, y)
        body.scope.append(y)


def cast(body, x):
    body.cast(x, body.describe(x.shape))


def pad(body, x):
    if x.rank and 0 not in x.shape:
        low, high = ([body.below(2) for _ in x.shape] for _ in range(2))
        y = body.describe([sum(each) for each in zip(low, x.shape, high, strict=True)], x.hidden)
        arguments = ", ".join(f"{body.fresh()}: index" for _ in x.shape)
        region = f"{{\n^bb0({arguments}):\ntensor.yield {body.scalar(5)} : {body.element}\n}}"
        body.add(f"tensor.pad {x.name} low{low} high{high} {region} : {x.type} to {y.type}", y)


def concat(body, x):
    if x.rank and 0 not in x.shape:
        axis, parts = body.below(x.rank), [x, body.like(x)]
        y = body.describe(_with(_without(x.shape, axis), axis, 2 * x.shape[axis]), x.hidden)
        body.add(f"tensor.concat dim({axis}) {names(parts)} : ({types(parts)}) -> {y.type}", y)


def move_element(body, x):
    y = body.any()
    if 0 not in x.shape + y.shape:
        source, target = (
            f"{each.name}[{', '.join(body.size(body.below(n)) for n in each.shape)}] : {each.type}"
            for each in (y, x)
        )
        body.add(f"tensor.insert {body.emit(f'tensor.extract {source}')} into {target}", x)


STEPS = [
    *[broadcast, extract_slice, insert_slice] * 2,
    transpose,
    expand,
    collapse,
    cast,
    pad,
    concat,
    move_element,
]
