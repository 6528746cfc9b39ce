"""A folder of pictures through the real DINOv2 and MiniLM, and SYMBOL as a source of exemplars."""

import json
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from synapse.errors import InputError
from synapse.exemplars import ExemplarIndex
from synapse.pipeline import Pipeline
from synapse.settings import Settings
from synapse.symbol.data.datasets import Dataset
from synapse.symbol.exemplars import SymbolExemplars
from synapse.trial_files import read_trials

pytestmark = pytest.mark.hub("sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small")

SMALL = ["--set", "width=32", "--set", "hidden=64", "--set", "learning_rate=0.01"]


def test_a_folder_of_pictures_is_trained_on_scored_and_searched(cli, home, shapes):
    shutil.copytree(shapes, "shapes")
    vision = "--backbone", "facebook/dinov2-small"  # which has no text tower, so heads are trained
    trained = cli("symbol", "train", "shapes", "-o", "model", "--epochs", 30, *vision, *SMALL)
    assert "such as gone.png: 1" in trained.err
    assert "unreadable train images: 1, such as broken.png" in trained.err
    summary = json.loads(cli("symbol", "evaluate", "model", "shapes", "--json").out)
    assert summary["text_to_image_r1"] > 60  # chance is 17

    cached = {file: file.stat().st_mtime_ns for file in home.glob("symbol-cache/regions/*/*")}
    assert len(cached) == 18
    search = ["symbol", "search", "model", "shapes", "-k", 1, "--json"]
    [match] = json.loads(cli(*search, "a blue square", "--sheet", "sheet.png").out)
    assert match["image"].startswith("blue-square") and "blue" in match["concepts"]
    assert Image.open("sheet.png").getpixel((128, 168)) == (0, 0, 255)
    [match] = json.loads(cli(*search, "--image", "shapes/red-circle-test.png").out)
    assert match["caption"] == "A red circle"
    assert "broken.png" in cli(*search, "--image", "shapes/broken.png", status=1).err
    assert cached == {file: file.stat().st_mtime_ns for file in cached}


def test_a_model_trained_on_trials_finds_exemplars_without_leaking(cli, planted):
    for split in ("train", "dev", "test"):
        pairs = Dataset(planted).pairs(split)
        latents = pairs.regions(pairs.groups[1]).reshape(len(pairs.captions), -1)
        ids = [f"{split}-{at}" for at in range(len(latents))]
        trials = {"id": ids, "stimulus": pairs.caption_names, "reference": pairs.captions}
        np.savez(f"{split}.npz", latent=latents, **trials)
    cli("symbol", "train", "train.npz", "--dev", "dev.npz", "-o", "model", "--epochs", 3, *SMALL)
    summary = json.loads(cli("symbol", "evaluate", "model", "test.npz", "--json").out)
    assert summary["mean_recall"] > 5 * summary["chance_mean_recall"]
    assert "would leak" in cli("symbol", "evaluate", "model", "train.npz", status=1).err

    train, test = read_trials(Path("train.npz")), read_trials(Path("test.npz"))[::5]
    with closing(ExemplarIndex(Settings.load())) as index:
        finder = SymbolExemplars(Path("model"), index)

        def lookup(trials, count):
            return [found.exemplars for found in finder.search(trials, count)]

        assert lookup(test[:1], 2) == [[]]
        index.add(train + test)
        found = lookup(test, 2)
        shared = []
        for trial, (first, second) in zip(test, found, strict=True):
            assert trial.stimulus not in (first["stimulus"], second["stimulus"])
            assert first["caption"] != second["caption"] and first["score"] >= second["score"]
            shared.append(set(trial.reference.split()[2:7:4]) & set(first["caption"].split()))
        assert np.mean(list(map(len, shared))) > 1.5  # of the scene's two things

        [blind] = lookup([replace(test[0], reference="A zebra")], 2)
        assert [hit["id"] for hit in blind] == [hit["id"] for hit in found[0]]
        for seen in replace(train[0], stimulus=None), replace(train[0], latent=test[0].latent):
            with pytest.raises(InputError, match="would leak"):
                lookup([seen], 2)
        with pytest.raises(InputError, match="size 3"):
            lookup([replace(test[0], latent=np.ones(3))], 2)

    Path("edges.csv").write_text("relation,start,end,weight\nAtLocation,dog,beach,1\n")
    cli("ingest", "edges.csv")
    with Pipeline(Settings.load(exemplar_model="model")) as pipeline:
        [(record, _)] = pipeline.gather([replace(test[0], keywords=["dog"])])
    assert [hit["id"] for hit in record["exemplars"]] == [hit["id"] for hit in found[0]]
