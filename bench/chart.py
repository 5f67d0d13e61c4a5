"""Draws the chart of docs/performance.md from the tables of bench_allocators."""

import argparse
import re
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.ticker import FormatStrFormatter, NullFormatter

LOGS = ["logs", "logs, held_out"]
OURS = {"millpond stream": "millpond::stream", "millpond raw": "raw stream"}
PEERS = ["cudaMallocAsync", "PyTorch expandable", "PyTorch"]


def read_tables(text):
    """Each table by its title, as {row: {column: cell}}, without its mean."""
    tables = {}
    for title, body in re.findall(r"^### (.+)\n\n((?:\|.*\n)+)", text, re.MULTILINE):
        head, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]]
            for line in body.splitlines()
        )
        tables[title] = {
            row[0]: dict(zip(head, row, strict=True))
            for row in rows
            if row[0] != "geometric mean"
        }
    return tables


def rows_of(tables, names, figure):
    return {
        row: cells
        for name in names
        for row, cells in tables[f"{name}: {figure}"].items()
    }


def draw_dots(axes, title, rows, columns, value_of, ticks):
    for (column, label), marker in zip(columns.items(), "oDs^v", strict=False):
        values = [value_of(cells[column]) for cells in rows.values()]
        axes.plot(values, list(rows), marker, label=label, markersize=5)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(title=title, xscale="log", xticks=ticks)
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.05), ncols=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("chart", type=Path)
    options = parser.parse_args()
    tables = read_tables(options.tables.read_text())

    plt.rcParams.update({"svg.fonttype": "none", "font.size": 9})
    figure, (speed, memory) = plt.subplots(
        1, 2, figsize=(11, 6.5), layout="constrained"
    )
    draw_dots(
        speed,
        "Times faster per call than the fastest peer",
        rows_of(tables, LOGS, "second pass, ns per call")
        | rows_of(tables, ["one thread", "threads", "tasks"], "ns per call"),
        OURS,
        lambda cell: float(cell.split("(")[1].removesuffix("x)")),
        [0.5, 1, 2, 3, 5, 10, 30, 100],
    )
    draw_dots(
        memory,
        "Peak reserved over peak live, with no cap",
        rows_of(tables, LOGS, "peak reserved over peak live"),
        OURS | {peer: peer for peer in PEERS},
        lambda cell: float(cell.split()[0]),
        [1, 1.5, 2, 3, 5, 10],
    )
    figure.savefig(options.chart, metadata={"Date": None})


if __name__ == "__main__":
    main()
