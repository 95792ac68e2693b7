"""Puts figures into the manual, between `<!-- name -->` and `<!-- /name -->`."""

import contextlib
import importlib.metadata
import io
import re
import statistics
import sys
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import red
from bench.contenders import AnyCase
from bench.speed import Timing

ROOT = Path(__file__).parents[1]
PAGE, README, PLOTS = ROOT / "docs/performance.md", ROOT / "README.md", ROOT / "docs/plots"
TABLES_PAGE = ROOT / "docs/performance-tables.md"
GPU_PAGE = ROOT / "docs/gpu-performance.md"


def _split(page: Path, name: str) -> tuple[str, str, str]:
    """The text up to a section, the section, and the rest."""
    before, start, rest = page.read_text().partition(f"<!-- {name} -->\n")
    section, end, after = rest.partition(f"<!-- /{name} -->")
    if not end:
        raise SystemExit(f"expected a section '{name}' in {page}")
    return before + start, section, end + after


def has_section(page: Path, name: str) -> bool:
    return f"<!-- /{name} -->" in page.read_text()


def read_section(page: Path, name: str) -> str:
    return _split(page, name)[1]


def replace_section(page: Path, name: str, text: str) -> None:
    before, _, after = _split(page, name)
    page.write_text(f"{before}\n{text.strip()}\n\n{after}")


class _Tee(io.StringIO):
    def __init__(self) -> None:
        super().__init__()
        self._shown = sys.stdout

    def write(self, text: str) -> int:
        print(text, end="", file=self._shown, flush=True)
        return super().write(text)


@contextlib.contextmanager
def recorded(name: str, page: Path | None) -> Iterator[None]:
    """What is printed in here also becomes a section of `page`, once it is complete."""
    with contextlib.redirect_stdout(_Tee()) as printed:
        yield
    print()
    if page:
        replace_section(page, name, printed.getvalue())


def describe_machine() -> str:
    cpu = Path("/proc/cpuinfo").read_text()
    model = next(iter(re.findall(r"model name\s*: (.*)", cpu)), "an unnamed CPU")
    vectors = next(
        (f" with {n}" for flag, n in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in cpu), ""
    )
    return f"{red.get_num_threads()} cores of {model}{vectors}"


def describe_peers() -> str:
    names = {"torch": "PyTorch", "numpy": "NumPy", "jax": "JAX", "onnxruntime": "ONNX Runtime"}
    names |= {name: name for name in ("scikit-learn", "bottleneck", "numbagg", "xarray", "flox")}
    return ", ".join(f"{name} {importlib.metadata.version(key)}" for key, name in names.items())


def write_headline(timings: Sequence[Timing[AnyCase]]) -> str:
    large = [timing for timing in timings if timing.case.is_large] or timings
    share = statistics.geometric_mean(timing.ratios()["of read"] for timing in large)
    ratios = {timing.case.name: timing.ratios()["vs peer"] for timing in timings}
    worst = min(ratios, key=ratios.__getitem__)
    return textwrap.fill(
        f"On {describe_machine()}, `red` reaches **{share:.0%} of a plain read** "
        f"on the {len(large)} benchmark cases of 48 MB and more. Over all {len(timings)} it is "
        f"**{statistics.geometric_mean(ratios.values()):.1f} times as fast** as the fastest of "
        "PyTorch, NumPy, JAX and ONNX Runtime (geometric means). "
        f"Its worst case, `{worst}`, runs at {ratios[worst]:.2f} times the peer's speed.",
        120,
    )
