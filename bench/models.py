"""The reductions of real models, as torch-mlir emits them: how many are raised, and their speed.

The models have their published architectures and random weights, on which no reduction depends.
"""

import functools
import re
import statistics
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import transformers
from torch_mlir import fx, ir
from torch_mlir.dialects import func

import red
from bench.support.reduction import DTYPES
from bench.support.toolchain import Toolchain
from bench.whole_models import compare_whole_models, keep_buffers
from bench.worker import time_call

ROUNDS = 5
_REMARK = re.compile(r"remark: '(\S+)' was not raised: (.*)")


class Classifier(torch.nn.Module):  # type: ignore[misc]
    """A model with the last step of inference: the best class and its probability."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = keep_buffers(model)

    def forward(self, x: Any) -> Any:
        logits = self.model(x).logits
        return logits.argmax(-1), logits.softmax(-1).amax(-1)


def _create_models() -> Iterator[tuple[str, Any, Any]]:
    resnet = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000))
    yield "ResNet-50, 32 images", resnet, torch.zeros(32, 3, 224, 224)
    bert = transformers.DistilBertConfig(attn_implementation="eager")
    tokens = torch.zeros(4, 256, dtype=torch.int64)
    yield "DistilBERT, 4 × 256 tokens", transformers.DistilBertForMaskedLM(bert), tokens  # noqa: RUF001


def _is_reduction(op: Any) -> bool:
    """Matmuls, convolutions and sliding windows are not."""
    if op.name == "linalg.generic":
        return "reduction" in str(op.attributes["iterator_types"])
    is_pooling = op.name.startswith("linalg.pooling")
    is_global = is_pooling and op.results[0].type.shape[-2:] == [1, 1]
    return bool(op.name == "linalg.reduce" or is_global)


def _isolate(op: Any) -> tuple[str, list[Any]]:
    """A function with `op`, its start values and its constants, and the types that it takes."""
    copies: dict[Any, Any] = {}
    block = ir.Block.create_at_start(func.FuncOp("f", ([], [])).body)

    def copy(value: Any) -> Any:
        if value not in copies:
            owner: Any = getattr(value.owner, "operation", None)
            is_made_here = owner and owner.name in ("linalg.fill", "tensor.empty", "arith.constant")
            if is_made_here and "dense_resource" not in owner.get_asm(large_resource_limit=0):
                copies[value] = clone(owner).results[0]
            else:
                copies[value] = block.add_argument(value.type, ir.Location.unknown())
        return copies[value]

    def clone(original: Any) -> Any:
        duplicate = original.clone(ip=False).operation
        inner = [each for region in duplicate.regions for each in region.blocks[0].operations]
        local = {value for each in inner for value in each.results}
        local |= {value for region in duplicate.regions for value in region.blocks[0].arguments}
        for user in (duplicate, *inner):
            for number, operand in enumerate(user.operands):
                if operand not in local:
                    user.operands[number] = copy(operand)
        block.append(duplicate)
        return duplicate

    used = [new for new, old in zip(clone(op).results, op.results, strict=True) if list(old.uses)]
    func.ReturnOp(used, ip=ir.InsertionPoint(block))
    types = [argument.type for argument in block.arguments]
    signature = ir.FunctionType.get(types, [result.type for result in used])
    block.owner.attributes["function_type"] = ir.TypeAttr.get(signature)
    return str(block.owner), types


def _describe(source: str, types: list[Any]) -> str:
    kind = "max" if re.search("maximumf|pooling_n..._max", source) else "sum"
    kind = "argmax" if "xi64>" in source.partition("{")[0] else kind
    result = re.findall(r"tensor<([^>]*)>", source.partition("{")[0])[-1]
    return f"{kind} {str(types[0])[len('tensor<') : -1]} → {result}"


def _time(source: str, types: list[Any]) -> list[float]:
    """The seconds of upstream's loops, of `red` on one thread, and of `red`."""
    rng = np.random.default_rng(0)
    arrays = [rng.random(t.shape, np.float32).astype(DTYPES[str(t.element_type)]) for t in types]
    calls = [
        functools.partial(red.compile(source, options=options).f, *arrays)
        for options in ("raise=false", "threads=1", "")
    ]
    for call in calls[1:]:
        np.testing.assert_allclose(call(), calls[0](), rtol=1e-4)
    rounds = [[time_call(call) for call in calls] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def _report(name: str, model: Any, example: Any) -> None:
    module = fx.export_and_import(Classifier(model), example, output_type="linalg-on-tensors")
    ops = [op.operation for op in module.body.operations[0].body.blocks[0].operations]
    reductions = list(filter(_is_reduction, ops))
    whole = module.operation.get_asm(large_elements_limit=16)
    raised, remarks = Toolchain.find().diagnose(whole, ["--convert-linalg-to-red=explain"])
    left = Counter(op for op, _ in _REMARK.findall(remarks))
    print(f"\n{name}: {raised.count('red.generic')} of {len(reductions)} reductions raised.")
    print("Left alone: " + ", ".join(f"{count} `{op}`" for op, count in left.items()) + ".\n")

    print("| reduction | count | upstream µs | red, 1 thread µs | red µs | speed-up |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    with module.context, ir.Location.unknown():
        isolated = [_isolate(op) for op in reductions]
        for source, count in Counter(source for source, _ in isolated).items():
            types = dict(isolated)[source]
            seconds = _time(source, types)
            cells = [*(f"{each * 1e6:.0f}" for each in seconds), f"{seconds[0] / seconds[-1]:.1f}"]
            print(f"| {_describe(source, types)} | {count} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    with torch.no_grad():
        compare_whole_models()
        for name, model, example in _create_models():
            _report(name, model, example)


if __name__ == "__main__":
    main()
