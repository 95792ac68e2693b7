import argparse
import re
import tempfile
from pathlib import Path

from bench.cases import CASES_FILE, read_cases
from bench.contenders import FOR_CASES, FOR_FUSED_CASES
from bench.costs import report_costs
from bench.fused import FUSED_CASES
from bench.speed import report_speed


def main() -> None:
    others = sorted({*FOR_CASES[1:], *FOR_FUSED_CASES[1:]})
    tables = ["speed", "fused", "costs"]
    parser = argparse.ArgumentParser("python -m bench", description="Prints Markdown tables.")
    parser.add_argument("--cases", type=Path, default=CASES_FILE)
    parser.add_argument("--only", default="", help="a regular expression for case names")
    parser.add_argument("--against", nargs="*", choices=others, default=others)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--flags", default="", help="options of --red-to-cpu")
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    arguments = parser.parse_args()
    cases = [case for case in read_cases(arguments.cases) if re.search(arguments.only, case.name)]
    fused = [case for case in FUSED_CASES if re.search(arguments.only, case.name)]
    if not (cases or fused) or arguments.rounds < 1:
        parser.error("expected at least one case and one round")

    with tempfile.TemporaryDirectory() as folder:
        for table, own, contenders in (
            ("speed", cases, FOR_CASES),
            ("fused", fused, FOR_FUSED_CASES),
        ):
            if own and table in arguments.tables:
                names = [contenders[0], *(name for name in contenders if name in arguments.against)]
                report_speed(own, names, arguments.rounds, Path(folder), arguments.flags)
                print()
        if cases and "costs" in arguments.tables:
            report_costs(cases, Path(folder), arguments.flags)


if __name__ == "__main__":
    main()
