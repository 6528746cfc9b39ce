import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from synapse.errors import InputError
from synapse.symbol.data.datasets import Dataset
from synapse_ingest.captions.corpus import read_corpus

EXPECTED = [("a.jpg", "A dog, running ."), ("a.jpg", "Un café"), ("b.jpg", "A cat")]
COCO = {
    "images": [{"id": 7, "file_name": "b.jpg"}, {"id": 3, "file_name": "a.jpg"}],
    "annotations": [{"image_id": 3 + 4 * (i == "b.jpg"), "caption": c} for i, c in EXPECTED],
}
KARPATHY = {
    "images": [
        {
            "filename": name,
            "split": split,
            "sentences": [{"raw": c} for i, c in EXPECTED if i == name],
        }
        for name, split in [("a.jpg", "restval"), ("b.jpg", "val")]
    ]
}
LAYOUTS = {
    "resaved.token.txt": "a.jpg#0;A dog, running .\na.jpg#1;Un café\nb.jpg#0;A cat\n",
    "Flickr8k.token.txt": "a.jpg#0\tA dog, running .\na.jpg#1\tUn café\n\nb.jpg#0\tA cat\n",
    "captions.txt": 'image,caption\na.jpg,"A dog, running ."\na.jpg,Un café\nb.jpg,A cat\n',
    "results.csv": "image_name| comment_number| comment\n"
    "a.jpg| 0| A dog, running .\na.jpg| 1| Un café\nb.jpg| 0| A cat\n",
    "mine.csv": "\ufeffMy photos\r\n\r\nCaption;File Name\r\n"
    "A dog, running .;a.jpg\r\n;\r\nUn café;a.jpg\r\nA cat;b.jpg\r\n",
    "metadata.jsonl": '{"file_name": "a.jpg", "text": ["A dog, running .", "Un café"]}\n'
    '{"file_name": "b.jpg", "text": "A cat"}\n',
    "captions_val2017.json": json.dumps(COCO),
    "dataset_coco.json": json.dumps(KARPATHY),
}


def write(files):
    for name, text in files.items():
        path = Path("corpus", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return Path("corpus")


def precomp(features, captions):
    folder = write({"test_caps.txt": "".join(f"{caption}\n" for caption in captions)})
    np.save(folder / "test_ims.npy", features)
    return folder


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_captions(name):
    folder = write({name: LAYOUTS[name]})
    for path in (folder, folder / name):
        assert [caption[:2] for caption in read_corpus(path).captions] == EXPECTED


@pytest.mark.parametrize(
    "files",
    [
        {"dataset_coco.json": LAYOUTS["dataset_coco.json"]},
        {"captions.txt": LAYOUTS["captions.txt"], "train.txt": "a\n", "val.txt": "B.JPG\n"},
        {"train.csv": "image,text\na,x\na,y\n", "validation.csv": "image,text\nb,z\n"},
        {"train/a.png": "", "train/a.txt": "x\n\ny\n", "dev/b.png": "", "dev/b.txt": "z"},
    ],
)
def test_stated_splits_are_found(files):
    splits = [caption.split for caption in read_corpus(write(files)).captions]
    assert Counter(splits) == {"train": 2, "dev": 1}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.md": ""}, "Found no captions"),
        ({"a.csv": "caption\nx\n", "b.csv": "caption\ny\n"}, "several caption files"),
        ({"captions.csv": "image,colour\na,red\n"}, "no caption column"),
        ({"captions.csv": "image,caption\na,\n"}, "holds no captions"),
        ({"captions.csv": "image,caption,split\na,x,tset\n"}, "names a split 'tset'"),
        ({"captions.csv": "image,caption,split\na,x,train\na,y,test\n"}, "both train and test"),
        ({"captions.json": '{"images": [{"id": 1'}, "neither COCO"),
        ({"captions.json": '{"images": [], "annotations": [{"image_id": 1}]}'}, "neither COCO"),
        ({"captions.csv": "image,caption\na.jpg,x\n"}, "--images"),
        ({"captions.csv": "caption\nx\n"}, "names no images"),
        ({"train_caps.txt": "x\n"}, "train_ims.npy is missing"),
        ({"train_caps.txt": "x\n", "train_ims.npy": "junk"}, "damaged"),
        ({"photos.zip": "junk"}, "Cannot unpack"),
    ],
)
def test_unusable_data_is_explained(files, message):
    with pytest.raises(InputError, match=message):
        Dataset(write(files))


def test_real_flickr8k_has_its_standard_split(flickr8k_text):
    corpus = read_corpus(flickr8k_text)
    assert Counter(c.split for c in corpus.captions) == {"train": 30000, "dev": 5000, "test": 5000}
    assert corpus.skipped == {"captions in no split": 460}


def test_real_coco_has_uneven_caption_counts(data):
    captions = read_corpus(data / "caption_formats/captions_val2017.json").captions
    assert Counter(Counter(c.image for c in captions).values()) == {5: 4987, 6: 12, 7: 1}


def test_missing_images_and_empty_captions_are_counted(capsys):
    rows = "image,caption,split\nA.JPG,x,test\nb,y,test\nb,...,test\ngone.jpg,z,test\n"
    folder = write({"captions.csv": rows, "pictures/a.jpg": "", "pictures/b.png": ""})
    shutil.make_archive("packed", "zip", folder)
    for path in (folder, Path("packed.zip")):
        pairs = Dataset(path).pairs("test")
        assert [file.name for file in pairs.files] == ["a.jpg", "b.png"]
        assert pairs.captions == ["x", "y"]
        report = capsys.readouterr().err
        assert "empty captions: 1" in report and "such as gone.jpg: 1" in report


def test_adding_images_moves_none_to_another_split():
    def splits(count):
        files = {f"{n}.{suffix}": "a cat" for n in range(count) for suffix in ("png", "txt")}
        dataset = Dataset(write(files))
        return [set(dataset.pairs(split).names) for split in ("train", "dev", "test")]

    before, after = splits(60), splits(100)
    assert all(old <= new for old, new in zip(before, after, strict=True))
    assert sum(map(len, after)) == len(set.union(*after)) == 100


@pytest.mark.parametrize("repeats", [1, 5])
def test_precomp_rows_are_mapped_whether_repeated_or_not(data, repeats):
    captions = (data / "caption_formats/f30k_precomp/test_caps.txt").read_text().splitlines()
    features = np.random.default_rng(0).random((1000, 3, 4), np.float32)
    pairs = Dataset(precomp(features.repeat(repeats, axis=0), captions)).pairs("test")
    assert isinstance(pairs.features, np.memmap)
    assert np.array_equal(pairs.regions(np.arange(1000)), features)
    assert np.array_equal(pairs.groups[1], np.arange(5000) // 5)


def test_an_empty_precomp_caption_shifts_no_other():
    pairs = Dataset(precomp(np.eye(2), ["a", "", "c", "d", ""])).pairs("test")
    assert (pairs.captions, pairs.groups[1].tolist()) == (["a", "c", "d"], [0, 1, 1])


def test_precomp_counts_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="3 test captions for 2 rows"):
        Dataset(precomp(np.eye(2), "abc"))


def test_features_with_nan_are_refused():
    pairs = Dataset(precomp(np.array([[0, 1], [np.nan, 0]]), "ab")).pairs("test")
    with pytest.raises(InputError, match="/1 hold NaN"):
        pairs.tensor([0, 1])
