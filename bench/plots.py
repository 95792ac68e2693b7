"""Draws the cases, the families and the sweep."""

import math
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import LogLocator

from bench.contenders import AnyCase
from bench.speed import Timing
from bench.sweep import HARD_DATA, HARD_KINDS, KINDS, SIZES, TYPES, Result

plt.switch_backend("agg")
plt.rcParams["font.size"] = 7

# With more extents, neither they nor the numbers in the cells can be read.
_MOST_LABELS = 12


def _save(figure: Any, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    plt.close(figure)


def plot_cases(timings: Sequence[Timing[AnyCase]], path: Path) -> None:
    ordered = sorted(timings, key=lambda timing: timing.ratios()["vs peer"])
    names = [timing.case.name for timing in ordered]
    figure, panels = plt.subplots(
        1, 2, figsize=(8, 0.8 + 0.15 * len(names)), sharey=True, layout="constrained"
    )
    for panel, key, title in (
        (panels[0], "vs peer", "times as fast as the best peer (red bars are losses)"),
        (panels[1], "of read", "share of a plain read"),
    ):
        ratios = [timing.ratios()[key] for timing in ordered]
        colours = ["tab:red" if key == "vs peer" and each < 1 else "tab:blue" for each in ratios]
        panel.bar_label(panel.barh(names, ratios, color=colours), fmt="%.2f", padding=2)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(title=title, xscale="log" if key == "vs peer" else "linear")
        panel.margins(x=0.1, y=0.01)
    _save(figure, path)


def plot_families(ratios: dict[str, list[float]], path: Path) -> None:
    """A row for each family, with a dot for each of its cases."""
    figure, panel = plt.subplots(figsize=(8, 0.8 + 0.3 * len(ratios)), layout="constrained")
    for row, own in enumerate(ratios.values()):
        colours = ["tab:red" if each < 1 else "tab:blue" for each in own]
        panel.scatter(own, row + np.linspace(-0.15, 0.15, len(own)), 12, colours, alpha=0.6)
        mean = statistics.geometric_mean(own)
        panel.plot([mean, mean], [row - 0.25, row + 0.25], color="black")
        panel.text(mean, row - 0.27, f"{mean:.1f}", ha="center", va="bottom", weight="bold")
    panel.axvline(1, color="grey", linewidth=0.8)
    panel.set_yticks(range(len(ratios)), list(ratios), size=9)
    panel.set(xscale="log", ylim=(len(ratios) - 0.5, -0.8))
    panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    panel.xaxis.set_major_formatter("{x:g}")
    panel.xaxis.set_minor_formatter("")
    panel.set_xlabel("times as fast as the best peer: each case, and the geometric mean", size=9)
    _save(figure, path)


def _draw_map(panel: Any, results: Sequence[Result], who: str, title: str) -> None:
    """Frames the cells where `who` is clearly behind the best peer."""
    extents = sorted({extent for result in results for extent in result.cell.shape[1:]})
    shares = np.full((len(extents), len(extents)), math.nan)
    is_labelled = len(extents) <= _MOST_LABELS
    for result in results:
        row, column = map(extents.index, result.cell.shape[1:])
        name = (result.best_peer or "") if who == "best peer" else who
        share = shares[row, column] = result.ratio(name, "read")
        if is_labelled and not math.isnan(share):
            colour = "white" if share < 0.55 else "black"
            # A kernel that stops early can be hundreds of times as fast as the read.
            label = f"{100 * share:.0f}" if share < 10 else ">999"
            panel.text(column, row, label, ha="center", va="center", color=colour, size=6)
        if result.is_lost(name):
            frame = plt.Rectangle((column - 0.45, row - 0.45), 0.9, 0.9, fill=False, color="red")
            panel.add_patch(frame)
    panel.imshow(shares, vmin=0, vmax=1, origin="lower", cmap="viridis")
    ticks = range(0, len(extents), -(-len(extents) // _MOST_LABELS))
    labels = [str(extents[tick]) for tick in ticks]
    panel.set_xticks(ticks, labels, rotation=90)
    panel.set_yticks(ticks, labels)
    panel.set_title(f"{title}:\n{who}")


def _plot_maps(
    rows: dict[str, list[Result]],
    columns: Sequence[str],
    tell: Callable[[Result], str],
    pair: Sequence[str],
    path: Path,
) -> None:
    """Each of `columns`, which `tell` gives of a result, has a map for both of `pair`."""
    rows = {name: results for name, results in rows.items() if results}
    if not rows:
        return
    size = (2.3 * len(columns) * len(pair), 2.4 * len(rows))
    figure = plt.figure(figsize=size, layout="constrained")
    for (name, results), panels in zip(
        rows.items(),
        figure.subplots(len(rows), len(columns) * len(pair), squeeze=False),
        strict=True,
    ):
        for panel, (column, who) in zip(
            panels, ((c, w) for c in columns for w in pair), strict=True
        ):
            if own := [result for result in results if tell(result) == column]:
                _draw_map(panel, own, who, f"{name} {column}")
            else:
                panel.set_axis_off()
    figure.supxlabel("inner extent; cells are percent of a plain read")
    figure.supylabel("reduced extent")
    _save(figure, path)


def plot_sweep(results: Sequence[Result], folder: Path) -> None:
    def choose(size: str, kind: str, is_hard: bool) -> list[Result]:
        wanted = (size, kind, is_hard)
        return [
            r for r in results if (r.cell.size, r.cell.kind, r.cell.flavour != "random") == wanted
        ]

    for size in SIZES:
        rows = {kind: choose(size, kind, False) for kind in KINDS}
        for name, pair in (("sweep", ("red", "best peer")), ("modules", ("static", "dynamic"))):
            _plot_maps(rows, TYPES, lambda r: r.cell.dtype, pair, folder / f"{name}-{size}.png")
    rows = {f"{size} {kind}": choose(size, kind, True) for size in SIZES for kind in HARD_KINDS}
    _plot_maps(
        rows, HARD_DATA, lambda r: r.cell.flavour, ("red", "best peer"), folder / "hard-data.png"
    )
