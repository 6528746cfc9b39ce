"""No output replaces or deletes a file that SYNAPSE did not write."""

import json
from pathlib import Path

import numpy as np
import pytest

from synapse.errors import InputError
from synapse.learning.checkpoints import save_checkpoint
from synapse_common.outputs import REPORT_FILES, ReportFolder

MINE = "subject,score\n1,0.5\n"
EVALUATE = ("evaluate", "run.csv", "-o", "out")
# How the files of version 0.1.0 begin.
FIRST_REPORT = {
    "report.html": "\n\n<!doctype html>\n<head>\n<title>run.jsonl · SYNAPSE</title>\n",
    "scores.json": '{\n  "run": "run.jsonl",\n  "protocol": "standard",\n  "method": "Thought2',
    "scores.csv": "\ufeffrun,protocol,breakdown,group,metric,score,score_low,score_high,control",
    "trial_scores.csv": "\ufeffid,stimulus,subject,true_label,reference,caption,error,rouge1",
}


@pytest.fixture(autouse=True)
def _a_run(home):
    Path("run.csv").write_text("stimulus,caption,reference\na,A dog.,A cat.\nb,A cow.,A cow.\n")


def save(name, text=MINE):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.fixture
def refused(cli):
    """Runs a command that must fail for `cause` and change nothing in the folder `out`."""

    def run(cause, *arguments):
        before = contents("out")
        assert cause in cli(*arguments, status=1).err
        after = contents("out")
        assert before == {file: after[file] for file in after if file.suffix != ".lock"}

    return run


@pytest.mark.parametrize("name", REPORT_FILES)
def test_evaluate_spares_a_file_of_the_user_s(refused, name):
    save(f"out/{name}")
    refused(f"{name} is in the way", *EVALUATE)
    refused(f"{name} is in the way", *EVALUATE, "--overwrite")


def test_evaluate_replaces_its_own_report_until_that_is_edited(cli, refused):
    save("out/notes.txt")
    cli(*EVALUATE)
    cli(*EVALUATE, "--seed", 7)
    assert json.loads(Path("out/scores.json").read_text())["seed"] == 7
    assert Path("out/notes.txt").read_text() == MINE
    refused("could replace", "evaluate", "out/trial_scores.csv", "-o", "out")
    with Path("out/scores.csv").open("a") as file:
        file.write("my remark\n")
    refused("scores.csv is in the way", *EVALUATE)
    refused("is a file", "evaluate", "run.csv", "-o", "out/notes.txt")


def test_a_report_of_the_first_release_is_ours_and_its_kind_is_known(cli, refused):
    for name, text in FIRST_REPORT.items():
        save(f"out/{name}", text)
    save("out/scores.json", FIRST_REPORT["scores.json"].replace('"run"', '"decoder"'))
    refused("another kind of report (ablation)", *EVALUATE)
    save("out/scores.json", FIRST_REPORT["scores.json"])
    cli(*EVALUATE)
    assert json.loads(Path("out/scores.json").read_text())["metrics"]


def test_one_kind_of_report_replaces_another_only_when_asked(sample, cli, refused):
    ablate = "ablate", sample.TRIALS, "-o", "out", "--variants", "no_facts"
    cli(*EVALUATE)
    refused("another kind of report (evaluation)", *ablate)
    cli(*ablate, "--overwrite")
    cli(*ablate)
    assert not Path("out/trial_scores.csv").exists()
    assert "another kind of report (ablation)" in cli(*EVALUATE, status=1).err
    assert "variants" in json.loads(Path("out/scores.json").read_text())
    cli(*EVALUATE, "--overwrite")
    assert "variants" not in json.loads(Path("out/scores.json").read_text())


def test_a_report_that_was_stopped_half_way_is_still_ours(monkeypatch):
    def stopping_at_b(draft, path):
        if path.name == "b":
            raise KeyboardInterrupt
        return draft.rename(path)

    folder = ReportFolder(Path("out"), "test", ["a", "b"])
    folder.write({"a": b"1", "b": b"1"})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stopping_at_b)
        folder.write({"a": b"2", "b": b"2"})
    assert (Path("out/a").read_text(), Path("out/b").read_text()) == ("2", "1")
    ReportFolder(Path("out"), "test", ["a", "b"]).write({"a": b"3", "b": b"3"})
    assert Path("out/b").read_text() == "3"


def test_a_file_that_appears_after_the_claim_is_spared():
    folder = ReportFolder(Path("out"), "test")
    save("out/scores.csv")
    with pytest.raises(InputError, match="in the way"):
        folder.write({"scores.csv": b"ours"})
    assert Path("out/scores.csv").read_text() == MINE


@pytest.mark.parametrize("name", ["scores.csv", "no_facts.jsonl", "no_facts.jsonl.manifest.json"])
def test_ablate_spares_a_file_of_the_user_s_before_it_decodes(sample, refused, name):
    save(f"out/{name}")
    refused(f"{name} is in the way", "ablate", sample.TRIALS, "-o", "out", "--overwrite")


@pytest.mark.parametrize("name", ["notes.journal", "notes.manifest.json"])
@pytest.mark.parametrize("text", [MINE, '{"format_version": 1}', "[1]\n[2]\n"])
def test_decode_spares_the_files_beside_its_output(sample, refused, name, text):
    save(f"out/{name}", text)
    refused(f"{name} is in the way", "decode", sample.TRIALS, "-o", "out/notes", "--overwrite")


def test_decode_spares_a_file_that_has_taken_its_run_s_place(sample, cli):
    cli("decode", sample.TRIALS, "-o", "notes")
    save("notes", "one line")
    assert "edited" in cli("decode", sample.TRIALS, "-o", "notes", status=1).err
    assert Path("notes").read_text() == "one line"


@pytest.mark.parametrize("name", ["out/a.png", "out/a.svg", "out/a.pdf"])
def test_explain_draws_over_its_own_pictures_only(sample, cli, refused, name):
    save(name)
    refused("exists", "explain", "moss", "--picture", name)
    cli("explain", "moss", "--picture", name, "--overwrite")
    first = Path(name).read_bytes()
    cli("explain", "moss", "forest", "--picture", name)
    assert Path(name).read_bytes() not in (first, MINE.encode())


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.pdf"])
def test_a_contact_sheet_is_drawn_over_its_own_kind_only(name):
    from synapse.symbol.sheet import write_sheet

    matches = [{"file": None, "score": 1.0, "caption": "A dog.", "concepts": []}]
    save(name)
    with pytest.raises(InputError, match="exists"):
        write_sheet("dog", matches, Path(name))
    assert Path(name).read_text() == MINE
    write_sheet("dog", matches, Path(name), overwrite=True)
    first = Path(name).read_bytes()
    write_sheet("cat", matches, Path(name))
    assert Path(name).read_bytes() != first


def test_training_spares_the_user_s_files(refused):
    from synapse.symbol.data.planted import write_planted

    for _ in range(2):
        write_planted(Path("data"))
    np.savez("t.npz", latent=np.eye(20), reference=["A dog."] * 20)
    paper = "data", "-o", "out", "--recipe", "paper", "--overwrite"
    for name, command in [
        ("model.json", ["train", "t.npz", "-o", "out", "--overwrite"]),
        ("model.json", ["symbol", "train", *paper]),
        ("ablation.json", ["symbol", "ablate", *paper]),
        ("planted/test_caps.txt", ["symbol", "demo", "-o", "out"]),
    ]:
        save(f"out/{name}", '{"format": "layers-model"}')
        refused(f"{name} is in the way", *command)


def test_saving_a_model_clears_its_own_drafts_only():
    for name in (".backup.model.json", ".0123abcd.model.json"):
        save(name)
    save_checkpoint(Path(), "front end", {}, {"weight": np.ones(2)})
    assert [file.name for file in Path().glob(".*.json")] == [".backup.model.json"]
