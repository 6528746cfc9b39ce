"""Flickr8k pictures as latents: how many of their top keywords are in their own captions.

python -m benchmarks.vocabulary FLICKR8K_FOLDER [--split dev] [--template "{}"]
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from synapse.keywords.making import TEMPLATES, vocabulary_of_words
from synapse.keywords.text import content_words
from synapse.keywords.word_lists import frequent_words
from synapse.learning.embeddings import embed_images
from synapse_ingest.captions.corpus import files_under, read_corpus

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--model", default="google/siglip-base-patch16-224")
parser.add_argument("--split", default="test")
parser.add_argument("--template", action="append", help="Each is measured by itself.")
parser.add_argument("--pictures", type=int, default=100)
parser.add_argument("--words", type=int, default=300)
arguments = parser.parse_args()

captions = read_corpus(arguments.folder).captions
training = [caption.text for caption in captions if caption.split == "train"]
said = defaultdict(set)
for image, text, split in captions:
    if split == arguments.split:
        said[image].update(content_words(text))
shown = sorted(said)[:: len(said) // arguments.pictures]
files = {file.name: file for file in files_under(arguments.folder)}
latents = embed_images([files[name] for name in shown], arguments.model)
words = frequent_words(training, 2, arguments.words)

for template in arguments.template or TEMPLATES:
    lists, _ = vocabulary_of_words(words, arguments.model, [template]).top(latents, 15)
    for k in (1, 5, 15):
        hits = np.array([[len(said[n].intersection(top[:k])) / k for n in shown] for top in lists])
        own, shuffled = hits.diagonal(), hits[~np.eye(len(shown), dtype=bool)]
        margin = 1.96 * own.std(ddof=1) / len(own) ** 0.5
        print(
            f"{template!r}, top {k}: {own.mean():.1%} ± {margin:.1%}",
            f"(shuffled: {shuffled.mean():.1%})",
            flush=True,
        )
