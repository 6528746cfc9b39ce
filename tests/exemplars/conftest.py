import os
from contextlib import closing
from uuid import uuid4

import pytest

from synapse.exemplars import ExemplarIndex
from synapse.settings import Settings

SERVER = os.environ.get("SYNAPSE_TEST_QDRANT_URL")


@pytest.fixture(params=["edge", "local-mode", *(["server"] if SERVER else [])])
def open_index(request):
    """Opens the index called `name` on each back end. Opening it again gives another reader."""
    if request.param == "edge":
        home = Settings.load().home
        yield lambda name="one": ExemplarIndex(Settings(home=home / name))
        return

    from qdrant_client import QdrantClient

    from synapse.exemplars.server import ServerStore

    prefix = f"synapse-test-{uuid4().hex[:8]}"
    with closing(QdrantClient(SERVER if request.param == "server" else ":memory:")) as client:

        def open_one(name="one"):
            return ExemplarIndex(Settings.load(), ServerStore(client, f"{prefix}-{name}", "qdrant"))

        yield open_one
        for collection in client.get_collections().collections:
            if collection.name.startswith(prefix):
                client.delete_collection(collection.name)


@pytest.fixture
def index(open_index):
    return open_index()


@pytest.fixture
def embedded():
    return ExemplarIndex(Settings.load())
