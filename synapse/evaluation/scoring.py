"""Per-trial scores of a run and of its controls."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from synapse.evaluation.controls.shuffling import shuffled_donors
from synapse.evaluation.metrics import labels, meaning, retrieval
from synapse.evaluation.metrics.families import Scorer
from synapse.evaluation.metrics.pairs import Score, by_best_reference
from synapse.evaluation.metrics.protocol import Protocol, prepare_reference
from synapse.evaluation.rows import Row
from synapse.evaluation.statistics.composites import Column, Composite
from synapse.evaluation.statistics.intervals import codes

RUN = "run"
# Each control of pruning, and the same on shuffled lists.
PRUNING = {"truncation": "shuffled_truncation", "unpruned": "shuffled_unpruned"}

Key = tuple[str, str]  # a metric, and RUN or a control
Scores = dict[Key, np.ndarray]  # (trials,), from 0 to 100, and NaN where a trial is not scored
Columns = dict[Key, Column]  # the same, with the figures that are no means still in their parts
Outputs = Mapping[str, Mapping[int, Any]]  # RUN or a control -> a trial's position -> its output


def score_captions(
    rows: Sequence[Row],
    no_signal: Mapping[str, str],
    scorers: Sequence[Scorer],
    protocol: Protocol,
    seed: int,
) -> Columns:
    own = {i: row.caption for i, row in enumerate(rows) if row.caption is not None}
    captions = {
        RUN: own,
        # A stimulus without a reference has no sentence of its own, and any other is fair to it.
        "no_signal": {
            i: no_signal.get(rows[i].stimulus) or min(no_signal.values()) for i in own if no_signal
        },
    }
    prepared = cache(lambda texts: tuple(prepare_reference(text, protocol) for text in texts))
    truths: dict[str, Sequence[Any]] = {
        "references": [prepared(row.references) for row in rows],
        "true_label": [row.true_label for row in rows],
    }
    scores: Columns = {}
    for scorer in scorers:
        scores |= score_outputs(rows, scorer, captions, truths[scorer.truth], seed)
    return scores


def score_keywords(rows: Sequence[Row], seed: int) -> Columns:
    """The kept words, beside as many of the top words, all the words, and other trials'."""
    before = {i: tuple(row.keywords) for i, row in enumerate(rows) if row.keywords}
    pruned = {i: tuple(row.kept or ()) for i, row in enumerate(rows) if row.kept or row.dropped}
    after = before | pruned
    lists = {RUN: after}
    if pruned:
        lists["truncation"] = {i: words[: len(after[i])] for i, words in before.items()}
        lists["unpruned"] = {
            i: before.get(i) or (*after[i], *(rows[i].dropped or ())) for i in after
        }
    concept = Scorer(["true_concept_kept"], meaning.concept_kept, tuple)
    names = ["keyword_precision", "keyword_recall"]
    overlap = Scorer(names, by_best_reference(meaning.keyword_overlap), tuple)
    return score_outputs(
        rows, concept, lists, [row.true_label for row in rows], seed
    ) | score_outputs(rows, overlap, lists, [row.references for row in rows], seed)


def score_retrieval(rows: Sequence[Row], seed: int) -> Columns:
    """The answer's rank, beside chance, other trials' best candidates and the best fixed order.

    A run without ranks gets top-1 and top-5 from its keywords, beside other trials'.
    """
    if not any(row.ranking for row in rows):
        lists = {i: row.keywords for i, row in enumerate(rows) if row.keywords}
        # A classifier's few words, with "photograph" first, rank no classes. Its labels are scored.
        if len(set(map(frozenset, lists.values()))) == 1 and all(rows[i].label for i in lists):
            return {}
        return _score_tops(rows, lists, [r.true_label for r in rows], meaning.concept_kept, seed)
    ranked = {i: r for i, row in enumerate(rows) if (r := row.ranking) and r.rank and r.size > 1}
    if not ranked:
        return {}

    def column(values: Sequence[int]) -> np.ndarray:
        full = np.full(len(rows), np.nan)
        full[list(ranked)] = values
        return full

    sizes = column([ranking.size for ranking in ranked.values()])
    own = retrieval.rank_scores(column([ranking.rank for ranking in ranked.values()]), sizes)
    answers = {i: r.answer or rows[i].true_label or rows[i].stimulus for i, r in ranked.items()}
    fixed = retrieval.fixed_ranks(list(answers.values()), np.nanmax(sizes))
    unchanging = retrieval.rank_scores(column(fixed), sizes) if fixed else {}
    best = {i: ranking.best for i, ranking in ranked.items() if ranking.best and ranking.answer}
    truths = list(map(answers.get, range(len(rows))))
    tops = _score_tops(rows, best, truths, lambda ps: [(b in a,) for a, b in ps], seed)
    scores: Columns = {}
    for metric, level in retrieval.chance_levels(sizes).items():
        scores |= {(metric, RUN): own[metric], (metric, "chance"): level}
        if fixed:
            scores[metric, "no_signal"] = unchanging[metric]
        if len(best) == len(ranked) and (metric, "shuffled") in tops:
            scores[metric, "shuffled"] = tops[metric, "shuffled"]
    return scores


def _score_tops(
    rows: Sequence[Row],
    lists: Mapping[int, Sequence[str]],
    truths: Sequence[str | None],
    holds: Score,
    seed: int,
) -> Columns:
    scores: Columns = {}
    for k in retrieval.TOPS:
        tops = {i: tuple(words[:k]) for i, words in lists.items() if len(words) >= k}
        if len(tops) == len(lists):
            scorer = Scorer([f"top{k}"], holds, tuple)
            scores |= score_outputs(rows, scorer, {RUN: tops}, truths, seed)
    return scores


def score_labels(rows: Sequence[Row], seed: int) -> Columns:
    """The predicted labels, beside always naming the commonest class, and other trials'."""
    own = {i: row.label for i, row in enumerate(rows) if row.label and row.true_label}
    if not own:
        return {}
    truths = [row.true_label and labels.class_name(row.true_label) for row in rows]
    [(commonest, _)] = Counter(sorted(str(truths[i]) for i in own)).most_common(1)
    outputs = {RUN: own, "no_signal": dict.fromkeys(own, commonest)}
    scorer = Scorer(["accuracy"], labels.is_right, labels.class_name)
    scores = score_outputs(rows, scorer, outputs, truths, seed)
    if len({truths[i] for i in own}) > 1:
        classes = codes(truths)
        for (_, condition), right in list(scores.items()):
            parts = np.column_stack([np.asarray(right), classes])
            scores["balanced_accuracy", condition] = Composite(parts, labels.balanced_shares)
    auc = np.full(len(rows), np.nan)
    auc[list(own)] = 100 * labels.auc_shares([rows[i] for i in own])
    if not np.isnan(auc).all():
        scores |= {("auc", RUN): auc, ("auc", "shuffled"): 0 * auc + 50}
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


def score_outputs(
    rows: Sequence[Row], scorer: Scorer, given: Outputs, truths: Sequence[Any], seed: int
) -> Columns:
    """A scorer's columns, all on the same trials. It sees each distinct pair once."""
    scored = [i for i in given[RUN] if truths[i]]
    if not scored:
        return {}
    prepare = cache(scorer.prepare)
    complete = {
        condition: [prepare(by_trial[i]) for i in scored]
        for condition, by_trial in given.items()
        if all(i in by_trial for i in scored)
    }
    outputs = sorted({output for column in complete.values() for output in column})
    targets = sorted({truths[i] for i in scored})
    truth = _places([truths[i] for i in scored], targets)
    dealt = {name: _places(column, outputs)[None] for name, column in complete.items()}
    if len(targets) > 1:
        own, strata = dealt[RUN][0], codes([rows[i].stratum for i in scored])
        spare = scorer.spare_pairs
        donors = shuffled_donors(np.unique(own, return_inverse=True)[1], truth, strata, spare, seed)
        for name, shuffled in ({RUN: "shuffled"} | PRUNING).items():
            if name in dealt:
                dealt[shuffled] = dealt[name][0][donors]

    pairs = {name: output * len(targets) + truth for name, output in dealt.items()}
    distinct = np.unique(np.concatenate(list(pairs.values())))
    texts = [
        (outputs[pair // len(targets)], targets[pair % len(targets)]) for pair in distinct.tolist()
    ]
    results = 100 * np.array(scorer.score(texts), float)
    means = {name: results[np.searchsorted(distinct, p)].mean(axis=0) for name, p in pairs.items()}
    whole = ~np.isnan(sum(means.values()))  # (trials, metrics)
    tables = {condition: np.full((len(rows), whole.shape[1]), np.nan) for condition in means}
    for condition, table in tables.items():
        table[scored] = np.where(whole, means[condition], np.nan)
    return {
        (metric, condition): Composite(table, scorer.shares[metric])
        if scorer.shares
        else table[:, at]
        for at, metric in enumerate(scorer.names)
        for condition, table in tables.items()
        if whole[:, at].any()
    }


def _places(values: Sequence[Any], distinct: Sequence[Any]) -> np.ndarray:
    places = {value: place for place, value in enumerate(distinct)}
    return np.array([places[value] for value in values])
