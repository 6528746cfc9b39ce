import os
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import pytest

from support import unavailable
from synapse.cli import main

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
hypothesis.settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("SYNAPSE_TEST_DATA", ROOT.parent / "shared/data")).resolve()


@pytest.fixture(scope="session")
def data():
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
