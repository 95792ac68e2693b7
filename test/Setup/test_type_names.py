"""Two types of one name link without a word, and then share their destructors."""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
PRIVATE = re.compile(r"^namespace \{$.*?^\} // namespace$", re.MULTILINE | re.DOTALL)
NAMESPACE = re.compile(r"^namespace ([\w:]+) \{", re.MULTILINE)
DEFINITION = re.compile(r"^(?:struct|class) (\w+)(?: final)?(?: :[^;{]*)? \{", re.MULTILINE)


def test_no_two_types_share_a_name():
    files = defaultdict(list)
    for folder in ("include", "lib", "python/native"):
        for path in [*(ROOT / folder).rglob("*.h"), *(ROOT / folder).rglob("*.cpp")]:
            source = PRIVATE.sub("", path.read_text())
            for found in DEFINITION.finditer(source):
                namespaces = NAMESPACE.findall(source, 0, found.start())
                files["::".join([*namespaces[-1:], found[1]])].append(path.name)
    assert files["mlir::red::Index"] == ["Index.h"]
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}
