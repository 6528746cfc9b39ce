"""A small simulated data set in the precomp layout, for a first run that needs no download."""

import io
from pathlib import Path

import numpy as np

from synapse_common.atomic import replacing
from synapse_common.outputs import in_the_way, is_taken

# The paper's recipe, shrunk to suit this data.
SETTINGS = {"width": 64, "graph_hidden": 32, "epochs": 6, "learning_rate": 0.004, "dropout": 0.1}

_PLACES = {
    "beach": ("dog", "boat", "girl", "bird"),
    "street": ("car", "bus", "man", "bike"),
    "field": ("horse", "cow", "boy", "dog"),
    "kitchen": ("cat", "woman", "chair", "cake"),
}
_COLOURS = ("red", "blue", "green", "black", "white", "yellow")
_TEMPLATES = (
    "A {0} {1} and a {2} {3} in the {4} .",
    "The {4} has a {2} {3} near a {0} {1} .",
    "A {0} {1} waiting beside a {3} in a {4} .",
    "A {2} {3} standing by the {0} {1} .",
    "In the {4} , a {1} sitting with a {2} {3} .",
)
_IMAGES = {"train": 400, "dev": 50, "test": 50}
_FEATURES = 48
_NOISE = 0.3


def write_planted(folder: Path, seed: int = 0) -> None:
    """Scenes of two coloured things in a place. A region is the sum of its words' vectors."""
    random = np.random.default_rng(seed)
    names = sorted({*_PLACES, *_COLOURS, *(thing for some in _PLACES.values() for thing in some)})
    vector = dict(zip(names, random.standard_normal((len(names), _FEATURES)), strict=True))
    files = {}
    for split, count in _IMAGES.items():
        regions, captions = [], []
        for place in random.choice(list(_PLACES), count):
            things = random.choice(_PLACES[place], 2, replace=False)
            colours = random.choice(_COLOURS, 2)
            parts = [vector[c] + vector[thing] for c, thing in zip(colours, things, strict=True)]
            regions.append([vector[place], *parts])
            scene = colours[0], things[0], colours[1], things[1], place
            captions += [template.format(*scene) + "\n" for template in _TEMPLATES]
        noisy = random.normal(regions, _NOISE).astype(np.float32)
        np.save(array := io.BytesIO(), noisy)
        files[folder / f"{split}_ims.npy"] = array.getvalue()
        files[folder / f"{split}_caps.txt"] = "".join(captions).encode()
    for path, content in files.items():
        if is_taken(path) and path.read_bytes() != content:
            raise in_the_way(path)
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        with replacing(path) as draft:
            draft.write_bytes(content)
