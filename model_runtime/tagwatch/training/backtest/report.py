"""The backtest as one HTML page, which loads nothing from elsewhere."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tagwatch import plots
from tagwatch.training.backtest import findings
from tagwatch.training.backtest.faults import Period
from tagwatch.training.backtest.replay import Replay

_PLOTTED_TAGS = 4
_LISTED_EVENTS = 200


@dataclass(frozen=True)
class Section:
    """One machine's part of the page. It holds no rows, so a whole fleet's fit in memory."""

    found: dict[str, Any]
    plots: list[str]


def section(replay: Replay, periods: list[Period] | None) -> Section:
    found, outputs, options = (
        findings.findings(replay, periods),
        replay.outputs,
        replay.first.spec.tag_options,
    )
    weights = Counter[str]()
    for event in found["events"]:
        weights.update({entry["tag"]: entry["share"] * event["peak"] for entry in event["tags"]})
    tags = sorted(outputs.targets, key=lambda tag: -weights[tag])[:_PLOTTED_TAGS]
    promotions = [time for time, verdict in replay.retrainings if verdict["promote"]]
    drawn = [plots.tag_plot(outputs, tag, options[tag].unit if tag in options else None) for tag in tags]
    return Section(found, [plots.level_plot(outputs, periods or [], promotions), *drawn])


def page(sections: list[Section], machine_yaml: str | None = None) -> str:
    environment = Environment(loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html").render(
        sections=sections, machine_yaml=machine_yaml, words=findings, listed_events=_LISTED_EVENTS
    )
