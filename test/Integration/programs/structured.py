"""Steps that add elementwise ops, linalg ops and reductions."""

from generate import pick
from programs.body import names, types

INTEGER_OPS = ["addi", "subi", "muli", "xori", "andi", "maxsi", "minui"]
FLOAT_OPS = ["addf", "subf", "maximumf", "minimumf"]


def _pick_op(body):
    return "arith." + pick(body.rng, FLOAT_OPS if body.is_float else INTEGER_OPS)


def _compare(body):
    return "arith.cmpf ogt," if body.is_float else "arith.cmpi sgt,"


def elementwise(body, x):
    y = body.like(x)
    way = body.below(8)
    # Upstream folds an op on one dynamic tensor twice to an invalid constant, so it gets a copy.
    twin = body.fresh()
    body.line("", f"{twin} = bufferization.alloc_tensor() copy({y.name}) : {x.type}")

    def apply(op):
        name = body.fresh()
        body.line(*(f"{name} = {op} {x.name}, {each} : {x.type}" for each in (y.name, twin)))
        return name

    if way == 0:
        wins = apply(_compare(body))
        operands = f"{wins}, {y.name}, {body.like(x).name}"
        body.add(f"arith.select {operands} : tensor<{x.extents}i1>, {x.type}", x)
    elif way == 1:
        body.add(f"arith.select {body.condition()}, {x.name}, {y.name} : {x.type}", x)
    elif way == 2 and not body.is_float:
        odd = body.emit(f"arith.ori {y.name}, {body.fill(x, 1).name} : {x.type}")
        body.add(f"arith.{pick(body.rng, ['remui', 'divui'])} {x.name}, {odd} : {x.type}", x)
    elif way == 3:
        out = body.like(x) if body.chance(0.5) else body.empty(x)
        operands = f"ins({names([x, y])} : {types([x, y])}) outs({out.name} : {x.type})"
        body.add(f"linalg.map {{ {_pick_op(body)} }} {operands}", x)
    else:
        body.scope.append(x.named(apply(_pick_op(body))))


def _index_axis(body, extent, loops):
    """Any index along an axis of `extent`. It may add to `loops`, which holds their extents."""

    def loop(length):
        same = [number for number, each in enumerate(loops) if each == length]
        if same and body.chance(0.3):
            return f"d{pick(body.rng, same)}"
        loops.append(length)
        return f"d{len(loops) - 1}"

    way = body.below(14) if extent > 0 and len(loops) < 4 else -1
    if way == 0 or (extent == 1 and body.chance(0.5)):
        return str(body.below(extent))
    if way == 1:
        window = 1 + body.below(extent)
        return f"{loop(extent - window + 1)} + {loop(window)}"
    if way == 2:
        return f"{extent - 1} - {loop(extent)}"
    if way == 3:
        return f"{loop((extent + 1) // 2)} * 2"
    if way == 4:
        return f"{loop(2 * extent)} floordiv 2"
    return loop(extent)


def _accumulate(body, term, accumulator):
    element = body.element
    if body.chance(0.15):
        wins = body.emit(f"{_compare(body)} {term}, {accumulator} : {element}")
        return body.emit(f"arith.select {wins}, {term}, {accumulator} : {element}")
    operands = [term, accumulator] if body.chance(0.5) else [accumulator, term]
    return body.emit(f"{_pick_op(body)} {', '.join(operands)} : {element}")


def _emit_payload(body, count, loops, reads_outputs):
    arguments = [body.fresh() for _ in range(count + len(reads_outputs))]
    body.line(f"^bb0({', '.join(f'{each}: {body.element}' for each in arguments)}):")
    terms = [*arguments[:count], body.scalar(3)]
    if loops and body.chance(0.15):
        terms.append(body.from_index(body.emit(f"linalg.index {body.below(len(loops))} : index")))
    yielded = []
    for accumulator, is_read in zip(arguments[count:], reads_outputs, strict=True):
        # Without a use, upstream would not keep the elements that are never written.
        body.line(
            "", f"{body.fresh()} = {_pick_op(body)} {accumulator}, {accumulator} : {body.element}"
        )
        term = terms[0] if body.chance(0.7) else pick(body.rng, terms)
        for _ in range(body.below(3)):
            term = body.emit(f"{_pick_op(body)} {term}, {pick(body.rng, terms)} : {body.element}")
        yielded.append(_accumulate(body, term, accumulator) if is_read else term)
    body.line(f"linalg.yield {', '.join(yielded)} : {', '.join([body.element] * len(yielded))}")


def generic(body, x):
    loops = []
    inputs, maps = [x], [[_index_axis(body, extent, loops) for extent in x.shape]]
    order = [int(each) for each in body.rng.permutation(len(loops))]
    kept = [each for each in order if body.chance(0.6)]
    if body.chance(0.6):
        kept.sort()
    # Each loop needs an axis that it alone indexes.
    others = [each for each in order if f"d{each}" not in maps[0] or body.chance(0.3)]
    if others:
        inputs.append(body.like(body.describe([loops[each] for each in others])))
        maps.append([f"d{each}" for each in others])

    outputs, reads_outputs = [], []
    for _ in range(2 if body.chance(0.25) else 1):
        indices, shape = [f"d{each}" for each in kept], [loops[each] for each in kept]
        is_whole = len(kept) == len(loops)
        if body.chance(0.2):
            extent = pick(body.rng, [1, 1, 2])
            indices, shape, is_whole = [*indices, str(body.below(extent))], [*shape, extent], False
        elif kept and body.chance(0.05):
            indices, shape, is_whole = [*indices, indices[0]], [*shape, shape[0]], False
        reads_outputs.append(body.chance(0.3 if is_whole else 0.95))
        model = body.describe(shape)
        is_unset = is_whole and not reads_outputs[-1] and body.chance(0.6)
        outputs.append(body.empty(model) if is_unset else body.like(model))
        maps.append(indices)

    dims = ", ".join(f"d{each}" for each in range(len(loops)))
    spelled = ", ".join(f"affine_map<({dims}) -> ({', '.join(each)})>" for each in maps)
    kinds = ", ".join('"parallel"' if each in kept else '"reduction"' for each in range(len(loops)))
    results = [each.named(body.fresh()) for each in outputs]
    uncast = [each.named(body.fresh()) for each in outputs]
    text = (
        " = linalg.generic"
        f" {{indexing_maps = [{spelled}], iterator_types = [{kinds}]}}"
        f" ins({names(inputs)} : {types(inputs)}) outs({names(outputs)} : {types(outputs)}) {{"
    )
    body.line(names(results) + text, names(uncast) + text)
    _emit_payload(body, len(inputs), loops, reads_outputs)
    body.line(f"}} -> ({types(outputs)})")
    # Upstream would work out wrong extents for a result whose map is no permutation.
    for own, result in zip(uncast, results, strict=True):
        body.line("", f"{result.name} = tensor.cast {own.name} : {own.type} to {result.type}")
    body.scope += results


def _pick_axes(body, x):
    """The axes to reduce, few so that siblings are common, and the result's type."""
    axes = sorted({*pick(body.rng, [[0], [x.rank - 1], [x.rank - 1], range(x.rank)])})
    rest = [axis for axis in range(x.rank) if axis not in axes]
    return axes, body.describe([x.shape[a] for a in rest], [x.hidden[a] for a in rest])


def _pick_reduction(body):
    float_ops, integer_ops = ["addf", "maximumf"], ["addi", "maxsi", "xori", "muli"]
    return "arith." + pick(body.rng, float_ops if body.is_float else integer_ops)


def linalg_reduce(body, x):
    if x.rank:
        axes, model = _pick_axes(body, x)
        operands = f"ins({x.name} : {x.type}) outs({body.like(model).name} : {model.type})"
        body.add(
            f"linalg.reduce {{ {_pick_reduction(body)} }} {operands} dimensions = {axes}", model
        )


def red_sum(body, x):
    if x.rank:
        axes, model = _pick_axes(body, x)
        zeros, y = body.fill(model, 0), model.named(body.fresh())
        body.line(
            f"{y.name} = red.reduce sum {x.name} axis = {axes} : {x.type} -> {y.type}",
            f"{y.name} = linalg.reduce {{ arith.add{'f' if body.is_float else 'i'} }}"
            f" ins({x.name} : {x.type}) outs({zeros.name} : {y.type}) dimensions = {axes}",
        )
        body.scope.append(y)


def reduce_memrefs(body, x):
    """From one memref argument into another."""
    if x.rank and body.depth == 0:
        axes, model = _pick_axes(body, x)
        source, target = (" : ".join(body.memref(each)) for each in (x, model))
        body.written.append(len(body.arguments) - 1)
        body.line(
            f"linalg.reduce {{ {_pick_reduction(body)} }} ins({source}) outs({target})"
            f" dimensions = {axes}"
        )


def write_memref(body, x):
    name, memref = body.memref(x)
    body.written.append(len(body.arguments) - 1)
    body.line(
        f"bufferization.materialize_in_destination {x.name} in writable {name}"
        f" : ({x.type}, {memref}) -> ()"
    )


def matmul(body, x):
    if x.rank == 2 and not body.is_float:
        columns = pick(body.rng, [2, 3])
        y, out = (body.like(body.describe([n, columns])) for n in x.shape[::-1])
        operands = f"ins({names([x, y])} : {types([x, y])}) outs({out.name} : {out.type})"
        body.add(f"linalg.matmul {operands} -> {out.type}", out)


STEPS = [
    *[elementwise] * 6,
    *[generic] * 6,
    *[linalg_reduce] * 3,
    *[red_sum] * 2,
    reduce_memrefs,
    write_memref,
    matmul,
]
