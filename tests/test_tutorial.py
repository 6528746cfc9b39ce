"""The commands of the tutorial, as they stand in it. The sample's edges stand in for ConceptNet."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from synapse import sample

ROOT = Path(__file__).parents[1]


@pytest.mark.hub("sentence-transformers/all-MiniLM-L6-v2")
def test_from_latents_to_a_table(cli):
    page = (ROOT / "docs/tutorial-latents.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    cli("ingest", sample.EDGES)
    Path("examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "All 120 records are the same" in done.stdout

    assert "closed set" in Path("tutorial/report/report.html").read_text(encoding="utf-8")
    ours, baseline = (
        json.loads(cli("evaluate", f"tutorial/{name}.jsonl", "--json").out)["metrics"]["top1"]
        for name in ("ours", "baseline")
    )
    assert ours > baseline > 100 / 16
    table = "".join(
        file.read_text(encoding="utf-8") for file in Path().glob("tutorial/table/*.tex")
    )
    assert all(text in table for text in (r"\toprule", f"{ours:.1f}", f"{baseline:.1f}"))
