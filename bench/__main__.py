import argparse
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.cases import CASES_FILE, read_cases
from bench.contenders import FOR_CASES, FOR_FUSED_CASES, FOR_SORT_CASES, AnyCase
from bench.costs import report_costs
from bench.engine_cases import GRADIENT_CASES, PACKED_CASES, QUANTIZED_CASES, SORT_CASES
from bench.fused import FUSED_CASES
from bench.speed import report_speed

# The cases and contenders of each. Those of the first come from a file.
SPEED_TABLES: dict[str, tuple[Sequence[AnyCase], Sequence[str]]] = {
    "speed": ([], FOR_CASES),
    "fused": (FUSED_CASES, FOR_FUSED_CASES),
    "quantized": (QUANTIZED_CASES, ("quantized", "read")),
    "packed": (PACKED_CASES, ("packed", "read")),
    "gradients": (GRADIENT_CASES, ("gradient", "write")),
    "sorts": (SORT_CASES, FOR_SORT_CASES),
}


def main() -> None:
    others = sorted({name for _, names in SPEED_TABLES.values() for name in names[1:]})
    tables = [*SPEED_TABLES, "costs"]
    parser = argparse.ArgumentParser("python -m bench", description="Prints Markdown tables.")
    parser.add_argument("--cases", type=Path, default=CASES_FILE)
    parser.add_argument("--only", default="", help="a regular expression for case names")
    parser.add_argument("--against", nargs="*", choices=others, default=others)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--flags", default="", help="options of --red-to-cpu")
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    arguments = parser.parse_args()

    cases = [case for case in read_cases(arguments.cases) if re.search(arguments.only, case.name)]
    chosen = {
        table: [case for case in own or cases if re.search(arguments.only, case.name)]
        for table, (own, _) in SPEED_TABLES.items()
    }
    if not any(chosen.values()) or arguments.rounds < 1:
        parser.error("expected at least one case and one round")
    with tempfile.TemporaryDirectory() as folder:
        for table, (_, contenders) in SPEED_TABLES.items():
            if chosen[table] and table in arguments.tables:
                names = [contenders[0], *(name for name in contenders if name in arguments.against)]
                report_speed(chosen[table], names, arguments.rounds, Path(folder), arguments.flags)
                print()
        if cases and "costs" in arguments.tables:
            report_costs(cases, Path(folder), arguments.flags)


if __name__ == "__main__":
    main()
