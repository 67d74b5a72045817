from tagwatch_operator.resources import METRICS_PORT
from tests import servers
from tests.kube.plant import fleet, machine
from tests.monitoring.chart import check_dashboard


def test_every_dashboard_query_about_training_and_the_operator_has_data(plant, tagwatch, tmp_path):
    target = {"targets": [f"{tagwatch.operator.address}:{METRICS_PORT}"], "labels": {"namespace": "system"}}
    config = {
        "global": {"scrape_interval": "500ms"},
        "scrape_configs": [{"job_name": "operator", "static_configs": [target]}],
    }
    plant.add(fleet(), machine("a"))
    with servers.prometheus(tmp_path, config) as server, servers.client_of(server) as prometheus:
        plant.ready("a")
        check_dashboard(prometheus, of_operator=True, namespace=plant.namespace)
