"""An open pipeline follows a changed vocabulary or front end, and a run names the one it used."""

import hashlib
from pathlib import Path

import numpy as np
import pytest

from synapse.learning.checkpoints import save_checkpoint
from synapse.pipeline import Pipeline
from synapse.runs import decode_to_file, read_manifest
from synapse.settings import Settings
from synapse_common.followed import Followed

TRIALS = [{"id": "a", "latent": [1.0, 0, 0, 0]}]


def write_vocabulary(word):
    np.savez("words.npz", word=[word, "piano"], vector=np.eye(2, 4))
    return "vocabulary", hashlib.sha256(Path("words.npz").read_bytes()).hexdigest()


def write_frontend(word):
    """A refiner that passes its latent on."""
    arrays = {"vocab_matrix": np.eye(2, 4), "centre": 0.0, "spread": 1.0, "log_tau": 0.0}
    for layer, weight in {0: np.eye(4), 1: np.ones(4), 4: np.eye(4)}.items():
        arrays |= {f"projector.{layer}.weight": weight, f"projector.{layer}.bias": np.zeros(4)}
    arrays = {f"refiner.{name}": value for name, value in (arrays | {"bias": 0.0}).items()}
    config = {"signal": None, "words": [word, "piano"], "recipe": {"data": word}}
    save_checkpoint(Path("frontend"), "front end", config, arrays)
    return "frontend", word


def recorded(run, key):
    value = read_manifest(run)[key]
    return key, value["training_data"] if key == "frontend" else value


@pytest.mark.parametrize(
    ("write", "setting"),
    [(write_vocabulary, {"vocabulary": "words.npz"}), (write_frontend, {"frontend": "frontend"})],
)
def test_a_run_records_what_it_used_whenever_that_changes(sample, monkeypatch, write, setting):
    [key] = setting
    with Pipeline(Settings.load(**setting)) as pipeline:
        write("moss")
        assert pipeline.denoise(TRIALS)[0]["keywords"][0] == "moss"
        used = write("mushroom")

        gather = Pipeline.gather
        with monkeypatch.context() as patch:  # it changes again in the middle of the run
            patch.setattr(Pipeline, "gather", lambda *given: (gather(*given), write("forest"))[0])
            [record] = decode_to_file(pipeline, TRIALS, "run.jsonl").records
        assert (record["keywords"][0], recorded("run.jsonl", key)) == ("mushroom", used)
        assert pipeline.denoise(TRIALS)[0]["keywords"][0] == "forest"


def test_a_vocabulary_that_was_not_needed_is_not_recorded(sample, cli):
    write_vocabulary("moss")
    cli("decode", sample.TRIALS, "--vocabulary", "words.npz", "-o", "run.jsonl")
    assert read_manifest("run.jsonl")["vocabulary"] is None


def test_a_file_is_read_again_only_when_it_has_changed():
    path, loads = Path("file"), []

    def load():
        loads.append(path.read_text())
        if len(loads) == 1:
            path.write_text("changed while read")
        return loads[-1]

    path.write_text("first")
    followed = Followed(path, load)
    assert followed.current() == followed.current() == "changed while read"
    path.unlink()
    assert followed.current() == "changed while read" and len(loads) == 2
