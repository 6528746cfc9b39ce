import tarfile
from itertools import product

import pytest
import torch
from PIL import Image, ImageDraw

from synapse.symbol.data.datasets import Dataset
from synapse.symbol.data.planted import SETTINGS, write_planted
from synapse.symbol.recipes import load_recipe
from synapse.symbol.train import train_symbol


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    """These models are so small that threads only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="package")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    write_planted(folder)
    return folder


@pytest.fixture(scope="package")
def model_folder(planted, tmp_path_factory):
    """The paper's recipe on the planted data, with the hubness correction on top."""
    folder = tmp_path_factory.mktemp("model")
    recipe = load_recipe("paper", **SETTINGS | {"epochs": 4, "hubness": 0.5})
    train_symbol(*Dataset(planted).for_training(recipe), folder, recipe)
    return folder


@pytest.fixture(scope="package")
def shapes(tmp_path_factory):
    """18 captioned drawings, a broken picture and a missing one."""
    folder = tmp_path_factory.mktemp("shapes")
    rows = ["image,caption,split", "broken.png,A red circle,train", "gone.png,A red square,train"]
    (folder / "broken.png").write_bytes(b"not a picture")
    places = {"train": 30, "dev": 50, "test": 70}
    for colour, shape, split in product(("red", "blue", "green"), ("circle", "square"), places):
        image, left = Image.new("RGB", (200, 160), "white"), places[split]
        pen = ImageDraw.Draw(image)
        (pen.ellipse if shape == "circle" else pen.rectangle)((left, 30, left + 100, 130), colour)
        image.save(folder / f"{colour}-{shape}-{split}.png")
        rows.append(f"{colour}-{shape}-{split}.png,A {colour} {shape},{split}")
    (folder / "captions.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture
def flickr8k_text(data, tmp_path):
    """Flickr8k's caption and split files."""
    with tarfile.open(data / "flickr8k/flickr8k_224.tar") as archive:
        texts = [member for member in archive if member.name.endswith(".txt")]
        archive.extractall(tmp_path, texts, filter="data")
    return tmp_path / "flickr8k"
