"""Runs any op, by the shortest way that its operands allow.

`dispatch(op, operands, options, out, target)` works where the first operand is. Any other operand
may be a number, or absent. A frame of Python's takes a tenth of the time of a small call, so
`dispatch` itself is native: it repeats a known call on NumPy's arrays, and else calls `_dispatch`.
"""

from typing import Any

import numpy as np

from red import _native
from red._arrays import Operand, is_absent, is_number
from red._chunks import Chunk, reduce_to_state
from red._dask import has_dask_array, run_lazily
from red._dtypes import DType
from red._fusion.stand_in import StandIn, find_recording, record_op
from red._jit import Call, Program, get_first, plain_calls, remember
from red._native import HostCall, describe_call, try_cached
from red._op import Op, Options
from red._replay import describe_replay, replays

dispatch = _native.dispatch


def _dispatch(
    op: Op, operands: tuple[Any, ...], options: Options, out: Any, target: str | None
) -> Any:
    if type(operands[0]) is StandIn:
        return record_op(operands[0].recording, op, operands, options, out)
    replay_key = describe_replay(op, operands, options, target) if out is None else None
    if replay_key and (replay := replays.get(replay_key)):
        return replay.run(operands)
    if recording := find_recording(*operands):
        return record_op(recording, op, operands, options, out)
    if type(operands[0]) is Chunk:
        return _start_state(op, operands, options, out, target)
    if has_dask_array(operands):
        return run_lazily(op, operands, options, out, target)

    call = Call(operands[0], target)
    with call.entered():
        views = op.view(call, operands, options)
        # Another library's arrays in host memory have become NumPy's.
        if out is None and not call.queue:
            found = try_cached(op, views, options, None, target)
            if found is not None:
                return _adopt(op, call, found if op.pack else [found])

        output = None if out is None else call.view_output(out)
        program, arguments = op.prepare(views, None if output is None else output.dtype, options)
        results = _run(call, program, arguments, out, output)
        if not call.queue and (out is None or out is output):
            _keep_host_call(op, operands, views, options, out, target, call, program, arguments)
        elif not program.refuse:
            call.keep_replay(replay_key, operands, op.pack or get_first)
        if out is None:
            return _adopt(op, call, results)
        if results[0] is not out:
            call.copy_to_output(results[0], out)
        return out


_native.configure_dispatch(plain_calls, _dispatch)


def _start_state(
    op: Op, operands: tuple[Any, ...], options: Options, out: Any, target: str | None
) -> Any:
    if out is not None:
        raise TypeError("expected no `out` for a partial state")
    assert op.split
    call = Call(operands[0].array, target)
    with call.entered():
        return reduce_to_state(call, *op.split(op.view(call, operands, options), None, *options))


def _adopt(op: Op, call: Call, results: Any) -> Any:
    adopted = [call.adopt(each if call.queue else np.asarray(each)) for each in results]
    return op.pack(adopted) if op.pack else adopted[0]


def _can_write(out: Any, dtype: DType, arguments: list[Any]) -> bool:
    """Whether a kernel can write its result straight into `out`."""
    return (
        isinstance(out, np.ndarray)
        and out.dtype == dtype
        and out.flags.carray
        and not any(np.may_share_memory(out, each) for each in arguments)
    )


def _run(
    call: Call, program: Program, arguments: list[Any], out: Any, output: Operand | None
) -> list[Any]:
    """`output` is the view of `out`. A call that is refused leaves that as it was."""
    first = program.results[0]
    if output is not None and output.shape != first.shape:
        raise ValueError(f"expected the shape {first.shape} for `out`, found {output.shape}")
    is_in_place = out is output and not program.refuse and _can_write(out, first.dtype, arguments)
    results = [out] if is_in_place else call.allocate_results(program)
    call.run(program, arguments, results)
    if program.refuse and call.download(results.pop()).any():
        program.refuse()
    return results


def _keep_host_call(
    op: Op,
    operands: tuple[Any, ...],
    views: tuple[Any, ...],
    options: Options,
    out: Any,
    target: str | None,
    call: Call,
    program: Program,
    arguments: list[Any],
) -> None:
    """Keeps a call for the views, and for the operands themselves if they needed no conversion."""
    key = describe_call(op, views, options, out, target)
    if key is None or (out is not None and out.dtype != program.results[0].dtype):
        return
    places = [place for place, each in enumerate(views) if not is_absent(each)]
    kept = HostCall(
        call.get_code(program),
        program.axis_bits,
        [
            (place, argument.dtype if is_number(views[place]) else None)
            for place, argument in zip(places, arguments, strict=True)
        ],
        [(each.shape, each.dtype, not each.shape) for each in program.results],
        op.pack,
        may_refuse=program.refuse is not None,
    )
    remember(key, kept)
    pairs = zip(operands, views, strict=True)
    is_direct = all(own is view or (is_number(own) and is_number(view)) for own, view in pairs)
    if is_direct and (key := describe_call(op, operands, options, out, target)):
        remember(key, kept)
