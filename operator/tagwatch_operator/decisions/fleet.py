"""A Fleet's status."""

from datetime import datetime

from tagwatch_operator.decisions.conditions import Summary, summarize
from tagwatch_operator.decisions.view import FleetView
from tagwatch_operator.records import FleetStatus, Problem
from tagwatch_operator.resources import Json


def rolled_out(deployment: Json) -> bool:
    status, wanted = deployment.get("status", {}), deployment["spec"]["replicas"]
    seen = status.get("observedGeneration") == deployment["metadata"]["generation"]
    return seen and all(
        status.get(count) == wanted for count in ("replicas", "updatedReplicas", "readyReplicas")
    )


def summarized(
    status: FleetStatus, view: FleetView, *, settled: bool, generation: int, now: datetime
) -> FleetStatus:
    """`settled` says that the servers all run the present spec."""
    if isinstance(view.spec, Problem):
        summary = Summary.stuck(view.spec)
    elif problem := view.blocked or view.store or next(iter(view.sources.values()), None) or view.serving:
        summary = Summary.waiting(problem)
    elif not settled:
        summary = Summary.waiting(Problem("Progressing", "the servers are starting"))
    else:
        summary = Summary(True, "Serving", "every server is ready")
    return summarize(status, summary, generation, now)
