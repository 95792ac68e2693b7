"""`target="opencl"`, and PyOpenCL's arrays, on PoCL."""

import contextlib
import re
import time

import numpy as np
import processes
import pyopencl as cl
import pyopencl.array
import pytest

import red
from red_harness.opencl import create_queue, needs_pocl

MEAN = """
func.func @f(%x: tensor<7x50xTYPE>) -> tensor<7xTYPE> {
  %y = red.reduce mean %x axis = 1 : tensor<7x50xTYPE> -> tensor<7xTYPE>
  return %y : tensor<7xTYPE>
}"""
X = np.random.default_rng(0).standard_normal((7, 50), np.float32)


@pytest.fixture(scope="module")
def queue():
    return create_queue()


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16"])
def test_the_source_needs_no_extension(dtype):
    source = red.compile(MEAN.replace("TYPE", dtype), "opencl", options="f64=false").source()
    assert "kernel void red_mean" in source
    assert not re.search("double|EXTENSION|sub_group", source)


@needs_pocl
@pytest.mark.parametrize(("function", "length"), [(red.argmax, 9), (red.count_nonzero, 3)])
def test_comparisons_in_short_rows(function, length):
    x = np.random.default_rng(0).integers(-2, 3, (120, length)).astype(np.float32)
    np.testing.assert_array_equal(function(x, 1, target="opencl"), function(x, 1))


@needs_pocl
def test_arrays_stay_on_the_device(queue):
    x = cl.array.to_device(queue, X)
    for view in (lambda x: x, lambda x: x[2:, 1::2], lambda x: x[::-1].T):
        found = red.sum(view(x), 1)
        assert (type(found), found.queue) == (cl.array.Array, queue)
        np.testing.assert_array_equal(found.get(), red.sum(view(X), 1))
    np.testing.assert_array_equal(red.sum(x[:, :0], 1).get(), np.zeros(7, np.float32))
    weight = X[0]
    np.testing.assert_array_equal(red.rms_norm(x, weight).get(), red.rms_norm(X, weight))
    np.testing.assert_array_equal(red.topk(x, 3)[1].get(), red.topk(X, 3)[1])
    out = cl.array.zeros(queue, 7, np.float32)
    assert red.sum(x, 1, out=out) is out
    np.testing.assert_array_equal(out.get(), red.sum(X, 1))


@contextlib.contextmanager
def hold_back(context):
    """Gives a new queue, whose work does not start before the block ends."""
    held, gate = cl.CommandQueue(context), cl.UserEvent(context)
    cl.enqueue_barrier(held, wait_for=[gate])
    try:
        yield held
        # Work that wrongly does not wait gets the time to run.
        time.sleep(0.1)
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)


def fill(x, value, queue):
    """As `x.fill`, which needs a kernel and takes no bool."""
    pattern = np.array(value, x.dtype)
    x.add_event(cl.enqueue_fill_buffer(queue, x.data, pattern, 0, x.nbytes, wait_for=x.events))


def create_operands(queue):
    """Ones, a mask that hides them all, and room for their sums. The kernel is built by then."""
    arrays = np.ones((2, 8), np.float32), np.zeros((2, 8), bool), np.zeros(2, np.float32)
    ones, mask, out = (cl.array.to_device(queue, each) for each in arrays)
    red.sum(ones, 1, where=mask, out=out).get()
    return ones, mask, out


@needs_pocl
@pytest.mark.parametrize("owner", ["the call", "the writer", "a third"])
@pytest.mark.parametrize("late", ["x", "the mask"])
def test_a_call_waits_for_the_events_of_each_operand(queue, late, owner):
    x, mask, _ = create_operands(queue)
    with hold_back(queue.context) as held:
        fill(x, 2, held if late == "x" else queue)
        fill(mask, True, queue if late == "x" else held)
        own = {"the call": queue, "the writer": held, "a third": cl.CommandQueue(queue.context)}
        found = red.sum(x, 1, where=mask.with_queue(own[owner]))
    assert found.get().tolist() == [16, 16]


@needs_pocl
def test_other_queues_wait_for_what_a_call_reads_and_writes(queue):
    x, mask, out = create_operands(queue)
    fill(mask, True, queue)
    queue.finish()
    others = [cl.CommandQueue(queue.context) for _ in range(3)]
    with hold_back(queue.context) as held:
        result = red.sum(x.with_queue(held), 1, where=mask)
        red.sum(x.with_queue(held), 1, where=mask, out=out)
        early, event = result.with_queue(others[0]).get_async()
        fill(mask, False, others[1])
        fill(x, 5, others[2])
    event.wait()
    assert early.tolist() == out.get().tolist() == [8, 8]


@needs_pocl
def test_out_may_have_another_type(queue):
    x, _, _ = create_operands(queue)
    out = cl.array.empty(queue, 2, np.int8)
    assert red.sum(x, 1, where=np.ones((2, 8), bool), out=out).get().tolist() == [8, 8]


@needs_pocl
def test_calls_do_not_pile_up_the_events_that_would_make_pyopencl_wait(queue):
    x, mask, _ = create_operands(queue)
    with hold_back(queue.context) as held:
        for _ in range(5):
            found = red.sum(x.with_queue(held), 1, where=mask)
        assert len(x.events) == 1
    assert found.get().tolist() == [0, 0]


@needs_pocl
def test_other_queues_wait_for_an_argument_that_a_module_writes(queue):
    source = """func.func @f(%x: memref<8xf32>) {
      linalg.add ins(%x, %x : memref<8xf32>, memref<8xf32>) outs(%x : memref<8xf32>)
      return
    }"""
    double, x = red.compile(source).f, cl.array.to_device(queue, np.ones(8, np.float32))
    double(x)
    queue.finish()
    with hold_back(queue.context) as held:
        double(x.with_queue(held))
        found, event = x.get_async()
    event.wait()
    assert found.tolist() == [4] * 8


@needs_pocl
def test_a_module_runs_where_its_arrays_are(queue):
    module = red.compile(MEAN.replace("TYPE", "f32"))
    for own in (queue, create_queue()):
        np.testing.assert_array_equal(module.f(cl.array.to_device(own, X)).get(), module.f(X))


@needs_pocl
def test_arrays_in_the_wrong_place_are_refused(queue):
    x = cl.array.to_device(queue, X)
    with pytest.raises(ValueError, match="target='cuda', found one on OpenCL"):
        red.sum(x, target="cuda")
    with pytest.raises(ValueError, match="where the first array is"):
        red.rms_norm(x, cl.array.to_device(create_queue(), X[0]))
    with pytest.raises(ValueError, match="with a queue"):
        red.sum(x.with_queue(None))
    unordered = create_queue(properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    with pytest.raises(RuntimeError, match="queue that runs in order"):
        red.sum(cl.array.to_device(unordered, X))


@needs_pocl
def test_software_f64_has_the_bits_of_hardware():
    """A reduction's last steps take only a few of the paths that this does."""
    steps = {
        name: f"arith.{name} %a, %b : f64" for name in ("addf", "subf", "mulf", "divf", "maximumf")
    }
    results = "".join(
        f"""%{name} = {step}
        %{name}_bits = arith.bitcast %{name} : f64 to i64
        %{name}_single = arith.truncf %{name} : f64 to f32
        """
        for name, step in steps.items()
    )
    count, types = len(steps), ["i64"] * len(steps) + ["f32"] * len(steps)
    tensors = [f"tensor<4096x{each}>" for each in types]
    names = [f"%{name}_{form}" for form in ("bits", "single") for name in steps]
    source = f"""
    func.func @f(%x: tensor<4096xi64>, %y: tensor<4096xi64>) -> ({", ".join(tensors)}) {{
      %i64 = tensor.empty() : tensor<4096xi64>
      %f32 = tensor.empty() : tensor<4096xf32>
      %r:{2 * count} = linalg.generic {{iterator_types = ["parallel"],
          indexing_maps = [{", ".join(["affine_map<(i) -> (i)>"] * (2 + 2 * count))}]}}
          ins(%x, %y : tensor<4096xi64>, tensor<4096xi64>)
          outs({", ".join(f"%{each}" for each in types)} : {", ".join(tensors)}) {{
      ^bb0(%p: i64, %q: i64, {", ".join(f"%o{n}: {each}" for n, each in enumerate(types))}):
        %a = arith.bitcast %p : i64 to f64
        %b = arith.bitcast %q : i64 to f64
        {results}
        linalg.yield {", ".join(names)} : {", ".join(types)}
      }} -> ({", ".join(tensors)})
      return {", ".join(f"%r#{n}" for n in range(2 * count))} : {", ".join(tensors)}
    }}"""
    module = red.compile(source, "opencl", options="f64=false memory=device")
    assert "f64_divide(v" in module.source()
    rng = np.random.default_rng(0)
    corners = [
        0.0,
        -0.0,
        np.inf,
        -np.inf,
        np.nan,
        5e-324,
        2.3e-308,
        1.7e308,
        1,
        -1,
        3,
        1e-45,
        3.4028235e38,
        1 + 2**-52,
    ]
    near = rng.standard_normal((2, 1900)) * 2.0 ** rng.integers(-60, 60, (2, 1900))
    anywhere = rng.integers(-(2**63), 2**63, (2, 2000)).view(np.float64)
    pairs = np.concatenate([np.reshape(np.meshgrid(corners, corners), (2, -1)), near, anywhere], 1)
    bits, own = pairs.view(np.int64), create_queue()
    found = module.f(*(cl.array.to_device(own, each) for each in bits))
    for soft, hard in zip(found, red.compile(source).f(*bits), strict=True):
        floats = f"f{hard.itemsize}"
        soft, hard = soft.get().view(floats), hard.view(floats)
        np.testing.assert_array_equal(soft, hard)
        np.testing.assert_array_equal(np.signbit(soft[hard == 0]), np.signbit(hard[hard == 0]))


def expect_failure(pattern, **variables):
    processes.run(
        f"""
        import pytest
        with pytest.raises(RuntimeError, match={pattern!r}):
            red.sum(np.ones(9, np.float32), target="opencl")
        assert red.sum(np.ones(9, np.float32)) == 9
        """,
        **variables,
    )


def test_without_a_driver_it_says_what_to_install(tmp_path):
    expect_failure("no OpenCL .* pocl-opencl-icd", OCL_ICD_VENDORS=str(tmp_path))


@needs_pocl
def test_an_unknown_device_is_told_the_others():
    expect_failure("found 'nonesuch'; the devices are '.+'", RED_OPENCL_DEVICE="nonesuch")
