"""Write the files of docs/tutorial-latents.md into this folder, with SIMULATED latents.

A latent is a text model's embedding of the stimulus's caption, plus noise. No brain is involved.
"""

import csv
import sys
from itertools import product
from pathlib import Path

import numpy as np

from synapse.learning.embeddings import embed_texts

THINGS = ["dog", "cat", "horse", "boat", "bicycle", "piano", "guitar", "pizza", "cake", "chair"]
TEST_PLACES = ["in a park", "on a beach", "in a kitchen", "on a street"]
TRAINING_PLACES = ["in a garden", "on a farm", "in a room"]
NOISE = {"ours": 0.25, "baseline": 0.45}  # in each dimension of a unit vector


def write_table(name: str, places: list[str]) -> list[str]:
    rows = [
        (f"{thing}_{place.split()[-1]}.jpg", thing, f"A {thing} {place}.")
        for thing, place in product(THINGS, places)
    ]
    with Path(name).open("x", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("stimulus", "true_label", "reference"), *rows])
    return [caption for *_, caption in rows]


write_table("training.csv", TRAINING_PLACES)
targets = embed_texts(write_table("stimuli.csv", TEST_PLACES), model_name=sys.argv[1])
with Path("concepts.txt").open("x", encoding="utf-8") as file:
    print(*THINGS, "grass", "ball", "lake", "cheese", "road", "table", sep="\n", file=file)
random = np.random.default_rng(0)
for encoder, noise in NOISE.items():
    Path(encoder).mkdir()
    for subject in (1, 2, 3):
        np.save(f"{encoder}/sub-0{subject}.npy", targets + random.normal(0, noise, targets.shape))
