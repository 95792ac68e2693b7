"""Real models as torch-mlir emits them: what `red` makes of all but their matmuls and convolutions.

The models have their published architectures and random weights, on which no time depends.
"""

import functools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import transformers

import red
from bench.exported import export, time_in_turns
from bench.exported_layers import report_exported_layers
from bench.ways import keep_freed_memory
from bench.whole_models import compare_whole_models, keep_buffers

_aten = torch.ops.aten
# `red` leaves these to upstream's scalar loops.
_LEFT_OUT = {
    _aten.linear.default,
    _aten.addmm.default,
    _aten.matmul.default,
    _aten.conv2d.default,
    _aten.max_pool2d.default,
}


def _create_models() -> Iterator[tuple[str, Any, tuple[Any, ...]]]:
    resnet = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000))
    yield "ResNet-50, 4 images", resnet, (torch.rand(4, 3, 224, 224),)
    common: dict[str, Any] = {"attn_implementation": "eager", "use_cache": False}
    mask = torch.full((256, 256), torch.finfo(torch.float32).min).triu(1).repeat(2, 1, 1, 1)
    inputs = torch.randint(30000, (2, 256)), mask
    bert = transformers.BertForMaskedLM(transformers.BertConfig(**common))
    yield "BERT base, 2 x 256 tokens", bert, inputs
    gpt = transformers.GPT2LMHeadModel(transformers.GPT2Config(**common))
    yield "GPT-2, 2 x 256 tokens", gpt, inputs
    shape = {"hidden_size": 768, "intermediate_size": 2048, "num_attention_heads": 12}
    llama = transformers.LlamaConfig(**common, **shape, num_hidden_layers=12)
    yield "Llama 110M, 2 x 256 tokens", transformers.LlamaForCausalLM(llama), inputs


class _Classifier(torch.nn.Module):  # type: ignore[misc]
    """A model with the last step of inference: the best class and its probability."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = keep_buffers(model)

    def forward(self, x: Any, mask: Any = None) -> Any:
        logits = (self.model(x) if mask is None else self.model(x, attention_mask=mask)).logits
        return logits.argmax(-1), logits.softmax(-1).amax(-1)


def _leave_out_matmuls(model: Any, inputs: tuple[Any, ...]) -> tuple[Any, list[Any]]:
    """A function and its arguments. It takes what those ops give, and returns what they take."""
    whole = torch.export.export(model, inputs).module()
    interpreter = torch.fx.Interpreter(whole, garbage_collect_values=False)
    interpreter.run(*inputs)
    graph = torch.fx.Graph()
    taken = [
        n for n in whole.graph.nodes if n.target in _LEFT_OUT or n.op in ("placeholder", "get_attr")
    ]
    copies = {node: graph.placeholder(f"x{number}") for number, node in enumerate(taken)}
    results = []
    for node in whole.graph.nodes:
        if node.target in _LEFT_OUT or node.op == "output":
            results += [copies[each] for each in node.all_input_nodes if each not in taken]
        elif node.op == "call_function":
            copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output(tuple(dict.fromkeys(results)))
    arguments = [interpreter.env[node].detach().contiguous() for node in taken]
    return torch.fx.GraphModule(torch.nn.Module(), graph), arguments


def _report(name: str, model: Any, inputs: tuple[Any, ...]) -> None:
    rest, tensors = _leave_out_matmuls(_Classifier(model), inputs)
    # Some of the ops work in place.
    module = red.compile(export(rest, *(each.clone() for each in tensors)))
    ours = functools.partial(module.main, *(each.numpy().copy() for each in tensors))
    for found, expected in zip(ours(), rest(*tensors), strict=True):
        np.testing.assert_allclose(found, expected, 1e-4, 1e-4 * float(expected.abs().max()))
    lowered = module.ir("red-bufferize")
    kernels, scalar = (
        lowered.count("red.generic"),
        len(re.findall(r"linalg\.(?!yield|index)", lowered)),
    )
    temporaries = lowered.count("memref.alloc") - len(ours())
    own, other = time_in_turns([ours, functools.partial(rest, *tensors)])
    cells = (
        kernels,
        scalar,
        temporaries,
        f"{own * 1e3:.0f}",
        f"{other * 1e3:.0f}",
        f"{other / own:.2f}",
    )
    print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)


def report_models() -> None:
    print("| model | kernels | scalar ops | temporaries | red ms | PyTorch ms | speed-up |")
    print("| --- |" + " ---: |" * 6)
    for name, model, inputs in _create_models():
        _report(name, model, inputs)


def main() -> None:
    keep_freed_memory()
    with torch.no_grad():
        for report in (compare_whole_models, report_exported_layers, report_models):
            report()
            print()


if __name__ == "__main__":
    main()
