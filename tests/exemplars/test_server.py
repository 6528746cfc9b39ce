"""What can go wrong with a Qdrant server."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from qdrant_client import QdrantClient

from synapse.errors import StoreError
from synapse.exemplars import ExemplarIndex
from synapse.exemplars.server import ServerStore
from synapse.sample import PAST_TRIALS
from synapse.settings import Settings
from synapse.trials import Trial

TRIALS = [Trial("a", reference="A.")]


@pytest.fixture
def client():
    return QdrantClient(":memory:")


@pytest.fixture
def remote(client):
    return ExemplarIndex(Settings.load(), ServerStore(client, "synapse", "qdrant"))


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


def test_a_collection_of_someone_else_is_left_alone(client, remote):
    client.create_collection("synapse", {})
    with pytest.raises(StoreError, match="SYNAPSE_QDRANT_COLLECTION"):
        remote.add(TRIALS, replace=True)
    assert [collection.name for collection in client.get_collections().collections] == ["synapse"]


def test_a_newer_format_is_refused_by_name(client, remote):
    remote.add(TRIALS)
    [collection] = client.get_collections().collections
    client.update_collection(collection.name, metadata={"synapse": {"format": 99}})
    with pytest.raises(StoreError, match="format version 99"):
        remote.summary()


@pytest.mark.parametrize(("replace", "count"), [(False, 1501), (True, 1500)])
def test_an_interrupted_write_loses_nothing_and_can_be_finished(client, remote, replace, count):
    remote.add(TRIALS)
    more = [Trial(f"t{n}", reference=f"Number {n}.") for n in range(1500)]
    upsert = client.upsert

    def interrupted(*arguments, **options):
        upsert(*arguments, **options)
        raise KeyboardInterrupt

    client.upsert = interrupted
    with pytest.raises(KeyboardInterrupt):
        remote.add(more, replace=replace)
    assert remote.catalog().entries[0].id == "a"
    assert remote.summary()["count"] == (1 if replace else 1001)

    client.upsert = upsert
    remote.add(more, replace=replace)
    assert remote.summary()["count"] == count
    assert len(client.get_collections().collections) == 1
