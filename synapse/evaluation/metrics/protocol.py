"""The protocols, and how Thought2Text, SENSE and SYNAPSE prepare text for scoring."""

import re
from typing import Literal

Protocol = Literal["standard", "published", "coco"]

NO_RESPONSE = "No response"
_SHARED = (
    "Thought2Text protocol: first sentence, case kept, means of per-sentence scores; "
    "ROUGE F1 as in PyPI's rouge, BLEU as in NLTK with smoothing 4."
)
DESCRIPTIONS: dict[Protocol, str] = {
    "standard": f"{_SHARED} References are trimmed, so ROUGE is not comparable with the papers'.",
    "published": f"{_SHARED} Each reference ends in a space, as in the papers.",
    "coco": "COCO protocol: whole captions, PTB tokens in lower case, no punctuation; BLEU over "
    "the corpus, and COCO's ROUGE-L.",
}

_UNSCORED = re.compile(r"""[^A-Za-z0-9\s.,!?;:'"(){}\[\]-]""")
_SENTENCE_END = re.compile(r"(?<=[.!?]) ")


def squeeze(text: str) -> str:
    """`text` with single spaces between its words and none around them."""
    return " ".join(text.split())


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(squeeze(text))


def first_sentence(text: str) -> str:
    return sentences(text)[0]


def prepare_caption(caption: str) -> str:
    """The first sentence, in ASCII letters, digits and common punctuation."""
    sentence = first_sentence(_UNSCORED.sub("", caption))
    return sentence if any(map(str.isalnum, sentence)) else NO_RESPONSE


def prepare_reference(reference: str, protocol: Protocol) -> str:
    """ROUGE counts a space after the last full stop as one more word, which lowers the score."""
    return squeeze(reference) + (" " if protocol == "published" else "")
