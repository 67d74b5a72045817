"""Why a Machine is Ready or not, in the words that `kubectl get` and `describe` show."""

import re

from tagwatch.errors import ArtifactError, InAlarm, suggestion
from tagwatch_operator.decisions.conditions import Summary
from tagwatch_operator.decisions.history import History
from tagwatch_operator.decisions.view import FleetView, Served
from tagwatch_operator.records import Problem, Revision, StoredModel

LOADING = "Loading"
UNREACHABLE = "ServerUnreachable"

_HELD = Problem(
    InAlarm.reason,
    "retraining waits until the alarm has ended; after an overhaul, set training.notBefore instead",
)


def summary(
    history: History, model: StoredModel | None, fleet: FleetView, served: list[Served], *, held: bool
) -> Summary:
    machine = history.machine
    if pin := machine.spec.revision:
        if history.pinned(model) is None:
            known = [revision.name for revision in history.revisions if revision.model]
            message = f"{machine.name}: spec.revision: no trained revision is called {pin!r}"
            return Summary.stuck(Problem("RevisionNotFound", f"{message}; {suggestion(pin, known)}"))
    elif not history.fits(model):
        return _without_model(history, model, fleet)
    assert model is not None
    if problem := _not_served(model, fleet, served):
        return Summary.waiting(problem)
    reason, note = _serving_note(history, model, held)
    working = _progress(history.pending, history, fleet) if history.pending else None
    return Summary(True, reason, f"serving {model.revision}{note}", working=working)


def trained(history: History, *, held: bool) -> dict[str, tuple[bool, Problem]]:
    """The Trained condition: how the last training of the present spec ended."""
    if held:
        return {"Trained": (False, _HELD)}
    for revision in reversed(history.revisions):
        if revision.status.outcome and history.counts(revision):
            accepted = revision.model and revision.status.outcome != "Rejected"
            sound = revision.status.artifact not in history.damaged
            return {"Trained": (bool(accepted and sound), _outcome(revision, history))}
    return {}


def learning_state(revision: Revision) -> str:
    progress = re.match(r"learning \(\w+ of \w+\)", revision.status.message or "")
    return progress[0] if progress else "learning"


def _without_model(history: History, model: StoredModel | None, fleet: FleetView) -> Summary:
    meanwhile = (
        f" ({model.revision} serves meanwhile)" if model and model.artifact not in history.damaged else ""
    )
    if pending := history.pending:
        progress = _progress(pending, history, fleet)
        return Summary.waiting(Problem(progress.reason, progress.message + meanwhile))
    failed = history.failed
    unsearched = failed and failed.spec.restore_only and failed.status.outcome == "Failed"
    if history.machine.spec.suspend and not unsearched:
        return Summary(False, "Suspended", f"unset spec.suspend to train a model of this spec{meanwhile}")
    assert failed, "a Machine with no model is training, suspended or waiting to retry"
    outcome = _outcome(failed, history)
    problem = Problem(outcome.reason, outcome.message + meanwhile)
    return Summary.stuck(problem) if failed.status.retryable is False else Summary.waiting(problem)


def _progress(pending: Revision, history: History, fleet: FleetView) -> Problem:
    obstacle = fleet.blocked or fleet.sources.get(pending.spec.source) or fleet.training
    if obstacle and pending.status.job is None:
        return Problem(obstacle.reason, f"{history.machine.name}: {obstacle.message}")
    if pending.spec.restore_only:
        return Problem("Suspended", "training is suspended; looking in the store for an earlier model")
    return Problem("Training", f"training {pending.name}")


def _outcome(revision: Revision, history: History) -> Problem:
    if revision.status.artifact in history.damaged:
        return Problem(ArtifactError.reason, f"{revision.name} cannot be loaded, and will be trained again")
    return Problem(revision.status.reason or "Failed", f"{revision.name}: {revision.status.message}")


def _not_served(model: StoredModel, fleet: FleetView, served: list[Served]) -> Problem | None:
    if not served:
        return (
            fleet.blocked or fleet.serving or Problem("NoServer", "none of the Fleet's servers is ready yet")
        )
    for report in served:
        if report.refused == model.artifact:
            return Problem(report.reason, report.message)
    if any(report.artifact != model.artifact for report in served):
        unreachable = fleet.serving if fleet.serving and fleet.serving.reason == UNREACHABLE else None
        return unreachable or Problem(LOADING, f"the servers are loading {model.revision}")
    return None


def _serving_note(history: History, model: StoredModel, held: bool) -> tuple[str, str]:
    spec, latest = history.machine.spec, history.latest
    if spec.revision:
        return "Pinned", ", as spec.revision asks"
    if spec.suspend:
        return "Suspended", "; training is suspended"
    if held:
        return _HELD.reason, f"; {_HELD.message}"
    if latest is None or latest.spec.number <= model.number:
        return "Serving", ""
    if history.pending:
        return "Retraining", f"; training {latest.name}"
    if latest.status.outcome == "Trained" and not history.failed:
        return "AwaitingPromotion", f"; set spec.revision to {latest.name} to promote it"
    outcome = _outcome(latest, history)
    return (
        "RetrainingFailed" if latest.status.outcome == "Failed" else outcome.reason
    ), f"; {outcome.message}"
