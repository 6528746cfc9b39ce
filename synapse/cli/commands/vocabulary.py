"""`synapse vocabulary`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from synapse.errors import InputError


def vocabulary(
    model: Annotated[
        str,
        Option(
            metavar="NAME",
            help="The model that your encoder is aligned to: a Hugging Face name or folder, or "
            "open_clip:ARCHITECTURE/WEIGHTS.",
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The .npz file to write.")],
    words: Annotated[
        Path | None, Option(help="A word a line, or a table with a column `word`.")
    ] = None,
    captions: Annotated[
        Path | None, Option(help="Training captions, for their nouns, verbs and adjectives.")
    ] = None,
    images: Annotated[Path | None, Option(help="A folder of pictures, for a gallery.")] = None,
    template: Annotated[
        list[str] | None,
        Option(help="A prompt with {}, or a file of them. Repeatable. [default: a photo of a {}.]"),
    ] = None,
    min_count: Annotated[
        int | None, Option(min=1, help="Fewest captions that a word is in. [default: 2]")
    ] = None,
    max_words: Annotated[
        int | None, Option(min=2, help="Keep only the captions' commonest. [default: all]")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output file.")] = False,
) -> None:
    """Embed words or pictures, so that your latents can be turned into keywords."""
    from synapse.keywords import making
    from synapse.keywords.word_lists import read_names
    from synapse_common.outputs import protect_inputs, require_free

    if sum(source is not None for source in (words, captions, images)) != 1:
        raise InputError("Give one of --words FILE, --captions FILE and --images DIR.")
    if (min_count or max_words) and not captions:
        raise InputError("--min-count and --max-words apply only to --captions.")
    if template and images:
        raise InputError("--template applies to words, and not to --images.")
    if output.suffix.lower() != ".npz":
        raise InputError(f"A vocabulary is an NPZ file, so name it {output.stem}.npz.")
    protect_inputs([words, captions], [output])
    require_free(output, overwrite)
    output.parent.mkdir(parents=True, exist_ok=True)
    templates = [each for given in template or () for each in _templates(given)]
    if images:
        made = making.gallery_of_pictures(images, model)
    else:
        chosen = read_names(words) if words else _words_of(captions, min_count or 2, max_words)
        made = making.vocabulary_of_words(chosen, model, templates or making.TEMPLATES)
    made.save(output)
    count, size = made.vectors.shape
    print(
        f"Wrote {count:,} {'pictures' if images else 'words'} ({', '.join(made.words[:3])}, ...) "
        f"to {output}, for latents of size {size:,} in the space of {model}."
    )


def _templates(given: str) -> list[str]:
    from synapse_ingest.captions.formats import read_lines

    is_file = "{" not in given and len(given) < 256 and Path(given).is_file()
    return (
        [line.strip() for line in read_lines(Path(given)) if line.strip()] if is_file else [given]
    )


def _words_of(path: Path | None, min_count: int, most: int | None) -> list[str]:
    """Of a corpus with splits only the training captions count, since the others are answers."""
    from synapse.keywords.word_lists import frequent_words
    from synapse.trial_files import read_trials
    from synapse_common.formats import ARRAY_FORMATS, format_of
    from synapse_common.messages import say
    from synapse_common.tables import open_bytes
    from synapse_ingest.captions.corpus import read_corpus

    assert path
    holds_arrays = False
    if path.is_file():
        with open_bytes(path) as stream:
            holds_arrays = format_of(stream, path) in ARRAY_FORMATS
    if holds_arrays:
        trials = read_trials(path)
        shown = {(t.stimulus, text) for t in trials for text in t.references or [t.reference or ""]}
        texts = [text for _, text in shown if text]
    else:
        every = read_corpus(path).captions
        texts = [caption.text for caption in every if caption.split in (None, "train")]
        if len(texts) < len(every):
            say(f"Using the {len(texts):,} captions of the training split, of {len(every):,}.")
    if len(found := frequent_words(texts, min_count, most)) < 2:
        raise InputError(
            f"The {len(texts):,} training captions of {path} have {len(found)} nouns, verbs or "
            f"adjectives that are in {min_count} of them. Lower --min-count, or give more captions."
        )
    return found
