"""Attention runs in bands, whichever front end spells it, and a band skips the keys it hides."""

import functools

import jax
import numpy as np
import pytest
import torch
from front_ends import floats
from torch.nn.functional import scaled_dot_product_attention

import red
import red.jax

pytest.importorskip("torch_mlir")

from test_from_pytorch import FUSED, export, in_pytorch

causal = functools.partial(scaled_dot_product_attention, is_causal=True)


def filled(q, k, v):
    shown = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).tril()
    return (q @ k.mT / 3).masked_fill(~shown, -torch.inf).softmax(-1) @ v


def rotated(q, k, v):
    """The contraction also computes its operands, as with rotary embeddings."""
    return causal(q * v + k * v, k * v - q * v, v)


def export_dynamic(*arrays):
    extents = dict.fromkeys([0, 2], torch.export.Dim.AUTO)
    return export(causal, *arrays, **FUSED, dynamic_shapes=((extents,) * 3,))


def export_grouped(q, k, v, **options):
    def attend(q, k, v):
        return causal(q, k[:, :2], v[:, :2], enable_gqa=True)

    return export(attend, q, k, v, **options)


def lower_jax(*arrays):
    def attend(*heads):
        return jax.nn.dot_product_attention(*(x.swapaxes(1, 2) for x in heads), is_causal=True)

    return red.jax.lower(attend, *arrays)


SPELLINGS = {
    "spelled": functools.partial(export, causal),
    "fused": functools.partial(export, causal, **FUSED),
    "filled": functools.partial(export, filled),
    "rotated": functools.partial(export, rotated),
    "grouped": export_grouped,
    "grouped-fused": functools.partial(export_grouped, **FUSED),
    "dynamic": export_dynamic,
    "jax": lower_jax,
}


def assert_same_bits(found, expected):
    is_nan = np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(found), is_nan)
    assert found[~is_nan].tobytes() == expected[~is_nan].tobytes()


@pytest.mark.sampled(3)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_neither_scores_nor_masks_are_stored(spelling):
    """Here the scores would take 32 GiB, the mask 256 MiB, and 64 rows of each head 256 MiB."""
    arrays = [np.zeros((32, 4, 8192, 4), np.float32) for _ in "qkv"]
    module = red.compile(SPELLINGS[spelling](*arrays))
    _, workspace_bytes = module._on_host.plan("main", arrays)
    assert workspace_bytes < 40 << 20
    assert "red.true_in_plan" in module.ir("red-tile-nests")


@pytest.mark.sampled(3)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_skipping_keys_changes_no_bit(spelling):
    arrays = [floats(2, 4, 601, 8) for _ in "qkv"]
    source = SPELLINGS[spelling](*arrays)
    skipping, plain = (red.compile(source, options=each).main for each in ("", "fuse=false"))
    assert_same_bits(skipping(*arrays), plain(*arrays))
    # The source multiplies a hidden key too, and then adds -inf, or takes 0 times its value.
    for number, spoiler in (1, np.nan), (1, 3e38), (2, np.inf):
        spoiled = [each.copy() for each in arrays]
        spoiled[number][1, 0, -1] = spoiler
        assert_same_bits(skipping(*spoiled), plain(*spoiled))


def test_masks_that_are_data():
    arrays = [floats(2, 2, 130, 8), floats(2, 2, 700, 8), floats(2, 2, 700, 8)]
    mask = np.zeros((2, 1, 130, 700), np.float32)
    source = export(scaled_dot_product_attention, *arrays, mask)
    skipping, plain = (red.compile(source, options=each).main for each in ("", "fuse=false"))
    for hiding in -np.inf, np.finfo(np.float32).min, -50:
        mask[:] = 0
        mask[0, ..., 65:] = mask[1, ..., 300:] = hiding
        # One query sees no key, so with a finite mask it sees all alike. One sees only the last.
        mask[0, 0, 3] = mask[1, 0, 100, :-1] = hiding
        mask[1, 0, 100, -1] = 0
        found = skipping(*arrays, mask)
        assert_same_bits(found, plain(*arrays, mask))
        (expected,) = in_pytorch(scaled_dot_product_attention, *arrays, mask)
        np.testing.assert_allclose(found, expected, 1e-4, 1e-4)


@pytest.mark.parametrize(
    "weigh",
    [
        lambda scores: (scores * 1e-35).softmax(-1),
        lambda scores: scores.softmax(-1) + 1e-3,
        lambda scores: scores.softmax(-1) / scores.softmax(-1).mean(-1, keepdim=True),
    ],
    ids=["warm", "floored", "by-the-mean"],
)
def test_keys_that_still_count_are_not_skipped(weigh):
    def attend(q, k, v):
        return weigh(q @ k.mT + torch.full((600, 600), -1e35).triu(1)) @ v

    arrays = [floats(2, 600, 4) for _ in "qkv"]
    found = red.compile(export(attend, *arrays)).main(*arrays)
    np.testing.assert_allclose(found, in_pytorch(attend, *arrays)[0], 1e-3, 1e-3)
