"""The operator's own port: its probes, and its metrics with those that are read off the resources."""

from collections.abc import Iterator
from datetime import datetime

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tagwatch.metric_labels import copied_labels
from tagwatch_operator.control.metrics import FLEET_LABELS
from tagwatch_operator.control.state import State
from tagwatch_operator.records import Problem
from tagwatch_operator.resources import fleet_of, true_condition

_STUCK_SECONDS = 600


class _Resources(Collector):
    def __init__(self, state: State) -> None:
        self._state = state

    def collect(self) -> Iterator[Metric]:
        state = self._state
        depth = sum(map(len, state.queues.values()))
        yield GaugeMetricFamily("tagwatch_operator_queue_depth", "Passes that are waiting.", depth)
        writes = CounterMetricFamily(
            "tagwatch_operator_api_writes", "Requests that write.", labels=["resource"]
        )
        for resource, count in state.kube.writes.items():
            writes.add_metric([resource], count)
        pending = GaugeMetricFamily(
            "tagwatch_training_pending", "Revisions with no outcome.", labels=FLEET_LABELS
        )
        for key in state.fleets:
            pending.add_metric(key, len(state.unfinished.get(key, ())))
        yield from (writes, pending, *self._machines())

    def _machines(self) -> tuple[Metric, ...]:
        ready = GaugeMetricFamily("tagwatch_machine_ready", "Whether the Machine is Ready.")
        failures = GaugeMetricFamily("tagwatch_training_failures", "Failed trainings in a row.")
        trained = GaugeMetricFamily("tagwatch_model_trained_timestamp_seconds", "When the model was trained.")
        for (namespace, name), machine in self._state.machines.items.items():
            fleet = self._state.fleets.get((namespace, fleet_of(machine)))
            spec = fleet and fleet.view.spec
            copied = spec.serving.metric_labels if spec and not isinstance(spec, Problem) else []
            own = machine["metadata"].get("labels", {})
            labels = copied_labels(copied, own)
            labels |= {"fleet_namespace": namespace, "fleet": fleet_of(machine), "machine": name}
            status = machine.get("status", {})
            ready.add_sample(ready.name, labels, bool(true_condition(machine, "Ready")))
            failures.add_sample(failures.name, labels, status.get("failures", 0))
            if moment := status.get("model", {}).get("trainedAt"):
                trained.add_sample(trained.name, labels, datetime.fromisoformat(moment).timestamp())
        return ready, failures, trained


async def listen(state: State, host: str | None, port: int) -> web.AppRunner:
    async def health(request: web.Request) -> web.Response:
        stuck = [queue.kind for queue in state.queues.values() if queue.longest_pass() > _STUCK_SECONDS]
        return web.json_response({"stuck": stuck}, status=500 if stuck else 200)

    async def readiness(request: web.Request) -> web.Response:
        return web.json_response({"listed": state.listed}, status=200 if state.listed else 503)

    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    REGISTRY.register(_Resources(state))
    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/readyz", readiness), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, host, port).start()
    return runner
