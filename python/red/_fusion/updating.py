"""Does at once what cannot wait for the function's end, such as `x += y` on an argument.

The caller's array must change then and there, since the function may read it by another name.
So the operands are computed by a kernel of their own, and the user's library makes the update.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from red._dask import has_dask_array
from red._fusion.chunked import run
from red._fusion.forms import read
from red._fusion.recording import Recording, Value


def evaluate(recording: Recording, x: Any) -> Any:
    """The true value of `x`. For a stand-in that is no argument, a kernel computes it now."""
    if not issubclass(type(x), Value):
        return x
    if x.recording is not recording or recording.nodes is None:
        recording.refuse_stranger()
    recording.note_evaluation()
    if x.node.slot is not None:
        found = next(array for stand_in, array in recording.arguments if stand_in is x)
    else:
        found = run((x.node,), tuple(recording.inputs), recording.libraries, recording.target)[0]
    if has_dask_array([found]):
        recording.refuse(
            "a Dask array whose data is needed at once, to print, update or count it",
            "return it, or pass the `size` of groups",
        )
    return found


def update_now(
    recording: Recording, update: Callable[..., Any], destination: Any, *operands: Any
) -> Any:
    """Calls `update` on the true arrays. `destination` is an argument, or is not a stand-in."""
    recording.note_update()
    array, *values = (evaluate(recording, each) for each in (destination, *operands))
    form, memory, _ = read(array, recording.target)
    if form.is_on_device:
        recording.refuse("an update in place of a given array on a GPU", "write `y = y + x`")
    recording.watch.finish()
    inputs = recording.inputs
    # What has been recorded so far must go on reading the old values.
    stale = {
        slot
        for slot, each in enumerate(inputs)
        if type(each) is np.ndarray and np.may_share_memory(each, memory)
    }
    if any(node.slot in stale for node in recording.viewed):
        recording.refuse_update_of_view()
    for slot in stale:
        inputs[slot] = inputs[slot].copy("K")
    update(array, *values)
    recording.resume_after_update(stale)
    return destination
