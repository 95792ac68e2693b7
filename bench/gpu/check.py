"""Compares the GPU's results with the emulator's, bit for bit."""

import json
import zipfile
from pathlib import Path

from bench.support.device import Device

INFINITY_BITS = {"f16": 0x7C00, "bf16": 0x7F80, "f32": 0xFF << 23, "f64": 0x7FF << 52}


def is_same(found: bytes, expected: bytes, dtype: str, itemsize: int) -> bool:
    """Any NaN counts as any other."""
    if found == expected or dtype not in INFINITY_BITS:
        return found == expected

    def elements(data: bytes) -> list[int]:
        words = (
            int.from_bytes(data[i : i + itemsize], "little") for i in range(0, len(data), itemsize)
        )
        return [
            -1 if word % (1 << 8 * itemsize - 1) > INFINITY_BITS[dtype] else word for word in words
        ]

    return elements(found) == elements(expected)


def check_all(device: Device, path: Path) -> bool:
    passed = failed = 0
    with zipfile.ZipFile(path) as archive:
        for name in (name.removesuffix(".json") for name in archive.namelist() if ".json" in name):
            case = json.loads(archive.read(f"{name}.json"))
            data, expected = archive.read(f"{name}.input"), archive.read(f"{name}.result")
            # The second start is misaligned for every wide load.
            for gap in (0, case["input_itemsize"]):
                found = device.run_on_copy(data=data, gap=gap, **case["call"])
                if is_same(found, expected, case["result_type"], case["call"]["itemsize"]):
                    passed += 1
                else:
                    failed += 1
                    print(f"WRONG, {gap} bytes into an allocation: {case['op']}")
    print(f"{passed} passed, {failed} failed")
    return failed == 0
