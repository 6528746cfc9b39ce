import os
import secrets
import shutil
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import neo4j
import pytest
from hypothesis import HealthCheck

from llm_stub import LLMStub
from support import copy_stores, unavailable
from synapse import sample as sample_files
from synapse.cli import main
from synapse_graph.neo4j.local import LocalNeo4j, missing_tool

pytest_plugins = [
    "fixtures.frontends",
    "fixtures.indexes",
    "fixtures.wordnet",
    "fixtures.claimed_run",
    "fixtures.lanes",
    "fixtures.streams",
]

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=40,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
hypothesis.settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("SYNAPSE_TEST_DATA", ROOT.parent / "shared/data")).resolve()
QUIET_CHROMIUM = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="session")
def data(heavy):
    """The folder of real data."""
    if not DATA.is_dir():
        unavailable(f"No real data at {DATA}: set SYNAPSE_TEST_DATA.")
    return DATA


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty folder and empty stores for every test, and none of the user's settings."""
    for name in list(os.environ):
        if name.startswith("SYNAPSE_") and not name.startswith("SYNAPSE_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SYNAPSE_WORDNET_URL", "none")  # no test fetches the real one
    monkeypatch.setenv("SYNAPSE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def cli(capfd):
    """Run `synapse` in this process. Checks the exit status, and returns `out` and `err`."""

    def run(*arguments, status=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        assert (stop.value.code or 0) == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture(scope="session")
def neo4j_server(heavy, tmp_path_factory):
    """A real Neo4j on free loopback ports."""
    if reason := missing_tool():
        unavailable(reason)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")  # starts in half the time
        with LocalNeo4j(tmp_path_factory.mktemp("neo4j"), secrets.token_hex(8)) as server:
            yield server


@pytest.fixture
def empty_neo4j(neo4j_server, monkeypatch):
    """Selects that server, emptied. Yields a function that runs Cypher on it."""
    monkeypatch.setenv("SYNAPSE_NEO4J_URI", neo4j_server.uri)
    monkeypatch.setenv("SYNAPSE_NEO4J_PASSWORD", neo4j_server.password)
    login = "neo4j", neo4j_server.password
    with neo4j.GraphDatabase.driver(
        neo4j_server.uri, auth=login, notifications_min_severity="OFF"
    ) as driver:

        def cypher(text, **parameters):
            with driver.session() as session:
                return session.run(text, parameters).values()

        cypher("MATCH ()-[r]->() CALL { WITH r DELETE r } IN TRANSACTIONS OF 20000 ROWS")
        cypher("MATCH (n) CALL { WITH n DELETE n } IN TRANSACTIONS OF 20000 ROWS")
        yield cypher


@pytest.fixture(params=["embedded", "neo4j"])
def graph_engine(request):
    """Runs a test once on each engine, empty."""
    if request.param == "neo4j":
        request.getfixturevalue("empty_neo4j")
    return request.param


@pytest.fixture
def sample(request, cli, home, tmp_path_factory):
    """The demo's sample, ingested and indexed (on `graph_engine`, if the test asks for it)."""
    for engine in {"graph_engine", "empty_neo4j"}.intersection(request.fixturenames):
        request.getfixturevalue(engine)
    saved = tmp_path_factory.getbasetemp() / "sample-home"  # copying is far quicker than building
    is_plain = not home.exists() and "SYNAPSE_NEO4J_URI" not in os.environ
    if is_plain and saved.exists():
        copy_stores(saved, home)
        return sample_files
    cli("ingest", sample_files.EDGES)
    cli("index", sample_files.PAST_TRIALS)
    if is_plain:
        copy_stores(home, saved)
    return sample_files


@pytest.fixture
def run_file(sample, cli, tmp_path):
    """The sample's trials, decoded with m = 2."""
    cli("decode", sample.TRIALS, "-o", tmp_path / "run.jsonl", "-m", 2)
    return tmp_path / "run.jsonl"


@pytest.fixture
def stub(monkeypatch):
    """A loopback server that every hosted client points at."""
    for name in ("OPENAI_API_BASE", "GEMINI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    with LLMStub() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(params=["openai:stub", "google_genai:stub"])
def hosted(request, stub):
    return request.param


@pytest.fixture(scope="module")
def chromium(heavy):
    from playwright.sync_api import expect, sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        unavailable("Chromium is not on the PATH.")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET_CHROMIUM)


@pytest.fixture
def tab(chromium):
    """A tab that fails its test if it tries to reach anything but loopback."""
    elsewhere = []

    def block(route):
        elsewhere.append(route.request.url)
        route.abort()

    with chromium.new_context(viewport={"width": 1400, "height": 820}) as context:
        context.set_default_timeout(90_000)
        context.route(lambda url: not url.startswith(("http://127.0.0.1:", "file:")), block)
        yield context.new_page()
    assert not elsewhere
