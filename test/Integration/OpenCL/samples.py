"""A small call for each kind of kernel, as a script that a simulator can run."""

import numpy as np

import red

RNG = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return RNG.standard_normal(shape).astype(dtype)


def multiply(rows, columns, length, **where):
    products = red.fuse(lambda x, y: red.sum(x * y, axis=-1))
    return products(normal(rows, 1, length), normal(1, columns, length), **where)


SAMPLES = {
    "short rows": lambda **where: red.sum(normal(70, 5), 1, **where),
    "rows": lambda **where: red.var(normal(5, 300), 1, **where),
    "split rows": lambda **where: red.mean(normal(70_001, dtype=np.float16), **where),
    "positions": lambda **where: red.argmax(RNG.integers(-9, 9, (3, 2100), np.int8), 1, **where),
    "columns": lambda **where: red.logsumexp(normal(70, 65), 0, **where),
    "narrow columns": lambda **where: red.sum(normal(4099, 3), 0, **where),
    "segments": lambda **where: red.max(normal(5, 3, 49), (0, 2), **where),
    "staged rows": lambda **where: red.softmax(normal(3, 1100), **where),
    "staged columns": lambda **where: red.layer_norm(normal(40, 9), axis=0, **where),
    "gradient": lambda **where: red.reduce_grad("std", normal(4, 70), np.ones(4, "f"), 1, **where),
    "sort": lambda **where: red.argsort(normal(2, 700), **where),
    "radix sort": lambda **where: red.argsort(normal(9300, dtype=np.float16), **where),
    "top": lambda **where: red.topk(normal(1, 9000), 3, **where)[1],
    "scanned rows": lambda **where: red.cumsum(normal(2, 4200), 1, **where),
    "scanned columns": lambda **where: red.cummax(normal(300, 5), 0, exclusive=True, **where),
    "windows": lambda **where: red.moving("max", normal(3, 700), 40, min_count=1, **where),
    "labels": lambda **where: red.grouped("var", normal(9000), RNG.integers(-1, 20, 9000), **where),
    "offsets": lambda **where: red.segmented("sum", normal(5000, 2), [1, 4, 4, 5000], **where),
    "quantile": lambda **where: red.quantile(normal(5, 70), 0.3, 1, method="hazen", **where),
    "moving median": lambda **where: red.moving("median", normal(2, 90), 20, min_count=1, **where),
    "square tiles": lambda **where: multiply(9, 10, 20, **where),
    "thin tiles in parts": lambda **where: multiply(2, 9, 1030, **where),
}

if __name__ == "__main__":
    for name, call in SAMPLES.items():
        start = RNG.bit_generator.state
        expected = call(target="cpu")
        RNG.bit_generator.state = start
        assert call(target="opencl").tobytes() == expected.tobytes(), name
