import shutil
import socket
import threading
from contextlib import ExitStack

import httpx
import pytest
import uvicorn

from llm_stub import LLMStub
from support import unavailable
from synapse.service import create_app

QUIET_CHROMIUM = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def serve(monkeypatch):
    """Starts the service on loopback with these settings, and returns a client of it."""
    with ExitStack() as stack:

        def start(**settings):
            for name, value in settings.items():
                monkeypatch.setenv(f"SYNAPSE_{name.upper()}", str(value))
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            server = uvicorn.Server(uvicorn.Config(create_app(), log_config=None))
            thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))

        yield start


@pytest.fixture
def llm(monkeypatch):
    """A loopback server behind the decoder openai:stub."""
    with LLMStub() as stub:
        for name, value in stub.environment.items():
            monkeypatch.setenv(name, value)
        yield stub


@pytest.fixture
def run_file(sample, cli, tmp_path):
    """The sample's trials, decoded with m = 2."""
    cli("decode", sample.TRIALS, "-o", tmp_path / "run.jsonl", "-m", 2)
    return tmp_path / "run.jsonl"


@pytest.fixture(scope="module")
def chromium():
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
        context.route(lambda url: not url.startswith("http://127.0.0.1:"), block)
        yield context.new_page()
    assert not elsewhere
