"""Whole models with their published weights, and how each contender runs one.

The frameworks are imported where they are used, so that each has threads only in its own process.
"""

import functools
import hashlib
import importlib.metadata
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

import red
from bench.support.toolchain import Toolchain
from bench.ways import Way, checked, warm_up

# Of the largest result. A wrong reduction or mask is off by far more.
TOLERANCE = 1e-4
_EXPORTERS = "torch", "transformers", "torch-mlir"
# For each task, the class of `transformers` and the field of its output.
_TASKS = {
    "encode": ("AutoModel", "last_hidden_state"),
    "classify": ("AutoModelForImageClassification", "logits"),
    "generate": ("AutoModelForCausalLM", "logits"),
    "sample": ("AutoModelForCausalLM", "logits"),
}


def _sample_top_k(logits: Any, draws: Any, k: int = 50) -> Any:
    """A token for each row of logits, chosen among the k best by a uniform number in `draws`."""
    best, tokens = logits.topk(k)
    passed = (best.softmax(-1).cumsum(-1) < draws).sum(-1, keepdim=True)
    return tokens.gather(-1, passed.clamp(max=k - 1))


@dataclass(frozen=True)
class ModelCase:
    name: str
    # Its name on the Hugging Face hub.
    repository: str
    task: Literal["encode", "classify", "generate", "sample"]
    # Of the tokens, or of the images.
    shape: tuple[int, ...]
    # Whether `red` gets the weights as arguments, because as constants they are too much text.
    passes_weights: bool = False

    def _load(self, **options: Any) -> Any:
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        loader = getattr(transformers, _TASKS[self.task][0])
        if self.task == "sample":
            # This model is taken just as it is published.
            return loader.from_pretrained(self.repository).requires_grad_(False)
        model = loader.from_pretrained(self.repository, dtype=torch.float32, **options)
        model.config.use_cache = False
        # torch-mlir finds only the buffers that a checkpoint would have.
        for part in model.modules():
            for name, buffer in list(part.named_buffers(recurse=False)):
                part.register_buffer(name, buffer, persistent=True)
        return model.eval().requires_grad_(False)

    def _draw_inputs(self) -> list[NDArray[Any]]:
        """Images; tokens and a sampler's draws; or tokens and the mask of their attention."""
        rng = np.random.default_rng(0)
        if self.task == "classify":
            return [rng.random(self.shape, np.float32)]
        batch, length = self.shape
        if self.task == "sample":
            return [
                rng.integers(1000, 30000, self.shape),
                rng.random((batch, length, 1), np.float32),
            ]
        mask = np.zeros((batch, 1, length, length), np.float32)
        if self.task == "generate":
            mask = np.triu(mask + np.finfo(np.float32).min, 1)
        return [rng.integers(1000, 30000, self.shape), mask]

    def _run(self, model: Callable[..., Any], x: Any, second: Any = None) -> Any:
        if self.task == "sample":
            return _sample_top_k(model(x, use_cache=False).logits, second)
        output = model(x) if second is None else model(x, attention_mask=second)
        return getattr(output, _TASKS[self.task][1])

    def _get_file(self, name: str, write: Callable[[Path], object]) -> Path:
        """A file in the build folder, which `write` makes unless an earlier run has."""
        key = repr((self, *map(importlib.metadata.version, _EXPORTERS)))
        exports = Toolchain.find().red_opt.parents[1] / "models"
        folder = exports / f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:8]}" / name
        if not folder.exists():
            print(f"Writing {folder}", file=sys.stderr)
            # An export that is interrupted must not count.
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            with redirect_stdout(sys.stderr):
                write(draft / f"model.{name}")
            draft.rename(folder)
        return folder / f"model.{name}"

    def _write_mlir(self, path: Path) -> None:
        import torch

        from bench.exported import export

        model, inputs = self._load(attn_implementation="eager"), self._draw_inputs()
        tensors = list(map(torch.from_numpy, inputs))
        if not self.passes_weights:
            path.write_text(export(self._run, *tensors, model=model))
            return
        weights = _find_weights(model)

        def run(*arguments: Any) -> Any:
            given = dict(zip(weights, arguments[len(inputs) :], strict=True))
            return self._run(
                lambda x, **options: torch.func.functional_call(model, given, x, options),
                *arguments[: len(inputs)],
            )

        path.write_text(export(run, *tensors, *weights.values()))

    def _write_onnx(self, path: Path) -> None:
        import torch

        from bench.exported import Function

        function = Function(self._run, self._load(attn_implementation="eager")).eval()
        inputs = tuple(map(torch.from_numpy, self._draw_inputs()))
        torch.onnx.export(function, inputs, path, dynamo=True, verbose=False)

    def export_for(self, library: str) -> None:
        if library == "red":
            self._get_file("mlir", self._write_mlir)
        elif library == "ort":
            self._get_file("onnx", self._write_onnx)

    def reference(self) -> NDArray[Any]:
        """PyTorch's own result."""
        path = self._get_file("npy", lambda path: np.save(path, self._in_torch().call()))
        return np.asarray(np.load(path))

    def agrees(self, result: NDArray[Any], reference: NDArray[Any]) -> bool:
        if self.task == "sample":
            return np.array_equal(result, reference)
        return result.shape == reference.shape and bool(
            abs(result - reference).max() <= TOLERANCE * abs(reference).max()
        )

    def _in_torch(self) -> Way:
        """With its default attention. That needs no mask here, and is fastest without one."""
        import torch

        inputs = map(torch.from_numpy, self._draw_inputs()[: 2 if self.task == "sample" else 1])
        return checked(functools.partial(torch.inference_mode()(self._run), self._load(), *inputs))

    def _in_red(self, flags: str) -> Way:
        arguments = self._draw_inputs()
        if self.passes_weights:
            arguments += [each.numpy() for each in _find_weights(self._load()).values()]
        source = self._get_file("mlir", self._write_mlir).read_bytes()
        start = time.perf_counter()
        module = red.compile(source, options=flags)
        seconds = time.perf_counter() - start
        way = checked(functools.partial(module.main, *arguments))
        way.compile_seconds = seconds
        return way

    def _in_onnxruntime(self) -> Way:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = red.get_num_threads()
        session = onnxruntime.InferenceSession(self._get_file("onnx", self._write_onnx), options)
        names = (each.name for each in session.get_inputs())
        inputs = dict(zip(names, self._draw_inputs(), strict=True))
        return checked(lambda: session.run(None, inputs)[0])

    def list_ways(self, library: str, flags: str) -> list[Way]:
        peers = {"torch": self._in_torch, "ort": self._in_onnxruntime}
        way = self._in_red(flags) if library == "red" else peers[library]()
        warm_up(way.call, most=3)
        return [way]


def _find_weights(model: Any) -> dict[str, Any]:
    return {name: x.detach() for name, x in (*model.named_parameters(), *model.named_buffers())}


_LLAMA = "HuggingFaceTB/SmolLM2-135M-Instruct"
_GPT2 = "distilbert/distilgpt2"
MODEL_CASES = [
    ModelCase("minilm", "sentence-transformers/all-MiniLM-L6-v2", "encode", (1, 128)),
    ModelCase("resnet", "microsoft/resnet-18", "classify", (1, 3, 224, 224)),
    ModelCase("llama-1", _LLAMA, "generate", (1, 1), passes_weights=True),
    ModelCase("llama-128", _LLAMA, "generate", (1, 128), passes_weights=True),
    ModelCase("gpt2-1", _GPT2, "sample", (1, 1), passes_weights=True),
    ModelCase("gpt2-32", _GPT2, "sample", (1, 32), passes_weights=True),
]
