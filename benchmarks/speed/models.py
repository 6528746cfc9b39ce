"""What trains or runs a model: the front end, vocabularies and SYMBOL."""

import random
import shutil
import sys
import tarfile
from functools import partial
from pathlib import Path

from benchmarks.harness import DATA, ROOT, process_seconds
from benchmarks.speed.bench import RELEASE, Bench, Row, Rows, command, race, script, seconds
from benchmarks.speed.decoding import decode_anew
from synapse import sample

SIGLIP = "google/siglip-base-patch16-224"
PLAIN_TRANSFORMERS = """
import sys, torch, transformers
model = transformers.AutoModel.from_pretrained(sys.argv[1])
tokenize = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
texts = [f"a photo of a {word}." for word in open("words.txt", encoding="utf-8").read().split()]
with torch.inference_mode():
    for at in range(0, len(texts), 64):
        batch = tokenize(texts[at : at + 64], padding="max_length", return_tensors="pt")
        model.get_text_features(**batch)
"""
PLAIN_SEARCH = """
import pathlib, sys, torch, transformers
from PIL import Image
name, files = "google/siglip2-base-patch16-224", sorted(pathlib.Path("photos").iterdir())
model = transformers.AutoModel.from_pretrained(name)
inputs = transformers.AutoProcessor.from_pretrained(name)(
    text=sys.argv[1:], images=[Image.open(file).convert("RGB") for file in files],
    padding="max_length", max_length=64, return_tensors="pt",
)
with torch.inference_mode():
    print(files[model(**inputs).logits_per_text.argmax()])
"""


def recordings(bench: Bench) -> Rows:
    """Muse subject 1: five recordings to train on, and the sixth to decode."""
    *known, new = sorted((DATA / "muse_n170").glob("subject1*"))
    Path("known").mkdir()
    for file in known:
        shutil.copy(file, "known")
    train = "train", "known", "--events", ROOT / "examples/face_house_events.csv", "-o"
    muse = [sys.executable, "-m", "benchmarks.muse", "--methods", "pyriemann"]
    ours, theirs = command(*train, "ours", "--overwrite"), partial(process_seconds, muse)
    yield race("`train`, five recordings", ours, "pyRiemann, six folds", theirs, 2)

    sides = {"ours": {}, "theirs": bench.released}
    command(*train, "theirs", **bench.released)()
    for name, side in sides.items():
        command("ingest", sample.EDGES, **side)()
        command("index", "known", "--frontend", name, **side)()
    ours, theirs = (partial(decode_anew, new, "--frontend", n, **side) for n, side in sides.items())
    yield race("`decode`, one recording", ours, RELEASE, theirs)


def vocabulary(bench: Bench) -> Rows:
    words = sorted({word for words in bench.lists(200) for word in words})[:300]
    Path("words.txt").write_text("\n".join(words), encoding="utf-8")
    flags = "--words", "words.txt", "--model", SIGLIP, "-o", "words.npz", "--overwrite"
    theirs = script(PLAIN_TRANSFORMERS, SIGLIP)
    yield race("`vocabulary`, 300 words", command("vocabulary", *flags), "transformers", theirs, 1)


def picture_search(bench: Bench) -> Rows:
    Path("photos").mkdir()
    with tarfile.open(DATA / "flickr8k/flickr8k_224.tar") as archive:
        pictures = [member for member in archive if member.name.endswith(".jpg")]
        for member in random.Random(bench.seed).sample(pictures, 100):
            Path("photos", Path(member.name).name).write_bytes(archive.extractfile(member).read())
    theirs = "transformers", seconds(script(PLAIN_SEARCH, "a dog"))
    for work, text in ("`symbol search`, 100 new pictures", "a dog"), ("A second search", "snow"):
        yield Row(work, seconds(command("symbol", "search", "photos", text)), *theirs)
