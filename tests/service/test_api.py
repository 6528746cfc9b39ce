import http.client
import json
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import httpx
import pytest

from llm_stub import KEY, caption_for
from support import wait_until
from synapse_graph.neo4j.local import free_port

TRIAL = {"keywords": ["clock", "moss", "forest", "pizza", "green"]}


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_records_are_those_of_the_command_line(graph_engine, sample, serve, cli, run_file):
    client, trials = serve(), lines(sample.TRIALS.read_text())
    denoised = lines(cli("denoise", "--input", sample.TRIALS, "--json").out)
    assert client.post("/v1/denoise", json=trials).json() == denoised
    assert client.post("/v1/denoise", json=trials[1]).json() == denoised[1]
    decoded = lines(run_file.read_text())
    assert client.post("/v1/decode?protected=2", json=trials).json() == decoded
    assert client.post("/v1/decode?protected=2", json=trials[0]).json() == decoded[0]
    assert client.post("/v1/decode", json=[]).json() == []


def test_options_last_for_one_request(sample, serve):
    client = serve(without="facts")

    def ask(query):
        return client.post(f"/v1/decode?{query}", json=TRIAL).json()

    assert ask("protected=0")["kept"] == ["moss", "forest", "green"]
    assert ask("protected=0&min_weight=1.5")["kept"] == ["moss", "forest"]
    assert ask("protected=0&method=none")["dropped"] == []
    assert len(ask("without=")["facts"]) == 2
    assert (ask("")["kept"], ask("")["facts"]) == (TRIAL["keywords"], [])


def test_clients_at_once_get_their_own_answers(sample, serve):
    client = serve()
    words = ["moss", "forest", "dog", "park", "piano", "room", "grass", "green", "lake", "boat"]
    cases = [({"keywords": words[n % 7 :][:4]}, {"protected": n % 2}) for n in range(28)]
    cases[5::6] = [({"latent": [1, 2]}, {"protected": 1})] * 4  # no vocabulary, so these fail

    def ask(case):
        response = client.post("/v1/denoise", json=case[0], params=case[1])
        return response.status_code, response.json()

    alone = list(map(ask, cases))
    assert [status for status, _ in alone].count(422) == 4
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, cases * 4)) == alone * 4


def test_bad_requests_get_one_line(sample, serve):
    client = serve()
    for query, body, cause in [
        ("", b"{", "not JSON"),
        ("", b"\xff\xfe{}", "not JSON"),
        ("", b'{"latent": [NaN]}', "not JSON"),
        ("", b'["dog", "park"]', "Trial 1 must be an object"),
        ("", b'[{"label": "dog"}, {"wrods": "dog"}]', "Trial 2: a trial needs"),
        ("", b'{"keywords": ["dog"], "scores": [1, 2]}', "1 keywords but 2 scores"),
        ("", b'{"keywords": ["dog"], "protected": 2}', "query string"),
        ("", b'{"label": ' + b"[" * 1000 + b"]" * 1000 + b"}", "The trial"),
        ("", b'{"latent": [1, 2]}', "vocabulary"),
        ("protected=-1", b'{"label": "dog"}', "protected"),
        ("min_weight=nan", b'{"label": "dog"}', "min_weight"),
        ("consensus_edges=true", b'{"label": "dog"}', "no co-occurrence edges"),
        ("method=magic", b'{"label": "dog"}', "paper"),
        ("without=colour", b'{"label": "dog"}', "exemplars"),
    ]:
        response = client.post(f"/v1/decode?{query}", content=body)
        assert (response.status_code, cause in response.json()["detail"]) == (422, True), cause


def test_concept_edges_are_filtered_and_paged(graph_engine, sample, serve):
    client = serve()

    def edges(path):
        page = client.get(f"/v1/concepts/{path}").json()
        return [(e["start"], e["relation"], e["end"], e["weight"]) for e in page["edges"]]

    every = [
        ("piano", "UsedFor", "music", 3.0),
        ("key", "PartOf", "piano", 2.0),
        ("bench", "RelatedTo", "piano", 1.0),
        ("piano", "HasProperty", "black", 1.0),
        ("piano", "AtLocation", "room", 1.0),
    ]
    assert edges("piano") == edges("Pianos") == every
    assert edges("piano?min_weight=2") == every[:2]
    assert edges("piano?direction=in") == every[1:3]
    assert edges("piano?direction=out&relation=usedfor,PartOf") == every[:1]
    assert edges("piano?relation=/r/PartOf&relation=UsedFor") == every[:2]
    assert edges("piano?offset=9999999") == edges("music?direction=out") == []
    assert edges("bench")[-1] == ("bench", "AtLocation", "room", 0.5)

    pages = [client.get(f"/v1/concepts/piano?limit=2&offset={n}").json() for n in (0, 2, 4)]
    assert [page["next_offset"] for page in pages] == [2, 4, None]
    assert [e["weight"] for page in pages for e in page["edges"]] == [e[3] for e in every]
    assert client.get("/v1/concepts/ice cream").json()["concept"] == "ice_cream"
    assert client.get("/v1/concepts/x'}) DETACH DELETE concept //").status_code == 404
    assert edges("piano") == every


def test_a_concept_has_the_edges_of_all_sources_once(graph_engine, sample, serve, cli, tmp_path):
    (lab := tmp_path / "lab.csv").write_text(
        "relation,start,end,weight\nPartOf,key,piano,9\nUsedFor,piano,music,1\nheard in,piano,bar,5"
    )
    cli("ingest", lab)
    client = serve()
    page = client.get("/v1/concepts/piano?relation=part of,HeardIn&relation=usedfor").json()
    assert [edge["weight"] for edge in page["edges"]] == [9, 5, 3]
    typo = client.get("/v1/concepts/piano?relation=heardon")
    assert (typo.status_code, "nearest are heard in" in typo.json()["detail"]) == (422, True)

    assert client.get("/v1/settings").json()["credit"] is None
    cli("ingest", lab, "--name", "conceptnet")
    assert "CC BY-SA" in client.get("/v1/settings").json()["credit"]


def test_new_ingests_and_indexes_are_picked_up(graph_engine, serve, cli, tmp_path):
    client, edges, trials = serve(), tmp_path / "edges.csv", tmp_path / "trials.jsonl"
    assert client.get("/healthz").status_code == 200
    assert client.get("/readyz").status_code == 503
    assert "synapse ingest" in client.post("/v1/denoise", json=TRIAL).json()["detail"]

    for place in ("forest", "clock"):
        edges.write_text(f"relation,start,end,weight\nAtLocation,moss,{place},1\n")
        cli("ingest", edges)
        assert client.post("/v1/denoise", json=TRIAL).json()["facts"][0]["end"] == place
    assert client.get("/readyz").json() == {"graph": "ready", "index": "empty"}

    trials.write_text('{"true_label": "moss", "reference": "Moss on a stone."}\n')
    cli("index", trials)
    [exemplar] = client.post("/v1/decode", json={"label": "moss"}).json()["exemplars"]
    assert exemplar["caption"] == "Moss on a stone."


def test_it_outlives_neo4j(empty_neo4j, neo4j_server, sample, serve):
    client = serve()
    before = client.post("/v1/denoise", json=TRIAL).json()
    neo4j_server.stop()
    try:
        down = client.post("/v1/denoise", json=TRIAL)
        assert (down.status_code, "Cannot reach Neo4j" in down.text) == (503, True)
        assert client.get("/readyz").status_code == 503
        assert client.get("/healthz").status_code == 200
    finally:
        neo4j_server.start()
    assert client.post("/v1/denoise", json=TRIAL).json() == before


def test_a_frozen_neo4j_gets_503_and_a_slow_one_is_waited_for(
    empty_neo4j, neo4j_server, sample, serve
):
    patient, hasty = serve(neo4j_timeout=120), serve(neo4j_timeout=1)
    before = patient.post("/v1/denoise", json=TRIAL).json()
    with ThreadPoolExecutor(1) as pool:
        wait_until(lambda: hasty.post("/v1/denoise", json=TRIAL).json() == before)
        neo4j_server._process.send_signal(signal.SIGSTOP)
        try:
            slow = pool.submit(patient.post, "/v1/denoise", json=TRIAL)
            assert hasty.post("/v1/denoise", json=TRIAL).status_code == 503
            assert not wait([slow], timeout=6).done
        finally:
            neo4j_server._process.send_signal(signal.SIGCONT)
        assert slow.result().json() == before
    wait_until(lambda: hasty.post("/v1/denoise", json=TRIAL).json() == before)


def test_slow_llm_calls_hold_up_nothing_else(sample, serve, stub):
    client, release = serve(decoder="openai:stub"), threading.Event()
    stub.reply = lambda prompt: release.wait() and caption_for(prompt)
    callers = 70  # more than any pool of threads in the service
    with ThreadPoolExecutor(callers) as pool:
        try:
            slow = [
                pool.submit(client.post, "/v1/decode", json={"label": f"thing {n}"})
                for n in range(callers)
            ]
            wait_until(lambda: len(stub.requests) == 8)
            assert client.post("/v1/denoise", json=TRIAL).status_code == 200
            assert client.post("/v1/decode?decoder=consensus", json=TRIAL).json()["caption"]
            assert client.get("/v1/concepts/moss").status_code == 200
            assert not any(call.done() for call in slow)
        finally:
            release.set()
    records = [call.result().json() for call in slow]
    assert [r["caption"] for r in records] == [caption_for(r["prompt"]) for r in records]


def test_a_failing_llm_loses_no_caption(sample, serve, stub):
    client = serve(decoder="openai:stub", llm_concurrency=1)
    stub.fault = lambda request: "bad_key" if len(stub.requests) > 1 else None
    first, second = client.post("/v1/decode", json=[{"label": "a"}, {"label": "b"}]).json()
    assert first["caption"] == caption_for(first["prompt"])
    assert (second["caption"], bool(second["error"])) == (None, True)
    failed = client.post("/v1/decode", json=TRIAL)
    assert (failed.status_code, KEY in failed.text) == (502, False)


@pytest.mark.slow
@pytest.mark.parametrize("route", ["/v1/decode", "/v1/explain"])
@pytest.mark.parametrize("fault", ["drip", "500"])
def test_a_client_that_hangs_up_stops_the_spending(sample, serve, stub, route, fault):
    client = serve(decoder="openai:stub", llm_concurrency=1, llm_timeout=3600)
    release = threading.Event()
    stub.fault = lambda request: fault
    if fault == "500":  # the failure, which invites a retry, comes once the client has gone
        stub.fault = lambda request: release.wait() and fault
    trials = [{"label": f"thing {n}"} for n in range(50)]
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port)
    connection.request("POST", route, json.dumps(trials if route == "/v1/decode" else trials[0]))
    wait_until(lambda: stub.requests)
    connection.close()
    wait_until(lambda: 'status="422"' in client.get("/metrics").text)
    release.set()
    wait_until(lambda: stub.requests[0].hung_up or fault == "500")
    stub.fault = lambda request: None
    assert client.post(route, json=TRIAL).json()  # through the one slot, after any left over
    time.sleep(0.6)  # the longest wait before a first retry
    assert len(stub.requests) == 2


def test_workers_share_flags_and_metrics(sample):
    port = free_port()
    command = [sys.executable, "-m", "synapse", "serve", "--port", str(port), "--workers", "2"]
    url = f"http://127.0.0.1:{port}"

    def answers():
        assert server.poll() is None
        try:
            return httpx.get(f"{url}/readyz").is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen([*command, "-m", "0"]) as server:
        try:
            wait_until(answers)
            for _ in range(6):
                record = httpx.post(f"{url}/v1/denoise", json=TRIAL, timeout=300).json()
                assert record["dropped"] == ["clock", "pizza"]
            httpx.get(f"{url}/v1/concepts/moss", timeout=300)
            counted = 'synapse_request_seconds_count{route="/v1/concepts/{word}",status="200"} 1.0'
            wait_until(lambda: counted in httpx.get(f"{url}/metrics").text)
            assert (
                'synapse_trials_total{outcome="denoised"} 6.0' in httpx.get(f"{url}/metrics").text
            )
        finally:
            server.terminate()
