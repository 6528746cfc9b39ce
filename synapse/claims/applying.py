"""A calibration in a pipeline: what it must have been made with, and the fields that it adds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from synapse.claims.calibration import Calibration
from synapse.errors import InputError, StoreError
from synapse.keywords.vocabulary import Vocabulary
from synapse.records import Record
from synapse.trials import Trial
from synapse_graph.names import concept_name
from synapse_graph.taxonomy import Taxonomy

if TYPE_CHECKING:
    from synapse.pipeline import Pipeline

_AGAIN = "Run `synapse calibrate` again."
_checked_against: WeakKeyDictionary[Calibration, object] = WeakKeyDictionary()


def vocabulary_of(pipeline: "Pipeline") -> Vocabulary | None:
    """The pipeline's vocabulary, centred if its calibration was made with one."""
    calibration, vocabulary = pipeline.calibration, pipeline.vocabulary
    if calibration is None or calibration.latent_mean is None:
        return vocabulary
    if vocabulary is None or vocabulary.fingerprint != calibration.provenance.vocabulary:
        made = (
            "a vocabulary: give it with --vocabulary"
            if vocabulary is None
            else "another vocabulary"
        )
        raise InputError(f"The calibration was made with {made}." + f" {_AGAIN}" * bool(vocabulary))
    return _centred(calibration, vocabulary)


def marked(pipeline: "Pipeline", calibration: Calibration, trials: Sequence[Trial]) -> list[Trial]:
    """The trials, with those marked that the calibration was fitted on. Another's are refused."""
    made, frontend = calibration.provenance, pipeline.frontend
    if (frontend and frontend.config["weights"]) != made.frontend and (
        frontend or not made.encoder_id
    ):
        which = "another front end" if made.frontend else "no front end"
        raise InputError(f"The calibration was made with {which}. {_AGAIN}")
    for trial in trials:
        is_claimed = pipeline.settings.calibration or not calibration.lacks(trial)
        if made.encoder_id and trial.encoder_id != made.encoder_id and is_claimed:
            raise InputError(
                f"The calibration was made with another encoder ({made.encoder_id}) than that of "
                f"trial {trial.id} ({trial.encoder_id or 'not named'}). {_AGAIN}"
            )
    members = iter(calibration.memory.mark([m for trial in trials for m in trial.members]))
    found = []
    for trial in calibration.memory.mark(trials):
        seen = [next(members).seen_in_training for _ in trial.members]
        found.append(replace(trial, seen_in_training=True) if any(seen) else trial)
    return found


def claims_for(
    pipeline: "Pipeline", calibration: Calibration, trials: Sequence[Trial]
) -> list[Record]:
    """Each trial's claim and probabilities. With a stream off, they would give it away."""
    streams = {"claim", "label", "keywords"}
    streams -= set() if "label" in calibration.evidence else {"label"}
    streams -= set() if {"keywords", "latent"} & {*calibration.evidence} else {"keywords"}
    if streams.intersection(pipeline.settings.without):
        return [{} for _ in trials]
    lacks = list(map(calibration.lacks, trials))
    for trial, lack in zip(trials, lacks, strict=True):
        if lack and pipeline.settings.calibration:  # a front end's own serves only its own trials
            raise InputError(
                f"{f'Trial {trial.id}' if trial.id else 'A trial'} can get no claim: {lack}. "
                "Calibrate on trials like it, or pass --without claim."
            )
    usable = [trial for trial, lack in zip(trials, lacks, strict=True) if not lack]
    claims = iter(_claims(pipeline, calibration, usable) if usable else ())
    return [{} if lack else next(claims) for lack in lacks]


def _claims(
    pipeline: "Pipeline", calibration: Calibration, trials: Sequence[Trial]
) -> list[Record]:
    vocabulary = vocabulary_of(pipeline) if calibration.latent_mean is not None else None
    if "keywords" in calibration.evidence and not calibration.provenance.frontend:
        _require_known_words(calibration, trials)
    if not calibration.concepts.meanings:
        return calibration.claim(trials, vocabulary, None)

    def ask(taxonomy: Taxonomy) -> list[Record]:
        if _checked_against.get(calibration) != taxonomy.sources:
            if calibration.concepts.kinds_changed(taxonomy):
                raise StoreError(
                    "The graph lacks the kinds that the calibration was made with. Run "
                    "`synapse ingest --wordnet`, calibrate again, or pass --without claim."
                )
            _checked_against[calibration] = taxonomy.sources
        return calibration.claim(trials, vocabulary, taxonomy)

    return pipeline.reader.read_kinds(ask)


@lru_cache(maxsize=4)
def _centred(calibration: Calibration, vocabulary: Vocabulary) -> Vocabulary:
    assert calibration.latent_mean is not None
    return vocabulary.with_centring(calibration.latent_mean)


def _require_known_words(calibration: Calibration, trials: Sequence[Trial]) -> None:
    """Keywords do not name their vocabulary, but those of another are hardly ever candidates."""
    words = {concept_name(word) for word in {w for trial in trials for w in trial.keywords or ()}}
    if len(new := words - set(calibration.concepts.names)) > 0.75 * len(words):
        raise InputError(
            f"Most of these keywords, such as {min(new)}, are not among the calibration's, so they "
            f"are from another vocabulary. {_AGAIN}"
        )
