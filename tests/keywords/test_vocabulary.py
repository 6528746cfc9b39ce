import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from synapse import InputError, read_run, sample
from synapse.keywords.candidates import words_for
from synapse.keywords.text import content_words
from synapse.keywords.vocabulary import Vocabulary
from synapse.keywords.word_lists import read_names
from synapse.runs import read_manifest

SIGLIP = "google/siglip-base-patch16-224"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
WORDS = ["ice cream", "café", "label", "null"]
LISTS = {
    "lines.txt": "\ufeffice cream\r\n café\r\n\r\nlabel\r\nnull\r\n",
    "line.txt": "ice cream, café, label, null",
    "printed.txt": str(WORDS),
    "column.csv": "\n".join(WORDS),
    "headed.csv": "\n".join(["Words", *WORDS]),
    "pandas.csv": pd.DataFrame({"word": WORDS}).to_csv(),
    "wide.tsv": "Our words\n\n" + pd.DataFrame({"n": 1, "Concept": WORDS}).to_csv(sep="\t"),
    "wide.txt": pd.DataFrame({"word": WORDS, "count": 1}).to_csv(sep="\t", index=False),
    "list.json": json.dumps(WORDS, indent=1),
    "rows.json": json.dumps([{"word": word} for word in WORDS]),
}


@pytest.fixture
def stores(cli):
    """The sample's graph, and an index that takes latents of any size, having none."""
    Path("past.csv").write_text("reference\nA dog on the grass.\nA boat on a lake.\n")
    cli("ingest", sample.EDGES), cli("index", "past.csv")


@pytest.mark.parametrize("name", [*LISTS, "array.npy", "book.xlsx"])
def test_a_word_list_as_people_keep_one(name):
    np.save("array.npy", WORDS)
    pd.DataFrame({"word": WORDS}).to_excel("book.xlsx")
    if name in LISTS:
        Path(name).write_text(LISTS[name], encoding="utf-8", newline="")
    assert read_names(Path(name)) == WORDS


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["ice_cream_01b.JPG", "baton4_05s", "Dog.png"], ["ice cream", "baton", "dog"]),
        (["00001_dog/img_1.jpg", "00002_cat/img_1.jpg"], ["dog", "cat"]),
        (["test/dog_1.jpg", "train/cat_1.jpg", "train/cow_1.jpg"], ["dog", "cat", "cow"]),
        (["img_1.jpg", "img_2.jpg"], ["img_1", "img_2"]),
        (["1000268201_693b08cb0e.jpg", "dog.jpg"], ["1000268201_693b08cb0e", "dog"]),
    ],
)
def test_what_the_names_of_pictures_show(names, words):
    assert words_for(names) == words


def test_a_gallery_gives_each_word_once():
    vectors = [[1, 0], [1, 0.1], [1, 1], [0, 1]]
    np.savez("gallery.npz", stimulus=["dog_1", "dog_2", "cat_1", "cow_1"], vector=vectors)
    assert Vocabulary.load("gallery.npz").top([np.array([2, 0])], 2) == (
        [["dog", "cat"]],
        [[1, 0.7071]],
    )


@pytest.mark.parametrize(
    ("name", "kind", "top1"), [("image_vectors", "stimuli", 69), ("vocabulary", "words", 24)]
)
def test_real_candidates_are_recorded_as_a_closed_set(data, stores, cli, name, kind, top1):
    things = data / "things_eeg2"
    cli("decode", things / "trials.npz", "--vocabulary", things / f"{name}.npz", "-o", "run.jsonl")
    assert sum(r["keywords"][0] == r["true_label"] for r in read_run("run.jsonl")) == top1
    about = read_manifest("run.jsonl")["candidates"]
    assert (about["kind"], about["trials_with_answer"], about["closed_set"]) == (kind, 200, True)


def test_candidates_that_lack_an_answer_are_no_closed_set(stores, cli):
    np.savez("words.npz", word=["Ice_Cream", "dog"], vector=np.eye(2))
    np.savez("t.npz", latent=np.eye(2)[[0, 1, 1]], true_label=["ice cream", "cat", ""])
    cli("decode", "t.npz", "--vocabulary", "words.npz", "-o", "run.jsonl")
    about = read_manifest("run.jsonl")["candidates"]
    assert (about["trials_with_truth"], about["trials_with_answer"]) == (2, 1)
    assert not about["closed_set"]


def test_another_file_is_no_vocabulary():
    np.save("bare.npy", np.eye(2))
    np.savez("uneven.npz", word=["a", "b"], stimulus=["a"], vector=np.eye(2))
    for name in ("bare.npy", "uneven.npz"):
        with pytest.raises(InputError, match="not a vocabulary"):
            Vocabulary.load(name)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Give one of"),
        (["--words", "absent.txt"], "No such file"),
        (["--words", "one.txt"], "two words or more"),
        (["--words", "two.txt", "--template", "a photo"], "has no {}"),
        (["--words", "two.txt", "--min-count", 3], "only to --captions"),
        (["--words", "two.txt", "-o", "two.txt"], "name it two.npz"),
        (["--captions", "two.txt"], "Lower --min-count"),
        (["--images", "."], "needs two pictures"),
        (["--images", "two.txt"], "not a folder"),
    ],
)
def test_a_mistake_is_named_before_any_model_is_loaded(cli, arguments, cause):
    Path("one.txt").write_text("dog\nDog"), Path("two.txt").write_text("dog\ncat")
    assert cause in cli("vocabulary", "--model", "none", "-o", "v.npz", *arguments, status=1).err
    assert not Path("v.npz").exists()


@pytest.mark.hub(MINILM)
def test_templates_are_averaged_and_only_training_captions_count(cli):
    from synapse.learning.embeddings import embed_texts

    rows = ["a,Two dogs on grass,train", "b,A dog on the grass,train", "c,A dog and a cat,train"]
    rows += ["d,A zebra,test", "e,A zebra,test"]
    Path("captions.csv").write_text("\n".join(["image,caption,split", *rows]))
    Path("templates.txt").write_text("a {}\n\nthe {}\n")
    command = "vocabulary", "--captions", "captions.csv", "--model", MINILM, "-o", "v.npz"
    cli(*command, "--template", "templates.txt", "--template", "{}")
    made = Vocabulary.load("v.npz")
    assert made.words == ["dog", "grass"]
    assert (made.origin["model"], len(made.origin["revision"])) == (MINILM, 40)
    mean = embed_texts(["a grass", "the grass", "grass"], MINILM).mean(axis=0)
    np.testing.assert_allclose(made.vectors[1], mean / np.linalg.norm(mean), atol=1e-5)
    assert "--overwrite" in cli(*command, status=1).err
    with pytest.raises(InputError, match=f"has 384, from {MINILM}"):
        made.top([np.ones(3)], 1)


@pytest.mark.slow
def test_a_model_of_open_clip_gives_its_own_vectors(cli):
    """The model is tiny and untrained, so this checks the vectors and not their quality."""
    import open_clip
    import torch
    from PIL import Image
    from safetensors.torch import save_file

    tower = {"width": 64, "layers": 1}
    config = {
        "embed_dim": 8,
        "vision_cfg": tower | {"image_size": 32, "patch_size": 16},
        "text_cfg": tower | {"heads": 1},
    }
    Path("tiny").mkdir(), Path("pictures").mkdir()
    Path("tiny/open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    model, _, prepare = open_clip.create_model_and_transforms("local-dir:tiny")
    save_file(model.eval().state_dict(), "tiny/open_clip_model.safetensors")
    pictures = {colour: Image.new("RGB", (50, 40), colour) for colour in ("blue", "red")}
    for colour, picture in pictures.items():
        picture.save(f"pictures/{colour}_01.png")
    Path("words.txt").write_text("blue\nred")
    with torch.no_grad():
        texts = open_clip.tokenize([f"a photo of a {colour}." for colour in pictures])
        expected = {
            ("--words", "words.txt"): model.encode_text(texts, normalize=True),
            ("--images", "pictures"): model.encode_image(
                torch.stack(list(map(prepare, pictures.values()))), normalize=True
            ),
        }
    command = "vocabulary", "-o", "v.npz", "--overwrite", "--model"
    for source, vectors in expected.items():
        cli(*command, "open_clip:local-dir:tiny", *source)
        made = Vocabulary.load("v.npz")
        assert made.words == ["blue", "red"]
        np.testing.assert_allclose(made.vectors, vectors, atol=1e-5)
    assert made.stimuli == ["blue_01.png", "red_01.png"]

    Path("pictures/broken.png").write_text("not a picture")
    assert "broken.png" in cli(*command, "open_clip:local-dir:tiny", *source, status=1).err
    assert "laion2b_s34b_b79k" in cli(*command, "open_clip:ViT-B-32", *source, status=1).err
    Path("tiny/open_clip_model.safetensors").unlink()  # never random weights
    assert "Cannot load" in cli(*command, "open_clip:local-dir:tiny", *source, status=1).err


@pytest.mark.hub(SIGLIP)
def test_pictures_embedded_by_siglip_give_the_words_of_their_captions(data, stores, cli):
    with tarfile.open(data / "flickr8k/flickr8k_224.tar") as archive:
        archive.extractall(".", [m for m in archive if m.name.endswith(".txt")], filter="data")
        texts = Path("flickr8k/Flickr8k_text")
        shown = sorted((texts / "Flickr_8k.testImages.txt").read_text().split())[::50]
        archive.extractall(".", [m for m in archive if Path(m.name).name in shown], filter="data")
    tokens = texts / "Flickr8k.token.txt"
    model = "--model", SIGLIP
    cli("vocabulary", "--captions", tokens, "--max-words", 80, *model, "-o", "words.npz")
    cli("vocabulary", "--images", "flickr8k/Flicker8k_Dataset", *model, "-o", "pictures.npz")
    cli("trials", "pictures.npz", "--array", "vector", "-o", "trials.npz")
    cli("decode", "trials.npz", "--vocabulary", "words.npz", "-k", 3, "-o", "run.jsonl")

    lines = tokens.read_text().splitlines()
    said = [{w for line in lines if line.startswith(n) for w in content_words(line)} for n in shown]
    lists = [record["keywords"] for record in read_run("run.jsonl")]
    hits = np.array([[len(words.intersection(top)) / 3 for words in said] for top in lists])
    own, shuffled = hits.diagonal().mean(), hits[~np.eye(len(shown), dtype=bool)].mean()
    assert own > 2.5 * shuffled > 0
    assert read_manifest("run.jsonl")["candidates"]["model"] == SIGLIP
