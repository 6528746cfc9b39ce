import json
from dataclasses import replace
from pathlib import Path

import pytest

from synapse import read_run, read_trials
from synapse.runs import read_manifest
from synapse.trial_files import write_trials
from synapse_graph.neo4j.local import free_port


@pytest.mark.parametrize("has_trials", [False, True])
def test_an_edited_trial_never_gets_its_own_reference(sample, serve, cli, has_trials):
    trials = [replace(t, stimulus=None, label=t.true_label) for t in read_trials(sample.TRIALS)]
    write_trials(trials, "own.jsonl")
    cli("index", "own.jsonl", "--replace")
    cli("decode", "own.jsonl", "-o", "run.jsonl")
    client = serve(trials="own.jsonl") if has_trials else serve()
    for trial, record in zip(trials, read_run("run.jsonl"), strict=True):
        words = trial.keywords[:-1]
        body = {"trial": record, "manifest": read_manifest("run.jsonl")}
        found = client.post("/v1/what-if", json=body | {"keywords": ", ".join(words)}).json()
        assert found["record"]["keywords"] == words
        assert trial.reference not in found["record"]["prompt"] + found["record"]["caption"]
        assert bool(found["lacks"]) != has_trials
        if has_trials:
            same = json.loads(Path("own.jsonl").read_text().splitlines()[trials.index(trial)])
            real = client.post("/v1/decode", json=same | {"keywords": words}).json()
            assert found["record"] == real
        unguarded = {"keywords": ", ".join(words), "label": trial.label}
        assert trial.reference in client.post("/v1/what-if", json=unguarded).text


def test_bad_what_ifs_get_one_line(sample, serve):
    client = serve(max_keywords=2)
    for body, cause in [
        ([], "The body"),
        ({"keywords": " "}, "Type some keywords"),
        ({"keywords": "dog cat bone"}, "the limit is 2"),
        ({"trial": {"label": "dog"}, "keywords": "a, b, c"}, "the limit is 2"),
        ({"trial": {"label": "dog"}, "label": ""}, "nothing to decode"),
        ({"trial": {"label": "dog"}, "manifest": {}}, "manifest.settings"),
    ]:
        response = client.post("/v1/what-if", json=body)
        assert (response.status_code, cause in response.json()["detail"]) == (422, True), cause


def test_pictures_come_only_from_their_folder(serve, tmp_path):
    names = ["in/Dog 01.JPG", "in/a/1.png", "in/b/1.png", "in/notes.txt", "in/x.svg", "out/cat.png"]
    for name in [*names, "in/later.png"]:
        Path(name).parent.mkdir(exist_ok=True, parents=True)
        Path(name).write_text(name)
    Path("in/link.png").symlink_to(tmp_path / "out/cat.png")
    Path("in/text.png").symlink_to("notes.txt")
    Path("in/folder").symlink_to(tmp_path / "out")
    assert serve().get("/v1/picture?stimulus=dog_01").status_code == 404
    client = serve(pictures="in")
    Path("in/later.png").unlink()
    Path("in/later.png").symlink_to(tmp_path / "out/cat.png")

    def picture(stimulus):
        response = client.get("/v1/picture", params={"stimulus": stimulus})
        return response.text if response.is_success else response.status_code

    assert picture("dog_01") == picture("images/dog-01.png") == "in/Dog 01.JPG"
    assert picture("b/1") == "in/b/1.png"
    outside = ["cat", "../out/cat.png", f"{tmp_path}/out/cat.png", "link", "folder/cat", "later"]
    for name in [*outside, "1", "notes.txt", "text", "x.svg", "", "\0"]:
        assert picture(name) == 404, name


def test_wrong_files_stop_the_start(cli):
    def refusal(*flags):
        return cli("serve", "--port", free_port(), *flags, status=1).err

    Path("empty").mkdir()
    assert "not a folder" in refusal("--pictures", "none")
    assert "holds no .jpg" in refusal("--pictures", "empty")
    assert "none.npz" in refusal("--trials", "none.npz")
