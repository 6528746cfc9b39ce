"""What needs no extra works with nothing but the packages that the core installs."""

import json
import os
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from synapse import read_run, sample

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def installed_by(requirements, extra=""):
    found = set()
    for wanted in map(Requirement, requirements or ()):
        if not wanted.marker or wanted.marker.evaluate({"extra": extra}):
            found.add(canonicalize_name(wanted.name))
            for further in ("", *wanted.extras):
                found |= installed_by(requires(wanted.name), further)
    return found


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    """Runs `synapse` where it, and its subprocesses, can import no other package."""
    names = installed_by(PROJECT["dependencies"]) | {PROJECT["name"]}
    assert names.isdisjoint(
        {"pyarrow", "scipy", "pandas", "torch", "grpcio", "langgraph", "pillow"}
    )
    absent = [
        module
        for module, owners in packages_distributions().items()
        if names.isdisjoint(map(canonicalize_name, owners))
        and module not in sys.stdlib_module_names
    ]
    folder = tmp_path_factory.mktemp("core")
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules |= dict.fromkeys({absent})")

    def run(*arguments, status=0, **settings):
        command = [sys.executable, "-m", "synapse", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(folder)} | settings
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


def test_from_parquet_and_captions_to_scores(core, stub, home):
    pl.read_csv(sample.EDGES).write_parquet("edges.parquet")
    pl.read_ndjson(sample.TRIALS).write_parquet("trials.parquet")
    Path("captions.txt").write_text("A dog on a leash.\nA cat on a sofa.\n" * 3)
    core("ingest", "edges.parquet")
    assert "among 4 concepts" in core("ingest", "--captions", "captions.txt")
    for copy in home.glob("graph/data/*.parquet"):
        copy.unlink()
    core("ingest", "--repair")  # Ladybug hands out tables only through pyarrow
    core("index", sample.PAST_TRIALS)
    for name, decoder in enumerate(["consensus", "openai:stub", "google_genai:stub"]):
        core("decode", "trials.parquet", "--decoder", decoder, "-o", f"{name}.jsonl")
        assert [bool(record["caption"]) for record in read_run(f"{name}.jsonl")] == [True] * 3
    assert json.loads(core("evaluate", "0.jsonl", "--json"))["metrics"]["bleu4"] > 0


def test_what_needs_an_extra_names_it(core, stub, sample):
    server = {"SYNAPSE_QDRANT_URL": stub.environment["OPENAI_BASE_URL"]}
    assert '".[qdrant]"' in core("index", sample.PAST_TRIALS, status=1, **server)
    other = "--decoder", "anthropic:any", "-o", "run.jsonl"
    assert '".[providers]"' in core("decode", sample.TRIALS, *other, status=1)


def test_a_report_does_without_pictures(core):
    Path("dog.png").touch()
    record = {"id": "1", "stimulus": "dog.png", "caption": "A dog.", "reference": "A dog."}
    Path("run.jsonl").write_text(json.dumps(record))
    assert '".[plot]"' in core("evaluate", "run.jsonl", "-o", "report")
    assert Path("report/report.html").exists()


def test_latents_need_no_extra_but_for_a_heavy_reader(core):
    np.save("z.npy", np.eye(2))
    Path("z.csv").write_text("stimulus\na\nb\n")
    assert "Wrote 2 trials" in core("trials", "z.npy", "-o", "z.npz")
    pd.read_csv("z.csv").to_excel("book.xlsx")
    assert '".[files]"' in core("trials", "z.npy", "--table", "book.xlsx", "-o", "b.npz", status=1)
    words = "--words", "z.csv", "--model", "any", "-o", "v.npz"
    assert '".[vocabulary]"' in core("vocabulary", *words, status=1)
