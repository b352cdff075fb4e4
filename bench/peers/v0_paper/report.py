"""Puts the tables and the figures on one page."""

import csv
from pathlib import Path

OUT = Path("out")


def table(name: str) -> str:
    rows = csv.reader((OUT / f"{name}.csv").read_text().splitlines())
    cells = ("".join(f"<td>{cell[:7] if cell[:1].isdigit() else cell}" for cell in row) for row in rows)
    return f"<h2>{name}</h2><table><tr>{'<tr>'.join(cells)}</table>"


def main() -> None:
    tables = map(table, ["table1", "gains", "samples", "variants", "peak_counts", "false_peak"])
    parts = [(OUT / name).read_text() for name in ("test_counts.json", "figures.html", "peak.html")]
    (OUT / "report.html").write_text("\n".join(["<!doctype html><meta charset=utf-8>", *tables, *parts]))


if __name__ == "__main__":
    main()
