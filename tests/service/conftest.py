import socket
import threading
from contextlib import ExitStack

import httpx
import pytest
import uvicorn

from synapse.service import create_app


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
            return stack.enter_context(httpx.Client(base_url=url, timeout=300, trust_env=False))

        yield start
