"""`set_tuning`."""

import os

from red import _native
from red._jit import forget_kernels
from red._settings import (
    check_target,
    get_pipeline_options,
    get_tuned_target,
    spell_tuning_option,
    tuning_files,
)
from red._typing import Target

_NO_WORK = b"func.func @f() { return }"


def set_tuning(path: str | os.PathLike[str] | None, target: Target = "cpu") -> None:
    """Makes later calls and modules take their schedules from a file that `red-tune` wrote.

    A file that is damaged or for another target is a `CompileError`, and changes nothing.

    Args:
        path: The file, or None to go back to the default schedules.
        target: The target that the file is for.

    Example:
        >>> red.set_tuning(None)
    """
    check_target(target)
    name = target or "cpu"
    if path is None:
        tuning_files.pop(get_tuned_target(name), None)
    else:
        path = os.path.abspath(path)
        options = get_pipeline_options(name, is_on_device=False, own=spell_tuning_option(path))
        _native.Program(_NO_WORK, name, options, b"")
        tuning_files[get_tuned_target(name)] = path
    forget_kernels()
