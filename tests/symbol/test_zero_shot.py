"""SYMBOL on an image-text model: a tiny SigLIP with random weights, and the real default."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from synapse.learning.embeddings import embed_images, embed_texts
from synapse.symbol.data.datasets import Dataset
from synapse.symbol.recipes import load_recipe
from synapse.symbol.retriever import Retriever
from synapse.symbol.train import untrained
from synapse_common.pictures import picture_at
from synapse_ingest.captions.corpus import files_under

QUICK = ["--epochs", 25, "--set", "learning_rate=0.01", "--set", "temperature=0.1"]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("siglip")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "red", "blue", "green", "circle", "square"]
    sizes = {"hidden_size": 32, "intermediate_size": 16, "num_attention_heads": 1}
    sizes["num_hidden_layers"] = 1
    config = transformers.SiglipConfig(
        text_config={"vocab_size": 16, "max_position_embeddings": 6, **sizes},
        vision_config={"image_size": 16, "patch_size": 4, **sizes},
    )
    torch.manual_seed(0)
    model = transformers.SiglipModel(config)
    for name, weight in model.text_model.named_parameters():
        if "q_proj" in name:
            weight.data.zero_()  # even attention, so that every word counts
    model.save_pretrained(folder)
    transformers.BertTokenizer({word: at for at, word in enumerate(words)}).save_pretrained(folder)
    transformers.SiglipImageProcessor(size={"height": 16, "width": 16}).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def photos(shapes):
    """A bare folder, with what else such folders hold."""
    Path("photos/été").mkdir(parents=True)
    for file in shapes.glob("*-test.png"):
        shutil.copy(file, Path("photos", "été" if "red" in file.name else "", file.name))
    Path("photos/broken.jpg").write_bytes(b"")
    Path("photos/phone.HEIC").write_bytes(b"")
    Path("photos/expenses.csv").write_text("day,cost\n1,2\n")
    return Path("photos")


def test_the_recommended_recipe_follows_the_data_and_the_backbone(tiny):
    assert load_recipe("recommended", True).backbone == "google/siglip2-base-patch16-224"
    assert load_recipe("recommended", True, backbone=tiny).encoders == "pretrained"
    assert load_recipe("recommended", False) == load_recipe("frozen")
    assert load_recipe("recommended", True, encoders="frozen") == load_recipe("frozen")
    assert load_recipe("recommended", True, text_model="other").encoders == "frozen"


@pytest.mark.parametrize("encoders", ["pretrained", "adapted"])
def test_training_starts_from_the_backbones_own_scores(shapes, tiny, encoders):
    recipe = load_recipe("pretrained", backbone=tiny, encoders=encoders)
    train, dev = Dataset(shapes).for_training(recipe)

    def cosines(retriever):
        captions = retriever.embed_texts(retriever.prepare(dev.captions))
        return retriever.embed_images(dev).fused @ captions.fused.T

    start, zero_shot = untrained(train, recipe), cosines(Retriever.zero_shot(tiny))
    start = start.remembering(train, start.prepare(train.captions))
    np.testing.assert_allclose(cosines(start), zero_shot, atol=1e-6)
    own = embed_images(dev.files, tiny) @ embed_texts(dev.captions, tiny).T
    np.testing.assert_allclose(zero_shot, own, atol=0.01)  # ours may be computed in bfloat16


def test_every_result_stands_beside_zero_shot(cli, shapes, tiny):
    arguments = "--backbone", tiny, *QUICK
    variants = "--variant", "instance-only,adapters-only"
    rows = json.loads(
        cli("symbol", "ablate", shapes, "-o", "runs", *arguments, *variants, "--json").out
    )
    assert list(rows) == ["full", "zero-shot", "instance-only", "adapters-only"]
    assert rows["full"]["mean_recall"] > rows["instance-only"]["mean_recall"]
    assert "Zero-shot" in cli("symbol", "train", shapes, "-o", "runs/full", *arguments).out

    alone = json.loads(cli("symbol", "evaluate", shapes, "--backbone", tiny, "--json").out)
    trained = json.loads(cli("symbol", "evaluate", "runs/full", shapes, "--json").out)
    assert trained["zero_shot"]["mean_recall"] == alone["mean_recall"]
    assert rows["zero-shot"]["mean_recall"] == alone["mean_recall"]
    assert trained["change"] == pytest.approx(trained["mean_recall"] - alone["mean_recall"])
    assert trained["change"] > 5
    assert "zero-shot" in cli("symbol", "evaluate", "runs/full", shapes).out

    found = json.loads(cli("symbol", "search", "runs/full", shapes, "a blue square", "--json").out)
    assert found[0]["image"].startswith("blue") and found[0]["concepts"]


def test_zero_shot_is_kept_when_training_does_not_beat_it(cli, shapes, tiny, photos):
    data = shutil.copytree(shapes, Path("data"))
    rows = (data / "captions.csv").read_text().splitlines()
    kept = [row for row in rows if not row.endswith("dev") or row.startswith("red-circle")]
    (data / "captions.csv").write_text("\n".join(kept))  # one dev image, which nothing can miss
    assert "is kept" in cli("symbol", "train", data, "-o", "model", "--backbone", tiny, *QUICK).err
    trained = cli("symbol", "search", "model", photos, "red", "--json").out
    assert trained == cli("symbol", "search", photos, "red", "--json", "--backbone", tiny).out


def test_a_bare_folder_is_searched_as_it_changes(cli, photos, tiny, shapes):
    def search(*query):
        result = cli("symbol", "search", photos, *query, "--backbone", tiny, "--json")
        return json.loads(result.out), result.err

    found, messages = search("red", "circle", "--sheet", "sheet.png")
    assert "unreadable images: 2, such as broken.jpg. Convert HEIC" in messages
    assert len(found) == 6 and Image.open("sheet.png").height > 600
    own = embed_images([Path(match["file"]) for match in found], tiny)
    own = own @ embed_texts(["red circle"], tiny)[0]
    assert [match["score"] for match in found] == pytest.approx(own, abs=0.01)
    assert len(search("red " * 100, "circle")[0]) == 6

    shutil.copy(shapes / "blue-circle-dev.png", photos / "BLUE circle test.PNG")
    (photos / "green-square-test.png").unlink()
    found, _ = search("--image", shapes / "blue-circle-dev.png")
    assert (found[0]["image"], len(found)) == ("BLUE circle test.PNG", 6)
    assert found[0]["score"] == pytest.approx(1, abs=1e-4)

    for name in ("Blue circle test.png", "caf\udce9.png"):
        shutil.copy(shapes / "red-circle-dev.png", photos / name)
    assert len(search("red")[0]) == 8

    assert "one picture" in cli("symbol", "search", photos / "broken.jpg", "dog", status=1).err
    Path("empty").mkdir()
    assert "no pictures" in cli("symbol", "search", "empty", "dog", status=1).err


def test_only_a_folders_own_pictures_are_searched(cli, tiny):
    Path("boxes").mkdir()
    Image.new("RGB", (30, 20), "red").save("boxes/a\x1b[2J.jfif", "JPEG")
    Image.new("RGB", (3000, 1), "blue").save("boxes/rule.png")
    Path("boxes/rule.txt").write_text("0 0.5 0.5 0.2 0.3\n")
    search = "symbol", "search", "boxes", "--image", "boxes/rule.png", "--backbone", tiny
    first = cli(*search, "--sheet", "boxes/sheet.png").out
    assert len(first.splitlines()) == 2 and "jfif" in first and "\x1b" not in first
    assert cli(*search, "--sheet", "boxes/sheet.jpg").out == cli(*search).out == first


@pytest.mark.hub("google/siglip2-base-patch16-224")
def test_the_default_model_finds_a_picture_with_no_training(cli, photos):
    first = cli("symbol", "search", photos, "A red square.").out.splitlines()[0]
    assert first.endswith("été/red-square-test.png")


def test_pictures_are_read_as_they_look(photos):
    Image.new("RGBA", (4, 4)).save(photos / "clear.png")
    Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)).save(photos / "deep.png")
    assert picture_at(photos / "clear.png").getpixel((0, 0)) == (255, 255, 255)
    assert picture_at(photos / "deep.png").getpixel((0, 0)) == (100, 100, 100)
    before = files_under(photos)
    (photos / "été/up").symlink_to("..")
    assert files_under(photos) == before
