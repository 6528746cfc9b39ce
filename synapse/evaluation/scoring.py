"""Per-trial scores of a run and of its controls."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain

import numpy as np

from synapse.evaluation.controls import shuffled_donors
from synapse.evaluation.meaning import lemmas, names_of
from synapse.evaluation.metrics import FAMILIES, Scorer
from synapse.evaluation.protocol import Protocol, prepare_reference
from synapse.evaluation.rows import Row
from synapse.text import content_words

RUN = "run"

# (metric, RUN or a control) -> (trials,), from 0 to 100, and NaN where a trial is not scored
Scores = dict[tuple[str, str], np.ndarray]


def score_captions(
    rows: Sequence[Row],
    no_signal: Mapping[str, str],
    scorers: Sequence[Scorer],
    protocol: Protocol,
    seed: int,
) -> Scores:
    """Each scorer sees each distinct pair once, however many trials and controls share it."""
    own = {i: row.caption for i, row in enumerate(rows) if row.caption is not None}
    captions = {
        RUN: own,
        "no_signal": {i: no_signal[rows[i].stimulus] for i in own if rows[i].stimulus in no_signal},
        "shuffled": {i: own[donor] for i, donor in _donors(rows, own, seed).items()},
    }
    truths = {
        "reference": [row.reference and prepare_reference(row.reference, protocol) for row in rows],
        "true_label": [row.true_label for row in rows],
    }
    prepared = cache(lambda prepare, caption: prepare(caption))
    scores: Scores = {}
    for scorer in scorers:
        pairs = {
            condition: {
                i: (prepared(scorer.prepare, caption), truth)
                for i, caption in texts.items()
                if (truth := truths[scorer.truth][i])
            }
            for condition, texts in captions.items()
        }
        distinct = sorted(set(chain.from_iterable(p.values() for p in pairs.values())))
        results = dict(zip(distinct, scorer.score(distinct) if distinct else [], strict=True))
        for condition, by_trial in pairs.items():
            values = {i: results[pair] for i, pair in by_trial.items()}
            scores |= _columns(list(scorer.names), condition, values, len(rows))
    return scores


def score_keywords(rows: Sequence[Row], seed: int) -> Scores:
    """The kept words, beside as many of the top words, all the words, and another trial's."""
    before = {i: row.keywords for i, row in enumerate(rows) if row.keywords}
    pruned = {i: row.kept for i, row in enumerate(rows) if row.kept or row.dropped}
    after = before | {i: kept or [] for i, kept in pruned.items()}
    lists = {
        RUN: after,
        "truncation": {i: before[i][: len(after[i])] for i in pruned if i in before},
        "unpruned": {i: before.get(i) or after[i] + (rows[i].dropped or []) for i in pruned},
        "shuffled": {
            i: after[donor]
            for i, donor in _donors(rows, {i: ",".join(w) for i, w in after.items()}, seed).items()
        },
    }
    content = cache(lambda text: frozenset(content_words(text)))

    def score(words: list[str], row: Row) -> tuple[float, ...]:
        concept = precision = recall = np.nan
        if row.true_label:
            concept = not names_of(row.true_label).isdisjoint(map(lemmas, words))
        if row.reference and (wanted := content(row.reference)):
            found = frozenset().union(*map(content, words))
            shared = len(found & wanted)
            precision, recall = shared / max(1, len(found)), shared / len(wanted)
        return concept, precision, recall

    scores: Scores = {}
    for condition, by_trial in lists.items():
        values = {i: score(words, rows[i]) for i, words in by_trial.items()}
        scores |= _columns(list(FAMILIES["keywords"]), condition, values, len(rows))
    return scores


def pruning_statistics(rows: Sequence[Row]) -> dict[str, float]:
    """Table 2 of the paper: mean words kept and dropped, and the mean share dropped."""
    sizes = np.array(
        [
            (len(row.kept), len(row.dropped or set(row.keywords or []) - set(row.kept)))
            for row in rows
            if row.kept is not None and (row.kept or row.dropped or row.keywords)
        ]
    )
    if not len(sizes):
        return {}
    kept, dropped = sizes.T
    return {
        "trials": len(sizes),
        "words_kept": float(kept.mean()),
        "words_dropped": float(dropped.mean()),
        "most_dropped": int(dropped.max()),
        "rate": float(100 * (dropped / (kept + dropped)).mean()),
    }


def _donors(rows: Sequence[Row], items: Mapping[int, str], seed: int) -> dict[int, int]:
    positions = list(items)
    donors = shuffled_donors([rows[i].stimulus for i in positions], list(items.values()), seed)
    return {positions[taker]: positions[donor] for taker, donor in enumerate(donors or [])}


def _columns(
    names: Sequence[str], condition: str, values: Mapping[int, tuple[float, ...]], size: int
) -> Scores:
    table = np.full((size, len(names)), np.nan)
    if values:
        table[list(values)] = 100 * np.array(list(values.values()), dtype=float)
    return {
        (name, condition): column
        for name, column in zip(names, table.T, strict=True)
        if not np.isnan(column).all()
    }
