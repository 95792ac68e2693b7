"""Writes the README's figures and its plot from the tables in the manual."""

import statistics

from bench import page
from bench.jobs import JOBS
from bench.plots import plot_families

# The tables that hold the cases of each family.
FAMILIES = {
    "sum, max, argmax, var": ["speed"],
    "fused formulas": ["fused"],
    "softmax, norms, losses": ["layers", "layer-shapes"],
    "matmuls, convolutions, distances": ["linear", "nearest", "contractions"],
    "scans": ["scans", "scan-shapes"],
    "windows": ["windows", "window-shapes"],
    "groups": ["groups", "group-shapes"],
    "medians, quantiles, sort": ["quantiles", "quantile-shapes"],
    "argsort, topk": ["sorts"],
}
_PEERS = {"xarray": "xarray with numbagg and flox", "sklearn": "scikit-learn", "torch": "PyTorch"}


def read_column(section: str, heading: str) -> dict[str, float]:
    """The numbers under `heading` in one table, by the names of their rows. Means are left out."""
    lines = page.read_section(page.TABLES_PAGE, section).splitlines()
    headings, _, *rows = (line[2:-2].split(" | ") for line in lines if line.startswith("| "))
    column = headings.index(heading)
    return {row[0]: float(row[column]) for row in rows if not row[0].startswith("geomean")}


def _write_row(work: str, peer: str, ratios: list[float]) -> str:
    # A loss gets another digit, so that it is not rounded to 1.
    mean, least, most = (
        f"{each:.{1 + (each < 1)}f}"
        for each in (statistics.geometric_mean(ratios), min(ratios), max(ratios))
    )
    return f"| {work} | {peer} | **{mean}** | {least} to {most} |"


def write_gains() -> str:
    rows = [
        "| Whole job or model | Beside | Times as fast | Range of its cases |",
        "|---|---|--:|--:|",
    ]
    ratios = read_column("jobs", "vs peer")
    for title, peer in dict.fromkeys((job.title, job.peer) for job in JOBS):
        own = [ratios[job.name] for job in JOBS if job.title == title]
        rows.append(_write_row(title, _PEERS[peer], own))
    work = "MiniLM, ResNet-18, a small Llama and DistilGPT2"
    for peer, heading in (("PyTorch in eager mode", "vs torch"), ("ONNX Runtime", "vs ort")):
        rows.append(_write_row(work, peer, list(read_column("models", heading).values())))
        work = "the same models"
    return "\n".join(rows)


def write_summary() -> None:
    page.replace_section(page.README, "gains", write_gains())
    ratios = {
        family: [ratio for table in tables for ratio in read_column(table, "vs peer").values()]
        for family, tables in FAMILIES.items()
    }
    plot_families(ratios, page.PLOTS / "families.png")
