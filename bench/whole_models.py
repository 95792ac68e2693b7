"""Small Llama, GPT-2 and BERT, exported whole by torch-mlir, against PyTorch's own results."""

import time
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import torch
import transformers
from torch_mlir import fx

import red

BATCH, TOKENS, VOCABULARY = 2, 24, 200
TARGETS: tuple[Literal["cpu", "emulator"], ...] = ("cpu", "emulator")
# Of the largest logit. A wrong reduction or mask is off by far more.
TOLERANCE = 1e-5


def keep_buffers(model: Any) -> Any:
    """The importer finds only the buffers that a checkpoint would have."""
    for part in model.modules():
        for name, buffer in list(part.named_buffers(recurse=False)):
            part.register_buffer(name, buffer, persistent=True)
    return model.eval()


class Logits(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = keep_buffers(model)

    def forward(self, tokens: Any, mask: Any) -> Any:
        return self.model(tokens, attention_mask=mask).logits


def _create_models() -> Iterator[tuple[str, Any, bool]]:
    """Each has a name, and says whether a token sees only those before it."""
    common: dict[str, Any] = {
        "vocab_size": VOCABULARY,
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "attn_implementation": "eager",
        "use_cache": False,
        "bos_token_id": 0,
        "eos_token_id": 0,
    }
    llama = transformers.LlamaConfig(**common, intermediate_size=96, num_key_value_heads=2)
    yield "Llama", transformers.LlamaForCausalLM(llama), True
    yield "GPT-2", transformers.GPT2LMHeadModel(transformers.GPT2Config(**common)), True
    bert = transformers.BertConfig(**common, intermediate_size=96)
    yield "BERT", transformers.BertForMaskedLM(bert), False


def _create_mask(is_causal: bool) -> Any:
    """What is added to the attention's scores. The last sequence ends in padding."""
    is_seen = torch.ones(BATCH, 1, TOKENS, TOKENS, dtype=torch.bool)
    is_seen[-1, :, :, -5:] = False
    return torch.where(is_seen.tril() if is_causal else is_seen, 0, torch.finfo(torch.float32).min)


def _compare(name: str, model: Any, is_causal: bool) -> None:
    inputs = torch.randint(VOCABULARY, (BATCH, TOKENS)), _create_mask(is_causal)
    expected = model(*inputs).numpy()
    source = str(fx.export_and_import(model, *inputs, output_type="linalg-on-tensors"))
    for target in TARGETS:
        start = time.perf_counter()
        module = red.compile(source, target)
        seconds = time.perf_counter() - start
        found = module.main(*(each.numpy() for each in inputs))
        error = np.abs(found - expected).max() / np.abs(expected).max()
        if found.shape != expected.shape or not error <= TOLERANCE:
            raise SystemExit(f"expected PyTorch's logits from {name} on {target}, off by {error}")
        kernels = module.ir("red-fuse-stages").count("red.generic")
        print(f"| {name} | {target} | {kernels} | {seconds:.1f} | {error:.0e} |", flush=True)


def compare_whole_models() -> None:
    print("| model | target | kernels | seconds to compile | error |")
    print("| --- | --- | ---: | ---: | ---: |")
    torch.manual_seed(0)
    for name, model, is_causal in _create_models():
        _compare(name, Logits(model), is_causal)
