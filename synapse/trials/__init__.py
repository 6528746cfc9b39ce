"""A trial: one presentation of one stimulus."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

from synapse.errors import InputError
from synapse.settings import MAX_KEYWORDS, Settings
from synapse.trials.fields import Fields, Reader, flag, is_missing, number, numbers, trimmed, words
from synapse.trials.references import captions, settle_references
from synapse.trials.typed_lists import split_numbers

if TYPE_CHECKING:
    import numpy as np

MAX_KEYWORD_CHARACTERS = 200
MAX_TEXT_CHARACTERS = 10_000
MAX_LATENT_SIZE = 1 << 18


@dataclass(frozen=True, slots=True)
class Trial:
    """One showing of a stimulus. Every field is optional, if there is something to decode.

    The fields are explained in docs/files.md. `as_trial` makes a checked one.
    """

    id: str | None = None
    stimulus: str | None = None
    subject: str | None = None
    eeg: "np.ndarray | None" = None  # (channels, samples), float32
    latent: "np.ndarray | None" = None  # (d,), float32
    keywords: list[str] | None = None  # best first
    scores: list[float] | None = None
    label: str | None = None
    label_confidence: float | None = None
    reference: str | None = None
    true_label: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)  # such as recording or image_vector

    # A front end sets these, and they travel with what it made, through files too.
    encoder_id: str | None = None  # names the weights that made `latent`
    seen_in_training: bool | None = None
    stimulus_in_training: bool | None = None

    references: list[str] | None = None  # all of them, if there are several; `reference` is one

    # A row of a matrix of scores, from which the keywords are then taken.
    candidate_scores: "np.ndarray | None" = None  # (c,), float32; higher is better
    candidate_names: tuple[str, ...] | None = None  # (c,), words or stimuli

    members: "tuple[Trial, ...]" = ()  # the trials of which `Pipeline.pool` made this one

    @property
    def pooled(self) -> int | None:
        return len(self.members) or None

    @property
    def recording(self) -> str | None:
        """The extra field of that name, in any letter case."""
        given = (value for key, value in self.extra.items() if key.lower() == "recording")
        return next((str(value).strip() for value in given if not is_missing(value)), None)


TrialLike: TypeAlias = Trial | Mapping[str, Any] | Sequence[str] | str


def as_trial(value: TrialLike) -> Trial:
    """A checked trial from a mapping of fields, a list of keywords, or keywords as typed.

    Field names may be in any letter case, and those that are not a `Trial`'s go into `extra`.
    None, NaN and blank text stand for a missing field. Anything unusable is an `InputError`.
    """
    fields, others = TRIAL_FIELDS.read(_as_mapping(value))
    extra: dict[str, Any] = {}
    for key, given in others.items():
        extra |= given if key == "extra" and isinstance(given, Mapping) else {str(key): given}
    members = value.members if isinstance(value, Trial) else ()
    if not fields.get("references"):  # the trials of a pool show one stimulus
        fields["references"] = min(filter(None, (m.references for m in members)), default=None)
    settle_references(fields)
    _rank_candidates(fields)
    _pair_keywords_with_scores(fields)
    if fields["scores"] and "kept" not in extra:  # a run's record is explained as it was decoded
        _require_best_first(fields["keywords"], fields["scores"])
    if all(fields.get(name) is None for name in _CONTENT):
        found = f" It has: {', '.join(extra):.200}." if extra else ""
        raise InputError(f"a trial needs eeg, latent, keywords or label.{found}")
    return Trial(**fields, extra=extra, members=members)


def is_from_mne(value: object) -> bool:
    """Whether it is such as `mne.Epochs` or `mne.io.Raw`, which hold many trials."""
    return hasattr(value, "ch_names") and hasattr(value, "get_channel_types")


def _as_mapping(value: Any) -> Mapping[Any, Any]:
    if is_from_mne(value):
        raise InputError(f"one trial is needed, not {type(value).__name__}: see Pipeline.prepare.")
    if isinstance(value, Trial):
        return {name: getattr(value, name) for name in (*FIELDS, "extra")}
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "to_dict"):  # a row of a pandas table
        return dict(value.to_dict())
    if hasattr(value, "dtype") and "float" in str(value.dtype):
        return {"latent": value}
    return {"keywords": value}


def _text(value: Any, name: str, limit: int = MAX_TEXT_CHARACTERS) -> str | None:
    text = trimmed(value, name, limit)
    try:
        return text and text.encode().decode()
    except UnicodeEncodeError:
        raise InputError(f"{name} is not valid Unicode: {text!a:.40}.") from None


def _captions(value: Any, name: str) -> list[str]:
    return list(filter(None, (_text(caption, name) for caption in captions(value, name))))


def _confidence(value: Any, name: str) -> float | None:
    if (share := number(value, name)) is not None and not 0 <= share <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r:.40}.")
    return share


def _keywords(value: Any, name: str) -> list[str]:
    is_typed = isinstance(value, str)
    longest = MAX_KEYWORDS * MAX_KEYWORD_CHARACTERS
    found = words((_text(value, name, longest) or "") if is_typed else value, name)
    if is_typed and found == [value.strip()] and len(value.split()) > 4:
        raise InputError(f"put commas between the keywords in {value!r:.60}.")
    if len(found) > MAX_KEYWORDS:
        raise InputError(f"there are {len(found):,} keywords, and the limit is {MAX_KEYWORDS:,}.")
    return list(map(_keyword, found))


@lru_cache(maxsize=1 << 16)  # trials share a vocabulary, so this saves memory as well as time
def _keyword(word: str) -> str:
    return _text(word, "a keyword", MAX_KEYWORD_CHARACTERS) or ""


def _scores(value: Any, name: str) -> list[float] | str:
    """Text is read later, since what its commas mean depends on the number of keywords."""
    return value if isinstance(value, str) else numbers(value, name)


def _rank_candidates(fields: dict[str, Any]) -> None:
    """Keywords by default, so that whatever reads keywords can read these trials."""
    names, scores = fields.get("candidate_names"), fields.get("candidate_scores")
    if not names and scores is None:
        return
    if len(names or ()) != (count := 0 if scores is None else len(scores)):
        raise InputError(f"there are {len(names or ()):,} candidates but {count:,} scores.")
    if not fields.get("keywords"):
        from synapse.keywords.candidates import top_candidates

        top = top_candidates(names, scores, Settings.model_fields["top_k"].default)
        fields.update(keywords=list(top), scores=list(top.values()))


def _candidate_names(value: Any, name: str) -> tuple[str, ...] | None:
    is_flat = isinstance(value, tuple) and isinstance(next(iter(value), ""), str | int)
    return _checked_names(value if is_flat else tuple(words(value, name))) or None


@lru_cache(maxsize=16)  # trials share theirs
def _checked_names(names: tuple[Any, ...]) -> tuple[str, ...]:
    checked = tuple(_text(name, "a candidate", MAX_KEYWORD_CHARACTERS) or "" for name in names)
    if "" in checked:
        raise InputError(f"candidate {checked.index('') + 1} has no name.")
    return checked


def _pair_keywords_with_scores(fields: dict[str, Any]) -> None:
    """A blank keyword, such as the padding of an array, goes with the score in its place."""
    places = fields.get("keywords") or []
    scores: Any = fields.get("scores") or []
    words = places if all(places) else [word for word in places if word]
    if isinstance(scores, str):
        is_one = len(words) == 1 and re.fullmatch(r"\s*[-+]?\d+,\d+([eE][-+]?\d+)?\s*", scores)
        scores = numbers(scores.replace(",", ".") if is_one else scores, "scores")
    if _are_ranks(scores) and len(scores) in (len(places), len(words)):
        scores = []  # they repeat the order, and as scores would favour the last word
    if len(scores) != len(places):
        scores = [score for score in scores if not math.isnan(score)]
    elif len(words) < len(places):
        scores = [score for word, score in zip(places, scores, strict=True) if word]
    if scores and len(scores) != len(words):
        raise InputError(f"there are {len(words)} keywords but {len(scores)} scores.")
    if not all(map(math.isfinite, scores)):
        word = next(w for w, score in zip(words, scores, strict=True) if not math.isfinite(score))
        raise InputError(f"the score of {word!r} is blank, NaN or infinity.")
    fields.update(keywords=words or None, scores=scores or None)


def _are_ranks(scores: list[float]) -> bool:
    """1, 2, 3... or 0, 1, 2..., with or without blanks. A bare 0, 1 may be two probabilities."""
    if len(scores) < 2 or scores[1] <= scores[0]:
        return False
    ranks = [score for score in scores if not math.isnan(score)]
    first = 0 if len(ranks) > 2 and ranks[0] == 0 else 1
    by_place = [place for place, score in enumerate(scores, first) if not math.isnan(score)]
    return len(ranks) > 1 and ranks in (by_place, list(range(first, first + len(ranks))))


def _require_best_first(words: list[str], scores: list[float]) -> None:
    """Rising scores may be distances, or a list that is worst first, so neither is guessed."""
    if scores != sorted(scores, reverse=True):
        at = next(at for at in range(len(scores)) if scores[at] < scores[at + 1])
        raise InputError(
            f"keywords go best first, but the score rises from {words[at]!r} ({scores[at]:g}) to "
            f"{words[at + 1]!r} ({scores[at + 1]:g}). Sort both by falling score. If lower is "
            "better, as with distances, negate the scores or leave them out."
        )


def _array(value: Any, name: str, shape: str, dimensions: int) -> "np.ndarray":
    import numpy as np

    if isinstance(value, str):
        value = split_numbers(value, name)
    elif hasattr(value, "detach"):  # a torch tensor
        value = value.detach().cpu().float()
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths.") from None
    if array.dtype.kind not in "fiu":
        raise InputError(f"{name} must hold numbers only, not {value!r:.60}.")
    if array.ndim != dimensions or not array.size:
        raise InputError(f"{name} must have the shape {shape}, not {array.shape}.")
    if array.dtype != np.float32:
        with np.errstate(over="ignore"):
            array = array.astype(np.float32)
    if not np.isfinite(array).all():
        place = ", ".join(str(at + 1) for at in np.argwhere(~np.isfinite(array))[0])
        raise InputError(f"{name} holds NaN or infinity, or a blank, at place {place}.")
    return array


def _eeg(value: Any, name: str) -> "np.ndarray":
    return _array(value, name, "(channels, samples)", 2)


def _candidate_scores(value: Any, name: str) -> "np.ndarray":
    return _array(value, name, "(candidates,)", 1)


def _latent(value: Any, name: str) -> "np.ndarray":
    latent = _array(value, name, "(d,)", 1)
    if latent.size > MAX_LATENT_SIZE:
        raise InputError(
            f"latent has {latent.size:,} values, and the limit is {MAX_LATENT_SIZE:,}."
        )
    if not latent.any():
        raise InputError("latent is all zeros, so it has no direction to compare.")
    return latent


_READERS: dict[str, Reader] = {
    "id": _text,
    "stimulus": _text,
    "subject": _text,
    "eeg": _eeg,
    "latent": _latent,
    "keywords": _keywords,
    "scores": _scores,
    "candidate_scores": _candidate_scores,
    "candidate_names": _candidate_names,
    "label": _text,
    "label_confidence": _confidence,
    "reference": _captions,
    "references": _captions,
    "true_label": _text,
    "encoder_id": _text,
    "seen_in_training": flag,
    "stimulus_in_training": flag,
}
FIELDS = tuple(_READERS)
PROVENANCE = FIELDS[-3:]
TRIAL_FIELDS = Fields(_READERS, keyword="keywords", latents="latent")
_CONTENT = ("eeg", "latent", "keywords", "label", "reference", "true_label")  # the last two index
