"""Times whole models, as torch-mlir exports them, beside PyTorch eager and ONNX Runtime."""

import argparse
import os
import re
import statistics
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from bench import page
from bench.model_cases import MODEL_CASES, ModelCase
from bench.speed import measure, print_row, three_digits
from bench.worker import Worker

PEERS = ["torch", "ort"]


def report_models(
    cases: Sequence[ModelCase], peers: Sequence[str], rounds: int, flags: str
) -> None:
    names = ["red", *peers]
    for case in cases:
        case.reference()
        for name in names:
            case.export_for(name)
    headings = ["input", "seconds to compile", *(f"{name} ms" for name in names)]
    headings += [f"vs {peer}" for peer in peers]
    print_row("model", headings)
    print_row("---", ["---:"] * len(headings))
    ratios, is_any_inaccurate = [], False
    with ExitStack() as stack:
        workers = {n: stack.enter_context(closing(Worker(n, Path(), flags))) for n in names}
        for case in cases:
            timing = measure(case, workers, rounds)
            ratios.append([timing.seconds[peer] / timing.seconds["red"] for peer in peers])
            is_any_inaccurate |= bool(timing.inaccurate)
            cells = [" x ".join(map(str, case.shape)), f"{workers['red'].compile_seconds():.1f}"]
            cells += [
                three_digits(timing.seconds[name] * 1e3) + "*" * (name in timing.inaccurate)
                for name in names
            ]
            print_row(case.name, [*cells, *(f"{ratio:.2f}" for ratio in ratios[-1])])
    if len(cases) > 1 and peers:
        means = [f"{statistics.geometric_mean(each):.2f}" for each in zip(*ratios, strict=True)]
        print_row("geomean", [""] * (2 + len(names)) + means)
    if is_any_inaccurate:
        print("\n\\* The peer's result was off by more than the tolerance.")


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.models", description=__doc__)
    names = ", ".join(case.name for case in MODEL_CASES)
    parser.add_argument("--only", default="", help=f"a regular expression for some of {names}")
    parser.add_argument("--against", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--cpu", help="such as x86-64-v3, which also holds PyTorch to AVX2")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--flags", default="", help="other options of --red-to-cpu")
    arguments = parser.parse_args()
    cases = [case for case in MODEL_CASES if re.search(arguments.only, case.name)]
    if not cases:
        parser.error(f"expected --only to match one of {names}, found {arguments.only!r}")
    if arguments.rounds < 1:
        parser.error("expected at least one round")
    cpu = f"cpu={arguments.cpu}" if arguments.cpu else ""

    # A kernel from the cache would take no time to compile.
    os.environ["RED_CACHE_DIR"] = ""
    print(f"On {page.describe_machine()}{f', **for {arguments.cpu}**' if cpu else ''}:\n")
    report_models(cases, arguments.against, arguments.rounds, f"{cpu} {arguments.flags}".strip())


if __name__ == "__main__":
    main()
