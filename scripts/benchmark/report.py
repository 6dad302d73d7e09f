"""Prints rows as Markdown tables and saves them as JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from .products import DEPSILO
from .results import OUTCLASSED_FACTOR, RATE, Against, Row, Verdict

LEGEND = (
    "Medians, ± half the range between rounds. A ratio is Depsilo's median over the rival's. "
    f"A peer that is {OUTCLASSED_FACTOR} times behind another package-aware peer gets no further round."
)


def markdown(rows: Sequence[Row]) -> str:
    titles = dict.fromkeys(row.table for row in rows)
    return "\n".join(_table(title, [row for row in rows if row.table == title]) for title in titles)


def summary(rows: Sequence[Row]) -> str:
    outcomes = [verdict.met for row in rows for verdict in row.verdicts()]
    return f"Targets: {outcomes.count(True)} met, {outcomes.count(False)} missed, {outcomes.count(None)} not judged."


def save(file: Path, conditions: Mapping[str, object], rows: Sequence[Row]) -> None:
    detailed = [{**asdict(row), "medians": row.medians(), "targets": list(map(asdict, row.verdicts()))} for row in rows]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"conditions": conditions, "rows": detailed}, indent=1) + "\n")


def _table(title: str, rows: Sequence[Row]) -> str:
    names = sorted({name for row in rows for name in (*row.samples, *row.failures)}, key=lambda n: (n != DEPSILO, n))
    grid = [["Work", *names, "Ratio", "Target"], ["---", *["---:"] * len(names), "---", "---"]]
    for row in rows:
        verdicts = row.verdicts()
        ratios = "; ".join(_ratio(verdict) for verdict in verdicts)
        targets = "; ".join(_target(row, verdict) for verdict in verdicts)
        grid.append([f"{row.work} ({row.unit})", *(_cell(row, name) for name in names), ratios, targets])
    lines = [f"### {title}", "", *(f"| {' | '.join(cells)} |" for cells in grid), ""]
    failures = dict.fromkeys((name, " ".join(reason.split())) for row in rows for name, reason in row.failures.items())
    if failures:
        lines += [*(f"- {name} failed: {reason}" for name, reason in failures), ""]
    return "\n".join(lines)


def _cell(row: Row, name: str) -> str:
    if name in row.failures:
        return "failed"
    if name not in row.samples:
        return "-"
    values, median = row.samples[name], row.medians()[name]
    figure = f"{median:,.0f}" if median >= 100 else f"{median:.3g}"
    return f"{figure} ±{(max(values) - min(values)) / 2 / median:.0%}" if len(values) > 1 and median else figure


def _ratio(verdict: Verdict) -> str:
    return "-" if verdict.ratio is None else f"{verdict.ratio:.2f}x {verdict.rival or Against.LIMIT}"


def _target(row: Row, verdict: Verdict) -> str:
    target = verdict.target
    measure = f" {row.unit}" if target.against == Against.LIMIT else f"x {target.against}"
    outcome = {True: ": met", False: ": **missed**", None: ""}[verdict.met]
    return f"{'≥' if row.unit == RATE else '≤'} {target.bound:g}{measure}{outcome}"
