"""The result of `check`: the shapes in the net, the findings, and what was covered."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dbinspect.render.findings import finding_lines, tally_text
from dbinspect.render.terminal import Terminal, table
from dbinspect.text import printable, show_shape

if TYPE_CHECKING:
    from dbinspect.nets.flow import Flow, Step
    from dbinspect.rules.check import Checkup


def checkup_lines(checkup: Checkup, terminal: Terminal) -> Iterator[str]:
    for flow in checkup.flows:
        yield from flow_lines(flow, terminal)
    for finding in checkup.findings:
        yield from finding_lines(finding, terminal)
    for it in checkup.summaries:
        guess = " (detected; --record-format overrides)" * it.format_detected
        yield terminal.paint(
            printable(f"{it.path}: read {it.coverage} as {it.format}{guess}"), "dim"
        )
    ignoring = f" (ignoring {', '.join(checkup.ignored)})" * bool(checkup.ignored)
    tally = tally_text(checkup.findings, terminal) or terminal.paint("no findings", "bold green")
    yield tally + ignoring


def flow_lines(flow: Flow, terminal: Terminal) -> Iterator[str]:
    """A line for each layer that something can be said of."""
    yield terminal.paint(printable(f"{flow.net.node.line.file}, phase {flow.net.phase}"), "bold")
    told = [step for step in flow.steps if _is_told(step)]
    rows = [(it.layer.name, it.layer.type) for it in told]
    cells = [
        (*map(printable, row), _outcome(it, terminal)) for row, it in zip(rows, told, strict=True)
    ]
    yield from (f"  {line}" for line in table(cells, "<<<"))
    if rest := len(flow.steps) - len(told):
        yield terminal.paint(f"  nothing is claimed of the other layers ({rest:,})", "dim")
    yield ""


def _is_told(step: Step) -> bool:
    return bool(step.misfit) or None not in step.bottoms


def _outcome(step: Step, terminal: Terminal) -> str:
    if step.misfit:
        return terminal.paint(printable(step.misfit.reason), "red")
    tops = zip(step.layer.tops, step.tops, strict=True)
    shapes = (f"{name} {show_shape(dims) or 'scalar'}" for name, dims in tops if dims is not None)
    text = printable(", ".join(shapes))
    if step.unknown:
        text = terminal.paint("not known here, so no shape is claimed past it", "yellow")
    elif step.tops and not text:
        text = terminal.paint("no shape is known", "yellow")
    return f"records {show_shape(step.records)} -> {text}" if step.records else text
