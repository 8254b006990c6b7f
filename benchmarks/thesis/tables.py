"""The results as Markdown."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from corpus import Pair
from experiments import RATIOS, Experiment
from systems import Run

from speech.evaluation import report

COLUMNS = {name: report.COLUMNS[name] for name in ("sdr", "sir", "sar", "pesq_raw", "stoi", "wer")}
EXTRAS = {"rtf": ("RTF on one core", ".2g"), "parameters": ("Parameters", ",.0f")}


def table(name: str, experiment: Experiment, run: Run, pairs: Sequence[Pair]) -> str:
    results = {
        title: [json.loads(run.score_path(system, pairs[number]).read_text()) for number in experiment.pairs]
        for title, system in experiment.systems.items()
    }
    rows = _by_ratio(results) if name == "ratios" else _by_system(results, experiment.extra)
    if name == "convergence":
        rows[0].append("Passes, what ended them, and the last one's change in the loss")
        for row, system in zip(rows[1:], experiment.systems.values(), strict=True):
            row.append("; ".join(_ending(run.fit_path(system.fitting, pairs[n])) for n in experiment.pairs))
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"### {experiment.title}", "", lines[0], "|" + "---|" * len(rows[0]), *lines[1:], ""])


def _ending(path: Path) -> str:
    fit = json.loads(path.read_text())
    losses = fit["losses"]
    return f"{len(losses)}, {fit['reason']}" + (f", {losses[-1] / losses[-2] - 1:+.2%}" if len(losses) > 1 else "")


def _mean(rows: list[dict[str, Any]], column: str) -> str:
    """GRID's sentences are equally long, so WER is a plain mean too."""
    values = [row[column] for row in rows if row.get(column) is not None]
    return format(fmean(values), COLUMNS[column][1]) if values else ""


def _by_system(results: dict[str, list[Any]], extra: str | None) -> list[list[str]]:
    rows = [["System", *(title for title, _ in COLUMNS.values()), "SDR by pair", *(EXTRAS[extra][:1] if extra else [])]]
    for title, by_pair in results.items():
        means = [_mean([row for own in by_pair for row in own["rows"]], column) for column in COLUMNS]
        extras = [format(fmean(own[extra] for own in by_pair), EXTRAS[extra][1])] if extra else []
        rows.append([title, *means, ", ".join(_mean(own["rows"], "sdr") for own in by_pair), *extras])
    return rows


def _by_ratio(results: dict[str, list[Any]]) -> list[list[str]]:
    """A talker is at +3 dB as the first of a mixture at +3, or as the second of one at -3."""
    rows = [["PESQ / WER of a talker at", *(f"{ratio} dB" for ratio in RATIOS)]]
    for system in dict.fromkeys(title.rpartition(", ")[0] for title in results):
        rows.append([system])
        for ratio in RATIOS:
            sides = [results[f"{system}, {float(own)}"] for own in (ratio, -ratio)]
            own = [row for k, side in enumerate(sides) for pair in side for row in pair["rows"] if row["talker"] == k]
            rows[-1].append(f"{_mean(own, 'pesq_raw')} / {_mean(own, 'wer')}")
    return rows
