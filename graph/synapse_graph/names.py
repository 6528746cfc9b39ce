"""How a word is spelled in the graph."""

from unicodedata import normalize


def concept_name(word: str) -> str:
    """Lower-case, with underscores for white space: ``Ice  Cream`` is ``ice_cream``."""
    return "_".join(normalize("NFC", word).lower().split())
