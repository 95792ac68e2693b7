"""Steps that branch and loop, with tensors that may alias one another."""

import contextlib
import functools

from programs.body import names, typed, types


def _control(step):
    """Gives `step` one to three tensors to carry, unless it is nested too deeply."""

    @functools.wraps(step)
    def take(body, x):
        if body.depth < 2:
            more = [body.like(x) if body.chance(0.6) else body.any() for _ in range(body.below(3))]
            step(body, [x, *more])

    return take


def _rename(body, values):
    return [each.named(body.fresh()) for each in values]


def _compute(body, models):
    """A few steps, and then tensors like `models`: new ones, old ones or the same twice."""
    body.take_steps(body.below(4))
    return [body.like(each) for each in models]


def _yield(body, models, *arguments):
    with body.nested(*arguments):
        body.line(f"scf.yield {names(_compute(body, models))} : {types(models)}")


def _pairs(arguments, starts):
    return ", ".join(f"{a.name} = {b.name}" for a, b in zip(arguments, starts, strict=True))


@_control
def scf_if(body, models):
    results = _rename(body, models)
    body.line(f"{names(results)} = scf.if {body.condition()} -> ({types(models)}) {{")
    _yield(body, models)
    body.line("} else {")
    _yield(body, models)
    body.line("}")
    body.scope += results


@_control
def scf_switch(body, models):
    results = _rename(body, models)
    body.line(f"{names(results)} = scf.index_switch {body.size(body.below(3))} -> {types(models)}")
    for label in ("case 0", "case 1", "default"):
        body.line(f"{label} {{")
        _yield(body, models)
        body.line("}")
    body.scope += results


@_control
def scf_for(body, starts):
    results, carried = _rename(body, starts), _rename(body, starts)
    bounds = f"{body.index(0)} to {body.size(body.below(4))} step {body.index(1)}"
    body.line(
        f"{names(results)} = scf.for {body.fresh()} = {bounds}"
        f" iter_args({_pairs(carried, starts)}) -> ({types(starts)}) {{"
    )
    _yield(body, starts, *carried)
    body.line("}")
    body.scope += results


@_control
def scf_while(body, starts):
    """Its two regions carry different tensors, or the same in another order."""
    before, passed = _rename(body, starts), starts[:: -1 if body.chance(0.3) else 1]
    results, after = _rename(body, passed), _rename(body, passed)
    count, later, end = body.fresh(), body.fresh(), body.size(body.below(4))
    body.line(
        f"{body.fresh()}, {names(results)} = scf.while"
        f" ({count} = {body.index(0)}, {_pairs(before, starts)})"
        f" : (index, {types(starts)}) -> (index, {types(passed)}) {{"
    )
    with body.nested(*before):
        values = _compute(body, passed)
        goes_on = body.emit(f"arith.cmpi ult, {count}, {end} : index")
        body.line(f"scf.condition({goes_on}) {count}, {names(values)} : index, {types(passed)}")
    body.line(f"}} do {{\n^bb0({later}: index, {typed(after)}):")
    with body.nested(*after):
        values = _compute(body, starts)
        following = body.emit(f"arith.addi {later}, {body.index(1)} : index")
        body.line(f"scf.yield {following}, {names(values)} : index, {types(starts)}")
    body.line("}")
    body.scope += results


@_control
def scf_forall(body, given):
    """Each trip writes its own rows of each output, in any order of the outputs."""
    x = given[0]
    if not x.rank or 0 in x.shape:
        return
    starts = [x, *(body.like(x) for _ in given[1:])]
    results, shared, row = _rename(body, starts), _rename(body, starts), body.fresh()
    rows = 2 if x.shape[0] % 2 == 0 and body.chance(0.5) else 1
    part = body.describe([rows, *x.shape[1:]], [False] * x.rank)
    where = f"[{', '.join([row] + ['0'] * (x.rank - 1))}] {list(part.shape)} {[1] * x.rank}"
    end = body.size(x.shape[0]) if body.chance(0.3) else x.shape[0]
    body.line(
        f"{names(results)} = scf.forall ({row}) = (0) to ({end}) step ({rows})"
        f" shared_outs({_pairs(shared, starts)}) -> ({types(starts)}) {{"
    )
    with body.nested():
        for source in [body.like(x), *(each for each in shared if body.chance(0.5))]:
            body.add(f"tensor.extract_slice {source.name}{where} : {x.type} to {part.type}", part)
        parts = _compute(body, [part] * len(starts))
        body.line("scf.forall.in_parallel {")
        for number in body.rng.permutation(len(starts)):
            body.line(
                f"tensor.parallel_insert_slice {parts[number].name}"
                f" into {shared[number].name}{where} : {part.type} into {x.type}"
            )
    body.line("}\n}")
    body.scope += results


@contextlib.contextmanager
def _blocks(body, models):
    """Gives the results of some blocks, which below the top level need a region of their own."""
    inner = _rename(body, models)
    if body.depth == 0:
        yield inner
        body.scope += inner
        return
    results = _rename(body, models)
    body.line(f"{names(results)} = scf.execute_region -> ({types(models)}) {{")
    with body.nested():
        yield inner
    body.line(f"scf.yield {names(inner)} : {types(models)}\n}}")
    body.scope += results


# Upstream cannot bufferize all branches between blocks, so it gets the same as `scf` ops.


@_control
def cf_diamond(body, models):
    with _blocks(body, models) as results:
        left, right, end = (body.fresh("^") for _ in range(3))
        condition = body.condition()
        body.line(
            f"cf.cond_br {condition}, {left}, {right}",
            f"{names(results)} = scf.if {condition} -> ({types(models)})",
        )
        for label, opening in ((left, "{"), (right, "} else {")):
            body.line(f"{label}:", opening)
            with body.nested():
                passed = f"{names(_compute(body, models))} : {types(models)}"
                body.line(f"cf.br {end}({passed})", f"scf.yield {passed}")
        body.line(f"{end}({typed(results)}):", "}")


@_control
def cf_loop(body, starts):
    with _blocks(body, starts) as carried:
        head, work, end = (body.fresh("^") for _ in range(3))
        count, goes_on, following = (body.fresh() for _ in range(3))
        zero, one, trips = body.index(0), body.index(1), body.size(body.below(4))
        body.line(
            f"cf.br {head}({zero}, {names(starts)} : index, {types(starts)})\n"
            f"{head}({count}: index, {typed(carried)}):\n"
            f"{goes_on} = arith.cmpi ult, {count}, {trips} : index\n"
            f"cf.cond_br {goes_on}, {work}, {end}\n{work}:",
            f"{names(carried)} = scf.for {count} = {zero} to {trips} step {one}"
            f" iter_args({_pairs(carried, starts)}) -> ({types(starts)}) {{",
        )
        with body.nested(*carried):
            values = names(_compute(body, starts))
            body.line(
                f"{following} = arith.addi {count}, {one} : index\n"
                f"cf.br {head}({following}, {values} : index, {types(starts)})\n{end}:",
                f"scf.yield {values} : {types(starts)}\n}}",
            )


STEPS = [scf_if, scf_if, scf_for, scf_for, scf_switch, scf_while, scf_forall, cf_diamond, cf_loop]
