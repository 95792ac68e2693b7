"""A whole model's logits have the same bits on each device, for any threads, and in any batch."""

import functools
from dataclasses import dataclass

import numpy as np
import pytest
import torch
import transformers

import red
from red_harness.opencl import needs_pocl

fx = pytest.importorskip("torch_mlir.fx")

BATCH, TOKENS, VOCABULARY = 3, 11, 150


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        # The importer finds only the buffers that a checkpoint would have.
        for part in model.modules():
            for name, buffer in list(part.named_buffers(recurse=False)):
                part.register_buffer(name, buffer, persistent=True)
        self.model = model.eval()

    def forward(self, *inputs):
        return self.model(*inputs).logits


TRANSFORMER = {
    "vocab_size": VOCABULARY,
    "hidden_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "attn_implementation": "eager",
    "use_cache": False,
    "bos_token_id": 0,
    "eos_token_id": 0,
}


def draw_tokens():
    """With the mask that is added to the scores of attention."""
    mask = torch.full((BATCH, 1, TOKENS, TOKENS), torch.finfo(torch.float32).min).triu(1)
    return torch.randint(VOCABULARY, (BATCH, TOKENS)), mask


def create_llama():
    # The last matmul of a layer adds more than one leaf, which a GPU gives to several blocks.
    config = transformers.LlamaConfig(**TRANSFORMER, intermediate_size=1100, num_key_value_heads=2)
    return transformers.LlamaForCausalLM(config), draw_tokens()


def create_bert():
    config = transformers.BertConfig(**TRANSFORMER, intermediate_size=160)
    return transformers.BertForMaskedLM(config), draw_tokens()


def create_resnet():
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 24], depths=[1, 1], layer_type="basic", num_labels=10
    )
    return transformers.ResNetForImageClassification(config), (torch.rand(BATCH, 3, 40, 40),)


@dataclass(frozen=True)
class Exported:
    source: str
    inputs: list
    by_pytorch: np.ndarray

    def run(self, target, options=""):
        return red.compile(self.source, target, options=options).main(*self.inputs)

    @functools.cached_property
    def logits(self):
        return self.run("cpu", "threads=1")


@functools.cache
@torch.no_grad()
def export(create, is_alone=False):
    """For a batch, or for just the last of its sequences or images."""
    torch.manual_seed(0)
    model, inputs = create()
    model, inputs = Logits(model), [each[-1:] if is_alone else each for each in inputs]
    source = str(fx.export_and_import(model, *inputs, output_type="linalg-on-tensors"))
    return Exported(source, [each.numpy() for each in inputs], model(*inputs).numpy())


def assert_same_bits(found, expected):
    np.testing.assert_array_equal(found.view(np.uint32), expected.view(np.uint32), strict=True)


each_model = pytest.mark.parametrize(
    "create",
    [
        create_llama,
        *(
            pytest.param(each, marks=pytest.mark.exhaustive)
            for each in (create_bert, create_resnet)
        ),
    ],
)


@each_model
def test_the_logits_are_pytorchs(create):
    model = export(create)
    tolerance = 1e-5 * abs(model.by_pytorch).max()
    np.testing.assert_allclose(model.logits, model.by_pytorch, 0, tolerance, strict=True)


@each_model
@pytest.mark.parametrize("threads", [2, 3])
def test_any_number_of_threads(create, threads):
    model = export(create)
    assert_same_bits(model.run("cpu", f"threads={threads}"), model.logits)


@each_model
@pytest.mark.parametrize("target", ["emulator", pytest.param("opencl", marks=needs_pocl)])
def test_any_device(create, target):
    model = export(create)
    assert_same_bits(model.run(target), model.logits)


@each_model
def test_alone_or_in_a_batch(create):
    assert_same_bits(export(create, is_alone=True).logits, export(create).logits[-1:])
