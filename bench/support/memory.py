"""How much memory this process has used."""

import re
from pathlib import Path


def peak_resident_bytes() -> int:
    """Not `ru_maxrss`, which in a new process starts at the size of its parent."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024
