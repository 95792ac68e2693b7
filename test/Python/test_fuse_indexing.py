"""`table[indices]` in a fused function follows the table's library."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import red

TABLE = np.arange(60, dtype=np.float32).reshape(5, 4, 3)


def look_up(table, indices):
    return table[indices] * 2


@pytest.mark.parametrize(
    ("table", "indices"),
    [
        (TABLE, np.array([[4, -5], [0, -1]], np.int8)),
        (TABLE.T[:, 1, ::2], np.array([2, 0, 2], np.uint64)),
        (TABLE[:1, 0, 0] > 0, np.array(-1)),
        (TABLE[:0], np.empty(0, int)),
    ],
)
def test_it_is_numpys_indexing(table, indices):
    found = red.fuse(look_up)(table, indices)
    np.testing.assert_array_equal(found, look_up(table, indices), strict=True)


def test_an_index_out_of_range_raises_except_in_jax():
    fused = red.fuse(look_up)
    for wrong in 5, -6:
        with pytest.raises(IndexError, match=f"from -5 to 4, found {wrong}"):
            fused(TABLE, np.array([0, wrong]))
    with pytest.raises(IndexError, match="empty axis"):
        fused(TABLE[:0], np.array([0, 0]))
    arguments = jnp.asarray(TABLE), jnp.array([5, -6, -1])
    np.testing.assert_array_equal(fused(*arguments), look_up(*arguments))


def test_tensors_give_tensors():
    table, indices = torch.from_numpy(TABLE), torch.tensor([3, -2])
    assert torch.equal(red.fuse(look_up)(table, indices), look_up(table, indices))


@pytest.mark.filterwarnings("ignore:Using a non-tuple sequence")
@pytest.mark.parametrize("count", [2, 40])
def test_a_tensor_from_outside_is_no_table(count):
    with pytest.raises(TypeError, match="make that an argument"):
        red.fuse(lambda i: torch.from_numpy(TABLE)[i])(torch.zeros(count, dtype=torch.int64))


@pytest.mark.parametrize(
    ("message", "function"),
    [
        ("a mask", lambda x, i: x[i > 0]),
        ("a scalar", lambda x, i: x[red.argmax(i)]),
        ("array of integers", lambda x, i: x[i, i]),
        ("make that an argument", lambda _, i: TABLE[i]),
    ],
)
def test_other_indexing_is_refused(message, function):
    with pytest.raises(TypeError, match=message):
        red.fuse(function)(TABLE, np.arange(5) % 2)
