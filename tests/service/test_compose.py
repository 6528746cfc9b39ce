"""What can be said of the compose file without a Docker engine."""

import re
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_ports_are_on_loopback():
    ports = [port for service in SERVICES.values() for port in service["ports"]]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_no_secret_is_built_in():
    for service in SERVICES.values():
        for name, value in service["environment"].items():
            if re.search("PASSWORD|KEY|AUTH", name):
                assert re.fullmatch(r"(neo4j/)?\$\{\w+(:\?.*|:-)?\}", value)
    assert not re.search(r"(PASSWORD|KEY)=.", (ROOT / ".env.example").read_text())


def test_neo4j_is_the_version_that_the_tests_run():
    pom = (ROOT / "graph/synapse_graph/neo4j/pom.xml").read_text()
    assert f"<version>{SERVICES['neo4j']['image'].removeprefix('neo4j:')}</version>" in pom
