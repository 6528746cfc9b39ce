"""What a trial's keywords are chosen from: words, or a gallery of named stimuli."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, Self

from synapse.trials.stimuli import Shown, StimulusNames, without_suffix
from synapse_graph.names import concept_name

if TYPE_CHECKING:
    import numpy as np

# As THINGS names its pictures and folders: baton4_05s, 00001_aircraft_carrier.
_NUMBERED_WORD = re.compile(r"(?:\d+[ _-])?([^\W\d_]+(?:[ _'-][^\W\d_]+)*?)\d?(?:[ _-]\d+[a-z]?)?")


class Candidates:
    """`words` (n,) and, for a gallery, the `stimuli` (n,) that they stand for."""

    def __init__(self, words: Sequence[str], stimuli: Sequence[str] | None = None) -> None:
        self.words = list(words)
        self.stimuli = None if stimuli is None else list(stimuli)

    @classmethod
    @lru_cache(maxsize=16)  # trials share theirs
    def named(cls, names: tuple[str, ...]) -> Self:
        """From names that may be those of pictures, such as the columns of a matrix of scores."""
        if all(without_suffix(name) != name or re.search(r"\d", name) for name in names):
            return cls(words_for(names), names)
        return cls(names)

    def answers(self, trial: Shown) -> list[int]:
        """The rows that are right for a trial: its stimulus, or else the word for its class.

        This reads the truth, so it serves to describe and to score a run, and never to decode.
        """
        if self.stimuli and trial.stimulus:
            return self._by_stimulus.rows(trial.stimulus)
        return self._by_word.get(concept_name(trial.true_label or trial.stimulus or ""), [])

    def best(self, rows: Sequence[int], scores: "np.ndarray", k: int) -> dict[str, float]:
        """The `k` best words of these rows. A word has its best score, and ties go to the first."""
        best: dict[str, float] = {}
        for at in (-scores).argsort(kind="stable"):
            best.setdefault(self.words[rows[at]], float(scores[at]))
            if len(best) == k:
                break
        return best

    @cached_property
    def most_rows_a_word(self) -> int:
        return max(Counter(self.words).values())

    @cached_property
    def _by_stimulus(self) -> StimulusNames:
        return StimulusNames(self.stimuli or ())

    @cached_property
    def _by_word(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, word in enumerate(self.words):
            rows[concept_name(word)].append(row)
        return rows


def top_candidates(names: Any, scores: Any, k: int) -> dict[str, float]:
    """The `k` best words by a row of scores (c,) for `names` (c,)."""
    best = Candidates.named(names).best(range(len(names)), scores, k)
    return {word: float(f"{score:.6g}") for word, score in best.items()}  # as float32 prints


def words_for(stimuli: Sequence[str]) -> list[str]:
    """What pictures show, if all their names or all their folders say so. Else the names.

    ``ice_cream_01b.jpg`` and ``ice_cream/7.jpg`` both show ice cream.
    """
    paths = [PurePosixPath(without_suffix(name).replace("\\", "/")) for name in stimuli]
    readings = []
    for parts in ([path.name for path in paths], [path.parent.name for path in paths]):
        if all(matches := [_NUMBERED_WORD.fullmatch(part) for part in parts]):
            readings.append([match[1].replace("_", " ").lower() for match in matches if match])
    words = max(readings, key=lambda words: len(set(words)), default=[])
    return words if len(set(words)) > 1 else list(map(str, paths))
