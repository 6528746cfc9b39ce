import gzip
import hashlib
import os
import socket
import tarfile
import threading
from contextlib import closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from synapse.settings import Settings
from synapse.stores.graph import open_graph
from synapse_ingest.conceptnet.download import FILE_NAME

LINE = '/a/[]\t/r/AtLocation\t/c/en/fish/n\t/c/en/{}\t{{"weight": 2.0}}\n'
DUMP = gzip.compress("".join(map(LINE.format, ["sea", "sea/n", "lake", "fish"])).encode())


def sources():
    with closing(open_graph(Settings.load())) as graph:
        return graph.sources()


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """A loopback server in place of the download's real address. Yields the file it serves."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setattr(SimpleHTTPRequestHandler, "log_message", lambda *_: None)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("SYNAPSE_CONCEPTNET_URL", f"http://127.0.0.1:{server.server_port}/dump")
        monkeypatch.setenv("SYNAPSE_CONCEPTNET_SHA256", hashlib.sha256(DUMP).hexdigest())
        (tmp_path / "dump").write_bytes(DUMP)
        yield tmp_path / "dump"
        server.shutdown()


@pytest.fixture
def refusing_port():
    """A port of ours on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_ingest_reports_and_gives_the_same_graph_again(cli, graph_engine):
    result = cli("ingest", "dump")
    assert result.out.splitlines() == [
        "4  lines read",
        "2  edges kept",
        "1  merged into an equal edge, keeping the highest weight",
        "1  skipped: from a word to itself",
        "0  empty weights taken as 1.0",
    ]
    assert "CC BY-SA 4.0" in result.err
    first = sources()["conceptnet"]
    cli("ingest", "dump")
    second = sources()["conceptnet"]
    assert (second.concepts, second.edges, second.fingerprint) == (3, 2, first.fingerprint)


def test_a_bad_file_leaves_the_previous_graph(cli, graph_engine):
    cli("ingest", "dump")
    before = sources()
    for content in (DUMP[:-5], b"\x89PNG\r\n", b"relation,start,end\nIsA,cat,Cat\n"):
        Path("bad").write_bytes(content)
        error = cli("ingest", "dump", "bad", status=1).err
        assert error.startswith("Error: bad ")
        assert error.count("\n") == 1
    assert sources() == before


def test_a_server_that_is_down_is_found_before_any_download(cli, home, monkeypatch, refusing_port):
    monkeypatch.setenv("SYNAPSE_NEO4J_URI", f"bolt://127.0.0.1:{refusing_port}")
    monkeypatch.setenv("SYNAPSE_NEO4J_PASSWORD", "unused")
    assert f"127.0.0.1:{refusing_port}" in cli("ingest", status=1).err
    assert not (home / "downloads").exists()


def test_the_download_happens_once_and_again_if_the_copy_is_damaged(cli, home, mirror):
    assert "2  edges kept" in cli("ingest").out
    (home / "downloads" / FILE_NAME).write_bytes(DUMP[:-5])
    assert "2  edges kept" in cli("ingest").out
    mirror.unlink()
    assert "2  edges kept" in cli("ingest").out


def test_a_failed_download_names_the_file_and_keeps_nothing(
    cli, home, mirror, monkeypatch, refusing_port
):
    def fails_with(cause):
        error = cli("ingest", status=1).err
        assert cause in error
        assert f"/dump another way and run: synapse ingest {FILE_NAME}" in error
        assert not sources()
        assert not list((home / "downloads").iterdir())

    mirror.write_bytes(DUMP + b"altered")
    fails_with("SHA-256")
    mirror.unlink()
    fails_with("answered 404")
    monkeypatch.setenv("SYNAPSE_CONCEPTNET_URL", f"http://127.0.0.1:{refusing_port}/dump")
    fails_with("connection failed")


def test_captions_and_conceptnet_leave_each_other_alone(cli):
    captions = ["A brown dog runs on the grass.", "A small cat sleeps on a sofa."] * 20
    rows = [f"{number}.jpg,{caption}" for number, caption in enumerate(captions)]
    Path("captions.csv").write_text("\n".join(["image,caption", *rows]))
    cli("ingest", "dump")
    conceptnet = sources()["conceptnet"]
    cli("ingest", "--captions", "captions.csv")
    assert sources()["conceptnet"] == conceptnet
    assert sources()["consensus"].edges > 0
    assert "either" in cli("ingest", "dump", "--captions", "captions.csv", status=1).err


def test_a_bare_ingest_adds_wordnet_if_it_can(cli, mirror, monkeypatch, wordnet_folder):
    assert "ConceptNet is loaded without WordNet" in cli("ingest").err
    assert list(sources()) == ["conceptnet"]

    with tarfile.open(archive := mirror.with_name("wordnet"), "w:gz", compresslevel=1) as packed:
        for name in ("index.noun", "data.noun"):
            packed.add(wordnet_folder / name, f"WordNet-3.0/dict/{name}")
    url = os.environ["SYNAPSE_CONCEPTNET_URL"].replace("dump", "wordnet")
    monkeypatch.setenv("SYNAPSE_WORDNET_URL", url)
    assert "SHA-256" in cli("ingest", "--wordnet", status=1).err
    monkeypatch.setenv("SYNAPSE_WORDNET_SHA256", hashlib.sha256(archive.read_bytes()).hexdigest())
    assert "Princeton" in cli("ingest").err
    assert sources()["wordnet"].edges > 200_000


def test_what_is_not_wordnet_is_refused(cli, wordnet_folder, tmp_path):
    assert "does not hold WordNet" in cli("ingest", "--wordnet", tmp_path, status=1).err
    for name in ("index.noun", "data.noun"):
        (tmp_path / name).write_bytes((wordnet_folder / name).read_bytes()[:100_000])
    assert "cut short" in cli("ingest", "--wordnet", tmp_path, status=1).err
    assert "either --name" in cli("ingest", "--wordnet", "--name", "x", status=1).err
    assert not sources()
