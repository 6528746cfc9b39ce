"""Models that version 0.1.0 wrote give what they gave then. See make_models.py."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from synapse import read_run, read_trials
from synapse.frontend import load_frontend


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("models.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize(
    ("name", "source"), [("refiner", "latent"), ("eegnet", "eeg"), ("channelnet", "eeg")]
)
def test_a_front_end_gives_the_same_outputs(released, name, source):
    made = load_frontend(released / name).apply(read_trials(released / f"{source}.npz"))
    then = np.load(released / f"{name}_outputs.npz")
    between_trials = then["latent"].std(axis=0).mean()
    np.testing.assert_allclose([t.latent for t in made], then["latent"], atol=between_trials / 1000)
    np.testing.assert_allclose([t.scores for t in made], then["scores"], atol=1e-3)
    assert [trial.keywords for trial in made] == then["keywords"].tolist()
    assert [trial.label or "" for trial in made] == then["label"].tolist()


def test_evaluate_calls_its_provenance_unknown(released, cli, sample):
    frontend = "--frontend", released / "refiner"
    cli("index", released / "latent.npz", *frontend, "--replace")
    cli("decode", released / "latent.npz", *frontend, "-o", "run.jsonl")
    assert "seen_in_training" not in read_run("run.jsonl")[0]
    assert "front end's provenance is unknown" in cli("evaluate", "run.jsonl").out
    assert json.loads(cli("evaluate", "run.jsonl", "--json").out)["frontend"]["trials"] is None


def test_a_symbol_model_gives_the_same_vectors(released, tmp_path):
    from synapse.symbol.data.datasets import Dataset
    from synapse.symbol.data.planted import write_planted
    from synapse.symbol.retriever import Retriever

    write_planted(tmp_path / "planted")
    model, test = Retriever.load(released / "symbol"), Dataset(tmp_path / "planted").pairs("test")
    then = np.load(released / "symbol_outputs.npz")
    captions = model.embed_texts(model.prepare(test.captions))
    np.testing.assert_allclose(captions.as_candidates(), then["captions"], atol=1e-5)
    np.testing.assert_allclose(model.embed_images(test).as_candidates(), then["images"], atol=1e-5)
