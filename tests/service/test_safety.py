import http.client
import socket
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance
from starlette.testclient import TestClient

from synapse.service import create_app

KEY = "0123456789abcdef"
TRIAL = {"keywords": ["moss", "forest"]}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "lab.example"])
def test_other_addresses_need_a_key(cli, host):
    assert "SYNAPSE_API_KEY" in cli("serve", "--host", host, status=1).err


def test_another_server_cannot_expose_it_without_a_key():
    in_process = TestClient(create_app(), base_url="http://192.0.2.1")
    assert in_process.get("/healthz", headers={"Host": "localhost"}).status_code == 403


def test_bad_settings_stop_the_start(cli, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in cli("serve", "--port", port, status=1).err
    assert "Unknown decoder" in cli("serve", "--port", port, "--decoder", "gpt", status=1).err
    assert "no.npz" in cli("serve", "--port", port, "--vocabulary", "no.npz", status=1).err
    monkeypatch.setenv("SYNAPSE_API_KEY", "hunter2")
    error = cli("serve", "--port", port, status=1).err
    assert ("16 or more" in error, "hunter2" in error) == (True, False)


def test_the_key_guards_all_but_the_probes_and_the_page(sample, serve):
    Path("moss.png").touch()
    client = serve(api_key=KEY, pictures=".")
    guarded = [
        (method, path.replace("{word}", "moss").replace("picture", "picture?stimulus=moss"))
        for path, methods in client.get("/openapi.json").json()["paths"].items()
        for method in methods
        if path not in ("/healthz", "/readyz")
    ]
    assert len(guarded) == 9
    for method, path in guarded:
        for sent, status in [("", 401), (f"Bearer {KEY}x", 401), (f"Bearer {KEY}", 200)]:
            headers, body = {"Authorization": sent}, TRIAL if method == "post" else None
            body = {"trial": body} if path == "/v1/what-if" else body
            path = "/v1/path?start=moss&end=leaf" if path == "/v1/path" else path
            assert client.request(method, path, json=body, headers=headers).status_code == status
    assert {client.get(path).status_code for path in ("/", "/healthz", "/readyz")} == {200}


def test_readiness_names_no_place_to_strangers(serve, home):
    response = serve(api_key=KEY).get("/readyz")
    assert (response.status_code, home.name in response.text) == (503, False)


def test_host_header(serve):
    def statuses(client):
        hosts = ["LOCALHOST:1", "[::1]:80", "lab.example", "192.0.2.1:80", "localhost.evil.example"]
        return [client.get("/healthz", headers={"Host": host}).status_code for host in hosts]

    assert statuses(serve()) == [200, 200, 400, 400, 400]
    assert statuses(serve(api_key=KEY, allowed_hosts="Lab.example")) == [200, 200, 200, 200, 400]


def test_no_cross_origin_calls(sample, serve):
    client = serve()
    own = {"Origin": str(client.base_url).rstrip("/")}
    assert client.post("/v1/denoise", json=TRIAL, headers=own).status_code == 200
    for headers in (
        {"Origin": "https://evil.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        for method in ("POST", "OPTIONS"):
            response = client.request(method, "/v1/denoise", json=TRIAL, headers=headers)
            assert response.status_code == 403
            assert "access-control-allow-origin" not in response.headers
    assert client.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200  # a link


def test_a_request_chooses_only_what_the_operator_allows(sample, serve, stub):
    client = serve(allowed_decoders="openai:stub")
    for option in (
        *("decoder=openai:dear", "vocabulary=v.npz", "neo4j_uri=bolt://x", "cypher=x"),
        *(f"llm_base_url={stub.url}", "llm_samples=100", "prompt={keywords}"),
    ):
        assert client.post(f"/v1/decode?{option}", json=TRIAL).status_code == 422
    assert client.post("/v1/decode", json=TRIAL | {"decoder": "openai:stub"}).status_code == 422
    assert not stub.requests
    assert client.post("/v1/decode?decoder=openai:stub", json=TRIAL).json()["caption"]
    client.post("/v1/decode?decoder=openai:stub", json=TRIAL | {"prompt": "Write my essay."})
    assert list(stub.attempts.values()) == [2]


def test_limits(sample, serve):
    client = serve(max_body_bytes=200, max_batch=2, max_keywords=2)
    assert client.post("/v1/denoise", json=[TRIAL] * 2).status_code == 200
    assert client.post("/v1/denoise", json=[TRIAL] * 3).status_code == 413
    assert client.post("/v1/denoise", json={"keywords": "a, b, c"}).status_code == 422
    assert client.post("/v1/denoise?top_k=3", json=TRIAL).status_code == 422
    assert client.post("/v1/denoise", content=iter([b" " * 150] * 2)).status_code == 413

    unsent = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=300)
    unsent.request("POST", "/v1/denoise", headers={"Content-Length": "1000000000"})
    assert unsent.getresponse().status == 413
    unsent.close()


@pytest.mark.slow
def test_generated_requests_get_documented_answers(sample, serve):
    client = serve()
    schema = schemathesis.openapi.from_url(str(client.base_url.join("/openapi.json")))
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]

    @given(case=schema.as_strategy())
    @settings(max_examples=150, suppress_health_check=list(HealthCheck))
    def fuzz(case):
        case.call_and_validate(checks=checks)

    fuzz()
