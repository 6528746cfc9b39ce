import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from synapse.symbol.ablation import choose_variants
from synapse.symbol.data.datasets import Dataset
from synapse.symbol.recipes import load_recipe
from synapse.symbol.retriever import Retriever

TINY = ["--recipe", "paper", "--epochs", 1, "--set", "width=16", "--set", "graph_hidden=8"]


@pytest.fixture
def retriever(model_folder):
    return Retriever.load(model_folder)


@pytest.fixture
def pairs(planted):
    return Dataset(planted).pairs("test")


def test_the_first_run_needs_no_download(cli, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("used the network"))
    out = cli("symbol", "demo").out
    assert "concepts: " in out
    scored = cli("symbol", "evaluate", "symbol-demo/model", "symbol-demo/planted", "--json")
    summary = json.loads(scored.out)
    low, high = summary["intervals"]["mean_recall"]
    assert 90 < low < summary["mean_recall"] < high
    assert summary["chance_mean_recall"] < 11


def test_recall_falls_to_chance_when_images_are_shuffled(retriever, pairs):
    shuffled = replace(pairs, rows=np.roll(pairs.rows, 1))
    assert retriever.rank(shuffled).mean_recall() < 25 < 90 < retriever.rank(pairs).mean_recall()


def test_a_sample_is_embedded_the_same_alone_as_among_others(retriever, pairs):
    together = retriever.embed_texts(retriever.prepare(pairs.captions))
    for at in range(0, 250, 25):
        alone = retriever.embed_texts(retriever.prepare([pairs.captions[at]]))
        assert np.allclose(alone.as_candidates(), together.as_candidates()[at], atol=1e-5)
    alone = retriever.embed_images(pairs.keeping({pairs.names[7]}))
    together = retriever.embed_images(pairs)
    assert np.allclose(alone.as_candidates(), together.as_candidates()[7], atol=1e-5)


def test_a_captions_rank_ignores_the_other_captions_and_their_pairing(retriever, pairs):
    captions, names = pairs.captions[::-1], pairs.caption_names[1:] + pairs.caption_names[:1]
    captions[::5], names[::5] = pairs.captions[::5], pairs.caption_names[::5]
    mixed = replace(pairs, captions=captions, caption_names=names)
    assert np.array_equal(retriever.rank(mixed).rank[50::5], retriever.rank(pairs).rank[50::5])


def test_the_prior_comes_from_training_captions(retriever):
    texts, place = retriever.prepare(["a red bus"]), retriever.concepts.index("street")
    with_neighbours = retriever.embed_texts(texts).attention[0]
    retriever.model.recipe = retriever.recipe.model_copy(update={"neighbours": 0})
    alone = retriever.embed_texts(texts).attention[0]
    assert with_neighbours[place] > alone[place] + 0.02


def test_scores_are_the_same_at_any_batch_size(cli, model_folder, planted):
    arguments = ["symbol", "evaluate", model_folder, planted, "--json", "--batch-size"]
    assert len({cli(*arguments, size).out for size in (1, 7, 1000)}) == 1


def test_test_data_has_no_part_in_training(cli, planted, tmp_path):
    changed = shutil.copytree(planted, tmp_path / "changed")
    (changed / "test_caps.txt").write_text("A purple zebra\n" * 250)
    cli("symbol", "train", planted, "-o", "first", *TINY)
    cli("symbol", "train", changed, "-o", "second", *TINY)
    first, second = (next(tmp_path.glob(f"{name}/*.safetensors")) for name in ("first", "second"))
    assert first.read_bytes() == second.read_bytes()

    assert "epoch" not in cli("symbol", "train", planted, "-o", "first", *TINY).err
    refused = cli("symbol", "train", planted, "-o", "first", *TINY, "--set", "beta=1", status=1)
    assert "--overwrite" in refused.err


def test_search_over_qdrant_ranks_as_evaluation_does(cli, model_folder, planted, retriever, pairs):
    query, search = pairs.captions[0], ["symbol", "search", model_folder, planted, "--json"]
    matches = json.loads(cli(*search, query, "-k", 7, "--sheet", "sheet.png").out)
    images = retriever.embed_images(pairs)
    text = retriever.embed_texts(retriever.prepare([query]))
    scores = images.fused @ text.fused[0] - images.hubness
    best = np.argsort(-scores)[:7]
    assert [match["image"] for match in matches] == [pairs.names[at] for at in best]
    assert [match["score"] for match in matches] == pytest.approx(scores[best], abs=1e-4)
    assert set(matches[0]["concepts"][:3]) <= set(query.split())
    assert Image.open("sheet.png").width > 1000

    [match] = json.loads(cli(*search, "--image", pairs.names[0], "-k", 1).out)
    assert match["caption"] in pairs.captions[:5]


def test_one_command_runs_every_ablation_with_intervals(cli, planted, tmp_path):
    arguments = ["symbol", "ablate", planted, "-o", "runs", *TINY, "--set", "learning_rate=0.01"]
    rows = json.loads(cli(*arguments, "--json").out)
    variants = choose_variants([], load_recipe("paper"))
    assert list(rows) == ["full", *variants]
    for name in variants:
        low, high = rows[name]["change_interval"]
        change = rows[name]["mean_recall"] - rows["full"]["mean_recall"]
        assert low <= rows[name]["change"] == pytest.approx(change) and change <= high
    assert rows["beta-0"]["change"] != 0
    assert len({file.name for file in tmp_path.glob("runs/*/*.safetensors")}) == 7

    again = cli(*arguments, "--variant", "No-KL")
    assert "no-kl" in again.out and "epoch" not in again.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train DATA -o out --recipe best", "Choose from recommended, pretrained"),
        ("train DATA -o out --set beta=2", "Setting beta"),
        ("train DATA -o out --set colour=red", "colour"),
        ("train DATA -o out --set width", "NAME=VALUE"),
        ("train nowhere -o out", "does not exist"),
        ("train DATA -o out --recipe paper --word-vectors DATA/dev_caps.txt", "GloVe"),
        ("evaluate DATA DATA", "holds no trained"),
        ("evaluate MODEL DATA --split other", "only in: train, dev, test"),
        ("evaluate MODEL DATA --protocol 5K", "needs 5,000 images"),
        ("evaluate DATA", "features, not pictures"),
        ("evaluate MODEL", "Name the DATA"),
        ("evaluate MODEL DATA test", "too many"),
        ("evaluate MODEL DATA --backbone other", "its own backbone"),
        ("search DATA dog", "features, not pictures"),
        ("search DATA MODEL dog", "model first"),
        ("search MODEL", "Name the DATA"),
        ("search nowhere dog", "does not exist"),
        ("search MODEL DATA", "either words"),
        ("search MODEL DATA ...", "no words"),
        ("search MODEL DATA --image nowhere.jpg", "neither a file"),
        ("search MODEL DATA dog --sheet sheet.txt", ".png or .jpg"),
        ("ablate DATA -o out --variant no-idea", "no variant 'no-idea'"),
        ("ablate DATA -o out --variant with-adapters", "no variant 'with-adapters'"),
    ],
)
def test_mistakes_get_one_line(cli, model_folder, planted, arguments, message):
    filled = [
        word.replace("DATA", str(planted)).replace("MODEL", str(model_folder))
        for word in arguments.split()
    ]
    assert message in cli("symbol", *filled, status=1).err.splitlines()[-1]


def test_features_of_another_size_are_refused(cli, model_folder, tmp_path):
    np.save("test_ims.npy", np.eye(2))
    (tmp_path / "test_caps.txt").write_text("a dog\na cat\n")
    assert "48 features" in cli("symbol", "evaluate", model_folder, ".", status=1).err
