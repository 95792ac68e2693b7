"""Sorts on a GPU: their launches, what they read, and each way to cut a slice."""

import re

import numpy as np
import pytest

import red


def list_launches(capfd):
    launches = re.findall(r"launch kernel=\S+ (.*)", capfd.readouterr().err)
    return [{k: int(v) for k, v in re.findall(r"(\w+)=(\d+)", each)} for each in launches]


@pytest.mark.parametrize(("shape", "k"), [((3, 128_256), 50), ((40, 8192), 1), ((300, 64), 2)])
def test_a_small_k_reads_the_input_once(shape, k, monkeypatch, capfd):
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    monkeypatch.setenv("RED_EMULATOR_REPORT", "launches")
    _, positions = red.topk(x, k, target="emulator")
    np.testing.assert_array_equal(positions, np.argsort(-x, 1, "stable")[:, :k])
    (launch,) = list_launches(capfd)
    assert x.nbytes <= launch["warp_bytes"] <= 1.5 * x.nbytes


@pytest.mark.parametrize("length", [1, 9, 10, 100, 4096, 4608])
def test_what_fits_in_a_block_is_one_launch(length, monkeypatch, capfd):
    x = np.random.default_rng(0).integers(-20, 20, (3, length), np.int16)
    monkeypatch.setenv("RED_EMULATOR_REPORT", "launches")
    np.testing.assert_array_equal(red.argsort(x, target="emulator"), x.argsort(1, "stable"))
    assert len(list_launches(capfd)) == 1


@pytest.mark.sampled(2)
@pytest.mark.parametrize("dtype", [np.int8, np.float64])
@pytest.mark.parametrize("k", [3, 600, 1152, 1153])
def test_ties_and_the_worst_keys_at_every_length(dtype, k):
    """The worst key equals that of the padding."""
    rng = np.random.default_rng(k)
    worst = np.iinfo(dtype).min if dtype == np.int8 else -np.inf
    for length in (k, k + 7, 4609, 18_432, 18_433, 37_000):
        x = np.full((2, length), worst, dtype)
        x[1, rng.integers(0, length, k // 2 + 1)] = rng.integers(0, 3, k // 2 + 1)
        found, expected = red.topk(x, k, target="emulator"), red.topk(x, k)
        np.testing.assert_array_equal(found[1], expected[1], f"length {length}")


def test_a_long_sort_takes_three_launches_for_each_byte_of_a_key(monkeypatch, capfd):
    monkeypatch.setenv("RED_EMULATOR_REPORT", "launches")
    for length in (18_433, 80_000):
        x = np.random.default_rng(0).integers(-(2**15), 2**15, length, np.int16)
        np.testing.assert_array_equal(red.argsort(x, target="emulator"), x.argsort(kind="stable"))
        assert len(list_launches(capfd)) == 6


@pytest.mark.sampled(2)
@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.float16, np.float32, np.int64])
def test_a_radix_sort_is_stable_and_keeps_its_slices_apart(dtype):
    rng = np.random.default_rng(0)
    size = np.dtype(dtype).itemsize
    # Any bits, so NaNs and both zeros too, and each value several times.
    values = rng.integers(0, 2 if dtype == np.bool_ else 256, 5000 * size, np.uint8).view(dtype)
    x = rng.choice(values, (19_201, 3))
    x[:, 1] = x[0, 0]
    found = red.argsort(x, axis=0, target="emulator")
    np.testing.assert_array_equal(found, x.argsort(0, "stable"))
    largest = (red.topk(x, 19_000, axis=0, target=each) for each in ("emulator", "cpu"))
    for found, expected in zip(*largest, strict=True):
        assert found.tobytes() == expected.tobytes()


@pytest.mark.exhaustive
def test_the_warps_of_a_block_scan_the_tiles_of_one_slice_together():
    x = np.random.default_rng(0).integers(-128, 128, 2_100_000, np.int8)
    np.testing.assert_array_equal(red.argsort(x, target="emulator"), x.argsort(kind="stable"))
