"""The functions that write the programs of windows."""

from collections.abc import Sequence
from typing import Any

from red._dtypes import DType
from red._members import restore_order
from red._merges import Constants, Merge, restore_constants
from red._slices import ReductionWriter, Step, choose_slice
from red._traced import Traced
from red._window_geometry import Windows
from red._writer import Axis, Tensor, Writer


def emit_windows(
    text: Writer,
    windows: Windows,
    op: str,
    inputs: Sequence[Tensor],
    clauses: str,
    dtypes: Sequence[DType],
    region: str = "",
) -> list[Tensor]:
    axes, shape = list(inputs[0].axes), windows.find_shape(inputs[0].shape)
    # A moving window keeps its axis, so that its results are known to fit beside its input.
    resized = [each.axis for each in windows.slides if windows.ceil or not each.keeps_extent]
    for number in resized:
        axes[number] = Axis("?", shape[number])
    results = [(dtype, tuple(axes)) for dtype in dtypes]
    spelled = f"{windows.spell_clauses()} {clauses}"
    return text.read_new_axes(text.emit_op(op, inputs, spelled, *results, region=region), resized)


def reduce_windows(x: Traced, windows: Windows, name: str, variant: Any) -> Traced:
    """Windows of the reduction `name`. `red._reduction` explains `variant`."""
    windows, wanted = windows.resolve(x.ndim), choose_slice(name, variant, x.dtype)
    windows.require_nan([wanted.result])

    def write(text: Writer, whole: Tensor) -> Tensor:
        def write_step(step: Step, terms: Tensor) -> list[Tensor]:
            op, clauses = f"window {step.kind.name}", step.spell_clauses()
            return emit_windows(text, windows, op, [terms], clauses, [step.result])

        return ReductionWriter(text, wanted, (), False, write_step).write(whole, None, None)[0]

    return x.graph.add(write, [x], wanted.result, x.ndim)


def merge_windows(*given: Any) -> tuple[Traced, ...]:
    """Windows of a user's merge. The members come first, as `read_members` has ordered them."""
    merge: Merge
    constants: Constants
    *operands, windows, merge, constants, first = given
    members = restore_constants(merge, restore_order(operands, first), constants)
    rank = max(each.ndim for each in members)
    windows = windows.resolve(rank)
    windows.require_nan(merge.dtypes)

    def write(text: Writer, *tensors: Tensor) -> list[Tensor]:
        inputs = merge.spread_members(text, tensors, "window_with")
        clauses = merge.spell_identity()
        return emit_windows(
            text, windows, "window_with", inputs, clauses, merge.dtypes, merge.region
        )

    return members[0].graph.add_several(write, members, merge.dtypes, rank)
