"""Making a vocabulary with a model that embeds texts and pictures in one space."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from synapse.errors import InputError, needs_extra
from synapse.keywords.candidates import words_for
from synapse.keywords.vocabulary import Vocabulary
from synapse.trials import MAX_KEYWORD_CHARACTERS
from synapse_graph.names import concept_name
from synapse_ingest.captions.corpus import files_under
from synapse_ingest.captions.formats import IMAGE_SUFFIXES

TEMPLATES = ("a photo of a {}.",)


def vocabulary_of_words(
    words: Sequence[str], model: str, templates: Sequence[str] = TEMPLATES
) -> Vocabulary:
    """Each word's vector is the mean of its unit vectors in the templates, where ``{}`` is it."""
    for template in templates:
        if "{}" not in template:
            raise InputError(f"The template {template!r:.60} has no {{}} to stand for the word.")
    spellings: dict[str, str] = {}
    for word in words:
        if len(word) > MAX_KEYWORD_CHARACTERS:
            raise InputError(f"{word!r:.40}... is too long for a word. Is it a caption?")
        spellings.setdefault(concept_name(word), " ".join(word.replace("_", " ").split()))
    if len(words := list(spellings.values())) < 2:
        raise InputError(f"A vocabulary needs two words or more, and this has {len(words)}.")
    with needs_extra("vocabulary"):
        from synapse.learning.embeddings import embed_texts, revision_of

    texts = [template.replace("{}", word) for word in words for template in templates]
    vectors = embed_texts(texts, model).reshape(len(words), len(templates), -1).mean(axis=1)
    origin = {"model": model, "revision": revision_of(model), "templates": list(templates)}
    return Vocabulary(words, vectors, origin=origin)


def gallery_of_pictures(folder: Path, model: str) -> Vocabulary:
    """The pictures in and below `folder`, each named by its path from there."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the pictures.")
    files = [file for file in files_under(folder) if file.suffix.lower() in IMAGE_SUFFIXES]
    if len(files) < 2:
        kinds = ", ".join(sorted(IMAGE_SUFFIXES))
        raise InputError(f"A gallery needs two pictures ({kinds}), and {folder} has {len(files)}.")
    with needs_extra("vocabulary"):
        from synapse.learning.embeddings import embed_images, revision_of

        vectors: np.ndarray = embed_images(files, model)
    stimuli = [file.relative_to(folder).as_posix() for file in files]
    origin = {"model": model, "revision": revision_of(model)}
    return Vocabulary(words_for(stimuli), vectors, stimuli=stimuli, origin=origin)
