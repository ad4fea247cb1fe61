"""A bench's results, as a CSV with every figure, a Markdown table and a plot."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from everlearn.bench.stream import Stream
from everlearn.domain.text import markdown_text, printable, spreadsheet_cell
from everlearn.domain.versions import Build

BARE = "bare backbone"

Row = dict[str, float | None]


@dataclass(frozen=True)
class Trial:
    """One method on one order of the tasks."""

    method: str
    order: int
    versions: Sequence[Build]
    probes: dict[str, float]


def overall(version: Build) -> Row:
    metrics = version.metrics
    among_all = [
        t.score_all_labels for t in metrics.tasks.values() if t.score_all_labels is not None
    ]
    return {
        "average": metrics.average,
        "among all labels": fmean(among_all) if among_all else None,
        "forgetting": metrics.forgetting,
        "backward transfer": metrics.backward_transfer,
    }


def describe(number: int, version: Build, seconds: float) -> Iterator[str]:
    def listed(row: Row) -> str:
        return ", ".join(f"{name} {value:.1f}" for name, value in row.items() if value is not None)

    verdict = "passed" if version.gate.passed else "held back"
    yield f"v{number} ({seconds:.0f} s, {verdict}): {listed(_task_scores(version))}"
    yield f"  {listed(overall(version))}"
    yield from (f"  {reason}" for reason in version.gate.reasons)


def _task_scores(version: Build) -> Row:
    return {name: task.score for name, task in version.metrics.tasks.items()}


@dataclass
class Results:
    stream: Stream
    backbone: str
    folder: Path
    stem: str
    bare: dict[str, float] = field(default_factory=dict)  # by task or probe
    trials: list[Trial] = field(default_factory=list)

    @property
    def files(self) -> list[Path]:
        return [self.folder / f"{self.stem}.{suffix}" for suffix in ("csv", "md", "png")]

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        self.folder.mkdir(parents=True, exist_ok=True)
        figures, table, plot = self.files
        with figures.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(("method", "order", "version", "task", "measure", "value"))
            writer.writerows(map(spreadsheet_cell, row) for row in self._figures())
        table.write_text(self.markdown(), encoding="utf-8")
        self._plot(plot)

    def _figures(self) -> Iterator[tuple[object, ...]]:
        for name, score in self.bare.items():
            yield BARE, "", 0, name, "score", score
        for trial in self.trials:
            for number, version in enumerate(trial.versions, start=1):
                whole = overall(version) | {
                    "held back": int(not version.gate.passed),
                    "orthogonality error": version.state.diagnostics.orthogonality_error,
                    **(trial.probes if number == len(trial.versions) else {}),
                }
                by_task = ((name, dict(score)) for name, score in version.metrics.tasks.items())
                for task, row in (*by_task, ("", whole)):
                    for measure, value in row.items():
                        if value is not None:
                            yield trial.method, trial.order, number, task, measure, value

    def markdown(self) -> str:
        final = self.trials[0].versions[-1]
        tasks = final.metrics.tasks
        by_task: dict[str, Row] = {
            "held-out examples": {name: task.examples for name, task in tasks.items()},
            "image-blind baseline": {name: task.blind_baseline for name, task in tasks.items()},
            BARE: {name: self.bare.get(name) for name in tasks},
        }
        bare_scores = [self.bare[name] for name in tasks if name in self.bare]
        summary: dict[str, Row] = {BARE: {"average": fmean(bare_scores) if bare_scores else None}}
        summary[BARE] |= {name: score for name, score in self.bare.items() if name not in tasks}
        for method in dict.fromkeys(trial.method for trial in self.trials):
            trials = [trial for trial in self.trials if trial.method == method]
            by_task[method] = _task_scores(trials[0].versions[-1])
            summary[method] = _summary(trials)
        setting = f"Backbone {self.backbone}, on {final.runtime}. Scores after the last task."
        parts = [
            f"# {markdown_text(self.stream.title)}",
            markdown_text(f"{setting} {self.stream.note}".strip()),
            _table(summary, columns_from=self.trials[0].method),
            _table(by_task, columns_from=BARE),
        ]
        return "\n\n".join(parts) + "\n"

    def _plot(self, file: Path) -> None:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        second = "among all labels" if self.stream.kind == "classifier" else "forgetting"
        shown = [trial for trial in self.trials if trial.order == 1]
        with rc_context({"text.parse_math": False}):
            figure = Figure(figsize=(10, 4), layout="constrained")
            figure.suptitle(printable(self.stream.title))
            for axes, measure in zip(figure.subplots(1, 2), ("average", second), strict=True):
                for trial in shown:
                    values = [overall(version)[measure] for version in trial.versions]
                    axes.plot(range(1, len(values) + 1), values, marker="o")
                axes.set(xlabel="tasks learned", ylabel=measure)
                axes.xaxis.set_major_locator(MaxNLocator(integer=True))
                axes.grid(alpha=0.3)
            names = [printable(trial.method) for trial in shown]
            figure.legend(figure.axes[0].lines, names, loc="outside right center", frameon=False)
            figure.savefig(file, dpi=150)


def _summary(trials: Sequence[Trial]) -> Row:
    """Of the first order, with the range of the final average over all the orders."""
    finals = [trial.versions[-1].metrics.average for trial in trials]
    averages = [average for average in finals if average is not None]
    return {
        **overall(trials[0].versions[-1]),
        **trials[0].probes,
        "spread over orders": max(averages) - min(averages) if len(averages) > 1 else None,
        "held back": sum(not version.gate.passed for version in trials[0].versions),
    }


def _table(rows: dict[str, Row], columns_from: str) -> str:
    """Rows and columns without a figure are left out."""
    rows = {name: row for name, row in rows.items() if any(v is not None for v in row.values())}
    named = dict.fromkeys(
        column for row in (rows.get(columns_from, {}), *rows.values()) for column in row
    )
    columns = [
        column for column in named if any(row.get(column) is not None for row in rows.values())
    ]
    lines = [["", *map(markdown_text, columns)], ["---", *["---:"] * len(columns)]]
    lines += [
        [markdown_text(name), *(_cell(row.get(c), c) for c in columns)]
        for name, row in rows.items()
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cell(value: float | None, column: str) -> str:
    if value is None or isinstance(value, int):
        return "" if value is None else f"{value:,}"
    return f"{value:z.3f}" if column.startswith("AUROC, ") else f"{value:z.1f}"
