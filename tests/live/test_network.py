"""`synapse live` with real streams. liblsl multicasts, so it gets a network of loopback alone."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.live import ISOLATED
from synapse import read_run

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def send(heavy):
    """Runs a scenario of sender.py, and gives the command's exit status and what it said."""
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("Lab Streaming Layer needs a network namespace: `unshare -rn` and `ip`.")

    def run(*arguments):
        command = [*ISOLATED, sys.executable, HERE / "sender.py", *arguments]
        environment = os.environ | {"PYTHONPATH": str(HERE.parent)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run


def test_records_are_written_as_they_come_and_a_dropped_stream_is_found_again(
    send, live_frontend, cli
):
    status, said = send("dropped_stream")
    assert status == 0, said
    assert [record["label"] for record in read_run("run.jsonl")] == ["house", "face", "house"] * 2
    assert "Lost the EEG stream Headset" in said
    assert "Decoded 6 trials. Dropped 1: it touches a break in the stream." in said
    report = json.loads(cli("evaluate", "run.jsonl", "--closed-set", "--json").out)
    assert report["metrics"]["accuracy"] == 100
    assert report["frontend"]["variant"] == "1-30 Hz, -0.1 to 0.6 s"


def test_mne_lsl_s_player(send, live_frontend):
    Path("run.jsonl").write_text("an earlier run\n")
    status, said = send("player", "--trials", "3", "--overwrite")
    assert status == 0, said
    records = read_run("run.jsonl")
    assert len(records) == 3 and all(record["label"] == record["true_label"] for record in records)


def test_with_no_stream_it_says_so_and_keeps_the_earlier_run(send, live_frontend):
    Path("run.jsonl").write_text("an earlier run\n")
    status, said = send("nothing", "--wait", "0.1", "--overwrite")
    assert status == 1 and "Error: No EEG came within 0.1 s." in said
    assert Path("run.jsonl").read_text() == "an earlier run\n"
