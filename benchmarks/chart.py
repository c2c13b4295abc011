"""Plot the ablation table's first seed as bars: `python -m benchmarks.chart TABLE.md OUT.png`."""

import sys
from itertools import dropwhile, takewhile
from pathlib import Path

from matplotlib.figure import Figure


def split_cells(line: str) -> list[str]:
    return [cell.strip().replace("`", "") for cell in line.strip("|").split("|")]


def read_ablation_rows(path: Path) -> list[dict[str, str]]:
    """Return the rows of the ablation table in a Markdown file, with cells by column title."""
    lines = path.read_text(encoding="utf-8").splitlines()
    lines_from_header = dropwhile(lambda line: not line.startswith("| Player | Seed"), lines)
    header, _separator, *rows = map(split_cells, takewhile(bool, lines_from_header))
    return [dict(zip(header, row, strict=True)) for row in rows]


def parse_number(text: str) -> float:
    return float(text.replace(",", ""))


def main(table_path: str, output_path: str) -> None:
    rows = [row for row in read_ablation_rows(Path(table_path)) if row["Seed"] == "0"]
    names = [row["Player"] for row in rows]
    means = [parse_number(row["Mean score"]) for row in rows]
    upper_bounds = [parse_number(row["95% interval"].split()[-1]) for row in rows]
    margins = [high - mean for high, mean in zip(upper_bounds, means, strict=True)]

    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(names, means, xerr=margins, color="#3b6fd4")
    axes.bar_label(bars, [f"{mean:,.0f}" for mean in means], padding=4)
    axes.invert_yaxis()
    axes.set(xlabel="mean score on test games, with its 95% interval", xticks=[], xmargin=0.16)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(output_path, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
