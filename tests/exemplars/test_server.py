"""What can go wrong with a Qdrant server."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from uuid import uuid4

import numpy as np
import pytest
from qdrant_client import models

from qdrant_stub import RefusedError
from synapse.errors import StoreError
from synapse.exemplars import ExemplarIndex
from synapse.sample import PAST_TRIALS
from synapse.settings import Settings
from synapse.trials import Trial

TRIALS = [Trial("a", reference="A.")]

pytestmark = pytest.mark.filterwarnings("ignore:Local mode performs exact")


@pytest.fixture
def remote(qdrant):
    return ExemplarIndex(Settings.load())


def from_home(name):
    return ExemplarIndex(Settings.load(home=name))


def collections(qdrant):
    return [collection.name for collection in qdrant.engine.get_collections().collections]


def pointing(name, *latent):
    return Trial(name, latent=np.array(latent, float), reference=f"{name} at {latent}.")


def captions(index):
    return [exemplar["caption"] for exemplar in index.lookup([pointing("q", 9, 1)], 2)[0]]


def test_a_server_that_is_down_is_an_error(cli, monkeypatch, home):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("SYNAPSE_QDRANT_URL", f"http://me:hunter2@{address}")
        [line] = cli("index", PAST_TRIALS, status=1).err.splitlines()
    assert f"http://{address}" in line
    assert "hunter2" not in line
    assert not (home / "exemplars").exists()


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("status", "body", "advice"),
    [
        (401, b"", "SYNAPSE_QDRANT_API_KEY"),
        (500, b"", "its log"),
        (200, b"<html>\n</html>", "No usable answer"),
        (200, b"{}", "No usable answer"),
    ],
)
def test_a_bad_answer_is_one_line(cli, monkeypatch, status, body, advice):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(status)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("SYNAPSE_QDRANT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("SYNAPSE_QDRANT_API_KEY", "hunter2")
        try:
            [line] = cli("index", PAST_TRIALS, status=1).err.splitlines()
        finally:
            server.shutdown()
    assert advice in line
    assert "hunter2" not in line


def test_an_address_that_is_no_url_is_named(cli, monkeypatch):
    monkeypatch.setenv("SYNAPSE_QDRANT_URL", "ftp://127.0.0.1:port")
    assert "SYNAPSE_QDRANT_URL" in cli("index", PAST_TRIALS, status=1).err


def test_the_reason_for_a_refusal_is_passed_on(qdrant, cli):
    def refuse(method, path):
        if path.endswith("/points"):
            raise RefusedError(400, "Bad request:\nlimit of points reached")

    qdrant.before = refuse
    [line] = cli("index", PAST_TRIALS, status=1).err.splitlines()
    assert "400 Bad Request: Bad request: limit of points reached." in line


def test_a_server_that_would_drop_metadata_is_refused_before_any_write(qdrant, remote):
    qdrant.version = "1.15.3"
    for use in (remote.summary, lambda: remote.add(TRIALS)):
        with pytest.raises(StoreError, match=r"version 1\.15\.3.*Upgrade it to 1\.15\.4"):
            use()
    assert collections(qdrant) == []
    qdrant.version = "1.15.4"
    assert remote.add(TRIALS).added == 1


@pytest.mark.slow
@pytest.mark.slow
def test_the_largest_latents_stay_within_the_limit_on_a_request(remote):
    latents = np.random.default_rng(0).normal(size=(26, 65_536))  # 36 MB as JSON
    trials = [Trial(f"t{n}", latent=v, reference=f"{n}.") for n, v in enumerate(latents)]
    remote.add(trials[:3])
    assert [len(found) for found in remote.lookup(trials, 2)] == [2] * 26


def test_a_collection_of_someone_else_is_left_alone(qdrant, remote):
    theirs = ["synapse", "synapse-0123456789abcdef"]
    for name in theirs:
        qdrant.engine.create_collection(name, {})
    with pytest.raises(StoreError, match="SYNAPSE_QDRANT_COLLECTION"):
        remote.add(TRIALS, replace=True)
    assert collections(qdrant) == theirs
    qdrant.engine.delete_collection("synapse")
    remote.add(TRIALS)
    assert theirs[1] in collections(qdrant)


def test_a_newer_format_is_refused_by_name(qdrant, remote):
    remote.add(TRIALS)
    qdrant.engine.update_collection("synapse", metadata={"synapse": {"format": 99}})
    with pytest.raises(StoreError, match="format version 99"):
        remote.summary()


@pytest.mark.parametrize("options", [{}, {"update": True}, {"replace": True}])
def test_a_write_that_is_cut_off_changes_nothing_and_leaves_nothing(qdrant, remote, options):
    remote.add([pointing("a", 0, 1)])
    before = remote.summary(), captions(remote)
    more = [pointing(f"t{n}", 9, n) for n in range(1001)] + [pointing("a", 1, 1)] * len(options)
    upserts = []

    def cut_off(method, path):  # as after a kill, no later request arrives
        upserts.extend([path] * (method == "PUT" and path.endswith("/points")))
        if len(upserts) > 1:
            raise RefusedError(500, "Gone")

    qdrant.before = cut_off
    with pytest.raises(StoreError, match="Gone"):
        remote.add(more, **options)
    qdrant.before = lambda *_: None
    assert "synapse-lock" in collections(qdrant)
    fresh = from_home("other")
    assert (fresh.summary(), captions(fresh)) == before

    remote.add([pointing("b", 1, 2)])
    assert captions(fresh) == ["b at (1, 2).", "a at (0, 1)."]
    [collection] = collections(qdrant)
    assert qdrant.engine.count(collection).count == 2


@pytest.mark.parametrize("change", ["update", "replace"])
def test_a_run_keeps_its_index_or_stops(remote, change):
    remote.add([pointing("a", 1, 0), pointing("b", 0, 1)])
    with remote.pinned():
        from_home("other").add([pointing(f"t{n}", 9, 1.5 + n / 999) for n in range(99)])
        assert captions(remote) == ["a at (1, 0).", "b at (0, 1)."]
        from_home("other").add([pointing("a", 8, 1)], **{change: True})
        with pytest.raises(StoreError, match="updated or replaced during this run"):
            captions(remote)
    assert captions(remote)[0] == "a at (8, 1)."


@pytest.mark.parametrize("during", ["/exists", "/scroll", "/query/batch"])
def test_a_lookup_outside_a_run_follows_a_replacement(qdrant, remote, during):
    remote.add([pointing("a", 1, 0)])

    def replace_once(method, path):
        if path.endswith(during):
            qdrant.before = lambda *_: None
            from_home("other").add([pointing("b", 0, 1)], replace=True)

    qdrant.before = replace_once
    assert captions(remote) == ["b at (0, 1)."]


def test_writers_from_two_homes_take_turns(qdrant):
    attempts, second_is_waiting = [], threading.Event()

    def overlap(method, path):
        attempts.extend([path] * (method == "PUT" and path.endswith("-lock")))
        if len(attempts) > 2:
            second_is_waiting.set()
        if path.endswith("/points"):
            assert second_is_waiting.wait(60)

    qdrant.before = overlap
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda name: from_home(name).add([pointing(name, 1, 0)]), "ab"))
    assert captions(from_home("c")) == ["a at (1, 0).", "b at (1, 0)."]
    assert len(collections(qdrant)) == 1


def test_the_lock_of_a_killed_writer_elsewhere_names_the_way_out(qdrant, remote, monkeypatch):
    monkeypatch.setattr("synapse.exemplars.server._LOCK_SECONDS", 0)
    qdrant.engine.create_collection("synapse-lock", {}, metadata={"synapse_writer": ["lab", 1]})
    with pytest.raises(StoreError, match=r"from lab .*delete the collection synapse-lock"):
        remote.add(TRIALS)
    qdrant.engine.delete_collection("synapse-lock")
    assert remote.add(TRIALS).added == 1


def test_a_collection_laid_out_as_0_1_0_did_is_read_and_added_to(qdrant, remote):
    old, stamp = "synapse-0123456789abcdef", {"format": 1, "dimension": 2, "revision": "r"}
    vector = models.VectorParams(size=2, distance="Cosine")
    qdrant.engine.create_collection(old, {"latent": vector}, metadata={"synapse": stamp})
    payload = dict.fromkeys(["stimulus", "subject", "true_label"])
    payload |= {"id": "a", "caption": "Old.", "latent_digest": "0"}
    point = models.PointStruct(id=str(uuid4()), vector={"latent": [1, 0]}, payload=payload)
    qdrant.engine.upsert(old, [point])
    alias = models.CreateAlias(collection_name=old, alias_name="synapse")
    qdrant.engine.update_collection_aliases([models.CreateAliasOperation(create_alias=alias)])
    assert captions(remote) == ["Old."]
    remote.add([pointing("b", 0, 1)])
    assert captions(remote) == ["Old.", "b at (0, 1)."]
    remote.add([pointing("b", 1, 1)], update=True)
    assert captions(remote) == ["Old.", "b at (1, 1)."]
