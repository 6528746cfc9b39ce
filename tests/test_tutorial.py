"""The commands of each tutorial, as they stand in it. The sample stands in for ConceptNet."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from synapse import sample

ROOT = Path(__file__).parents[1]


def follow(name, cli):
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    cli("ingest", sample.EDGES)
    Path("examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return page, done


def latex():
    return "".join(file.read_text(encoding="utf-8") for file in Path().glob("tutorial/table/*.tex"))


@pytest.mark.hub("sentence-transformers/all-MiniLM-L6-v2")
def test_from_latents_to_a_table(cli):
    _, done = follow("tutorial-latents.md", cli)
    assert "All 120 records are the same" in done.stdout

    assert "closed set" in Path("tutorial/report/report.html").read_text(encoding="utf-8")
    ours, baseline = (
        json.loads(cli("evaluate", f"tutorial/{name}.jsonl", "--json").out)["metrics"]["top1"]
        for name in ("ours", "baseline")
    )
    assert ours > baseline > 100 / 16
    assert all(text in latex() for text in (r"\toprule", f"{ours:.1f}", f"{baseline:.1f}"))


def test_from_recordings_to_a_table(cli):
    page, done = follow("tutorial-recordings.md", cli)
    assert re.search(r"```text\n(.*?)```", page, re.DOTALL)[1] in done.stderr
    every, midline, later = (
        json.loads(cli("evaluate", f"tutorial/{name}.jsonl", "--json").out)["metrics"]["accuracy"]
        for name in ("all/run", "midline/run", "later")
    )
    assert min(every, later) > 85 and 40 < midline < 60
    assert all(text in latex() for text in (r"\toprule", f"{every:.1f}", f"{midline:.1f}"))
