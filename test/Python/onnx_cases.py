"""The node tests that the installed `onnx` package ships."""

import importlib
import pkgutil
import re
import warnings

from onnx.backend.test.case import node


def collect(modules, ops):
    """Importing a module of cases records them. All of ONNX's would take a minute."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for module in pkgutil.iter_modules(node.__path__):
            if re.match(modules, module.name):
                importlib.import_module(f"{node.__name__}.{module.name}")
    # The expanded ones test ONNX's own decompositions.
    cases = [case for case in node._NodeTestCases if "_expanded" not in case.name]
    cases = [case for case in cases if case.model.graph.node[0].op_type in ops]
    return sorted(cases, key=lambda case: case.name)
