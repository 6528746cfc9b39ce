"""From labelled trials to a calibration: which trials, which evidence and which concepts."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from synapse.claims import MIN_TRIALS
from synapse.claims.calibration import Calibration, Provenance
from synapse.claims.concepts import Concepts
from synapse.claims.features import LATENT_WORDS
from synapse.claims.fitting import Check, fit
from synapse.claims.memory import Memory
from synapse.claims.senses import company_of, meanings_of
from synapse.errors import InputError
from synapse.keywords.candidates import Candidates
from synapse.trials import Trial, TrialLike
from synapse.trials.ids import with_ids
from synapse_graph.names import concept_name

if TYPE_CHECKING:
    from synapse.pipeline import Pipeline

CERTAINTY = 0.8

_NEARLY_ALL = 0.9  # evidence that this share of the trials has is used, and the rest are skipped
_MOST_CELLS = 1 << 23  # trials times concepts
_MOST_STAND_INS = 1000
_LISTS_FOR_COMPANY = 2000


class Calibrated(NamedTuple):
    calibration: Calibration
    check: Check
    stimuli: int | None  # None where there are few or none, and each trial counted by itself
    skipped: Counter[str]  # trials, by the reason
    unknown: list[str]  # concepts that the graph has no sense or kind for


def calibrate(
    pipeline: "Pipeline",
    trials: Iterable[TrialLike],
    *,
    certainty: float | None = None,
    senses: Mapping[str, str] | None = None,
) -> Calibrated:
    """Learn to turn the trials' evidence into probabilities, and those into claims.

    Args:
        pipeline: Gives the graph, and the front end or vocabulary if the trials need one. Without
            WordNet or other kinds in the graph, a claim is a word or nothing.
        trials: Each with a `true_label`. Those that the front end was trained on are skipped.
        certainty: The share of claims on new trials that must be true; by default 0.8.
        senses: What a word means, as ``{"crane": "bird"}`` or ``{"crane": "crane.n.05"}``.

    Returns:
        The calibration, for `save_calibration`, and what was found on the way.

    Raises:
        InputError: Too few trials have a truth, or they have one class only.
    """
    certainty = checked_certainty(certainty)
    k = pipeline.settings.top_k
    encoded = [  # a matrix of scores gives `top_k` keywords, as it will in decoding
        replace(t, keywords=(t.keywords or [])[:k], scores=(t.scores or [])[:k])
        if t.candidate_names
        else t
        for t in pipeline.encode(trials)
    ]
    return calibrate_encoded(pipeline, encoded, certainty, senses or {})


def checked_certainty(certainty: float | None) -> float:
    if certainty is not None and not 0.5 <= certainty < 1:
        raise InputError(f"--certainty is from 0.5 to below 1, such as 0.8, not {certainty:g}.")
    return certainty or CERTAINTY


def calibrate_encoded(
    pipeline: "Pipeline", trials: Sequence[Trial], certainty: float, senses: Mapping[str, str]
) -> Calibrated:
    """`calibrate`, for trials that have been through the front end."""
    frontend = pipeline.frontend
    vocabulary = None if frontend else pipeline.vocabulary
    trials, evidence, skipped = _usable(with_ids(trials), vocabulary is not None)
    fingerprint, latent_mean = None, None
    lists = [trial.keywords or [] for trial in trials[:_LISTS_FOR_COMPANY]]
    if vocabulary and "keywords" not in evidence and "latent" in evidence:
        latents = np.array([trial.latent for trial in trials])
        vocabulary.top(latents[:1], 1)  # refuses another size
        latent_mean = vocabulary.directions(latents).mean(axis=0)
        fingerprint, vocabulary = vocabulary.fingerprint, vocabulary.with_centring(latent_mean)
        lists, _ = vocabulary.top(latents[:_LISTS_FOR_COMPANY], LATENT_WORDS)
        candidates = vocabulary.words
    else:
        vocabulary = None
        candidates = (frontend and frontend.classes) or _mentioned(trials, evidence)
    [(name, uses)] = Counter(map(concept_name, candidates)).most_common(1)
    if uses > 1:
        raise InputError(
            f"The vocabulary has {name!r} {uses} times. Calibrating needs each word once, so "
            "make it from words, or from one picture of each."
        )
    if len(candidates) < 2:
        raise InputError(f"Every trial is decoded as {name!r}, so there is nothing to calibrate.")

    concepts = _concepts(pipeline, candidates, trials, lists, senses)
    if (extra := len(trials) - _MOST_CELLS // len(concepts.names)) > 0:
        rows = np.sort(np.random.default_rng(0).permutation(len(trials))[extra:])
        trials, skipped["more than are needed"] = [trials[row] for row in rows], extra
    lengths = [len(trial.keywords or ()) for trial in trials]
    gaps = [np.mean(t.scores) - t.scores[-1] for t in trials[:_LISTS_FOR_COMPANY] if t.scores]
    blank = Calibration(
        certainty=certainty,
        evidence=evidence,
        list_lengths=(min(lengths), max(lengths)),
        concepts=concepts,
        score_unit=float(np.mean(gaps or [0])) or 1.0,
        confusions=None,
        latent_mean=latent_mean,
        screen={},
        rules=(),
        provenance=Provenance(
            frontend.config["weights"] if frontend else None,
            trials[0].encoder_id,
            fingerprint,
        ),
        memory=Memory.of(trials),
    )
    unknown = [name for name, meaning in concepts.meanings.items() if not any(meaning)]
    return Calibrated(*fit(blank, trials, vocabulary), skipped, unknown)


def _usable(
    trials: list[Trial], has_vocabulary: bool
) -> tuple[list[Trial], list[str], Counter[str]]:
    """The trials to learn from, the fields that they all have, and the others by their reason."""
    skipped = Counter[str]()

    def keep(reason: str, wanted: Iterable[object]) -> list[Trial]:
        kept = [trial for trial, is_wanted in zip(trials, wanted, strict=True) if is_wanted]
        skipped[reason] = len(trials) - len(kept)
        return kept

    if trials and not any(trial.true_label for trial in trials):
        others = ["label"] * bool(trials[0].label) + list(trials[0].extra)
        hint = f" If one of these fields holds it, rename that: {', '.join(others):.200}."
        raise InputError(
            f"Calibrating needs the class that each trial showed, as true_label, and all "
            f"{len(trials):,} are without a true_label.{hint * bool(others)}"
        )
    trials = keep("without a true_label", (trial.true_label for trial in trials))
    trials = keep("seen in training", (not trial.seen_in_training for trial in trials))
    evidence = [
        name
        for name in ("keywords", "scores", "label", "label_confidence", "latent")
        if sum(getattr(t, name) is not None for t in trials) >= _NEARLY_ALL * len(trials)
    ]
    for name in evidence:
        trials = keep(f"without {name}", (getattr(t, name) is not None for t in trials))
    if len(trials) < MIN_TRIALS:
        reasons = "".join(f" {count:,} are {why}." for why, count in skipped.items() if count)
        raise InputError(
            f"Calibrating needs {MIN_TRIALS} held-out trials with a true_label, and there are "
            f"{len(trials)}.{reasons}"
        )
    if not {"keywords", "label", *["latent"] * has_vocabulary} & {*evidence}:
        raise InputError(
            "Calibrating needs keywords or a label in nearly every trial. For latents or raw EEG, "
            "give --vocabulary FILE or --frontend DIR."
        )
    if len({concept_name(trial.true_label or "") for trial in trials}) < 2:
        raise InputError(
            f"Every trial shows {trials[0].true_label}. Calibrating needs two classes."
        )
    if len({trial.encoder_id for trial in trials}) > 1:
        raise InputError("The trials come from several encoders. Calibrate each by itself.")
    return trials, evidence, +skipped


def _mentioned(trials: Sequence[Trial], evidence: Sequence[str]) -> list[str]:
    """Every keyword, column of scores and label, in one spelling each."""
    words = {word for t in trials for word in t.keywords or ()} if "keywords" in evidence else set()
    for names in {t.candidate_names for t in trials if t.candidate_names}:
        words |= {*Candidates.named(names).words}
    words |= {t.label for t in trials if t.label} if "label" in evidence else set()
    return sorted({concept_name(word): word for word in sorted(words)}.values())


def _concepts(
    pipeline: "Pipeline",
    candidates: Sequence[str],
    trials: Sequence[Trial],
    lists: Sequence[Sequence[str]],
    senses: Mapping[str, str],
) -> Concepts:
    truths = Counter(concept_name(trial.true_label or "") for trial in trials)
    listed = set(map(concept_name, candidates))
    has_kinds = pipeline.reader.read_kinds(lambda taxonomy: taxonomy.givers)
    concepts = Concepts(candidates, [], {})
    if has_kinds:
        others = [name for name, _ in truths.most_common() if name not in listed][:_MOST_STAND_INS]
        concepts, company = Concepts(candidates, sorted(others), {}), company_of(lists)
        meanings = pipeline.reader.read_kinds(
            lambda graph: meanings_of(graph, concepts.names, company, senses)
        )
        concepts = replace(concepts, meanings=meanings)
    elif senses:
        raise InputError("--sense needs WordNet. Run `synapse ingest --wordnet`.")
    if not listed & truths.keys():
        columns = np.arange(len(candidates), len(concepts.names))
        if not (concepts.are_true(columns) * concepts.bits).any():
            way = "" if has_kinds else ", or run `synapse ingest --wordnet` to claim kinds"
            raise InputError(
                f"No true_label, such as {min(truths)}, is among the keywords or labels, such as "
                f"{candidates[0]}, or of a kind with them. Spell them alike{way}."
            )
    return concepts
