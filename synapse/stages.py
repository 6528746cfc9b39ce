"""From trials to prompts. Each stage takes a whole batch, so that it asks its store once."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from synapse.decoders import is_consensus
from synapse.denoising.pruning import denoise
from synapse.errors import InputError
from synapse.prompt import TEMPLATE, prompt_variables
from synapse.records import Evidence, Identity, Neighbours, Record
from synapse.trials import Trial, TrialLike, as_trial
from synapse.trials.ids import id_of

if TYPE_CHECKING:
    from synapse.pipeline import Pipeline

_SMALL_FIELDS = [name for name in Record.__annotations__ if hasattr(Trial, name)]


class State(NamedTuple):
    """One trial on its way through the stages. A stage returns new states and changes none."""

    given: Trial
    trial: Trial  # with what the front end and the vocabulary made of it
    record: Record
    evidence: Evidence = Evidence()  # filled in by the last stage
    neighbours: Neighbours | None = None

    @classmethod
    def of(cls, given: "TrialLike | State") -> "State":
        if isinstance(given, State):
            return given
        trial = as_trial(given)
        return cls(trial, trial, {})

    def adding(self, fields: Record) -> "State":
        return self._replace(record=self.record | fields)


Stage = Callable[["Pipeline", list[State]], list[State]]


def encode(pipeline: "Pipeline", states: list[State]) -> list[State]:
    """A latent, a label and keywords from the front end, if one is set."""
    if (frontend := pipeline.frontend) is None:
        return states
    trials = frontend.apply([state.trial for state in states], k=pipeline.settings.top_k)
    return [state._replace(trial=trial) for state, trial in zip(states, trials, strict=True)]


def find_keywords(pipeline: "Pipeline", states: list[State]) -> list[State]:
    """Equation 1, for the trials that have a latent and no keywords. This begins the record."""
    trials = [state.trial for state in states]
    for trial in trials:
        if trial.latent is None and trial.keywords is None and trial.label is None:
            nothing = "nothing to decode: it needs keywords, a latent, eeg or a label"
            need = "raw EEG: give --frontend DIR" if trial.eeg is not None else nothing
            raise InputError(f"{_name(trial)} has {need}.")
    ranks: dict[int, Record] = {}
    for row, trial in enumerate(trials):
        if trial.candidate_names:
            from synapse.keywords.candidates import top_candidates
            from synapse.keywords.ranks import rank_by_own_scores

            best = top_candidates(
                trial.candidate_names, trial.candidate_scores, pipeline.settings.top_k
            )
            trials[row] = replace(trial, keywords=list(best), scores=list(best.values()))
            ranks[row] = rank_by_own_scores(trial)
    if rows := [i for i, t in enumerate(trials) if t.keywords is None and t.latent is not None]:
        from synapse.claims.applying import vocabulary_of
        from synapse.keywords.ranks import rank_by_latents

        if (vocabulary := vocabulary_of(pipeline)) is None:
            raise InputError(
                f"{_name(trials[rows[0]])} has a latent but no keywords. "
                "Give --vocabulary FILE or --frontend DIR to turn it into words."
            )
        latents: list[Any] = [trials[row].latent for row in rows]
        top = vocabulary.top(latents, pipeline.settings.top_k)
        for row, words, scores in zip(rows, *top, strict=True):
            trials[row] = replace(trials[row], keywords=words, scores=scores)
        if known := [row for row in rows if trials[row].true_label or trials[row].stimulus]:
            found = rank_by_latents(vocabulary, [trials[row] for row in known])
            ranks |= zip(known, found, strict=True)
    return [
        State(state.given, trial, _small_fields(trial) | ranks.get(row, {}))
        for row, (state, trial) in enumerate(zip(states, trials, strict=True))
    ]


def prune(pipeline: "Pipeline", states: list[State]) -> list[State]:
    """Equations 2-4: kept and dropped words, degrees and facts."""
    keywords = [state.trial.keywords or [] for state in states]
    if any(keywords):
        results = pipeline.read_graph(lambda graph: denoise(graph, keywords, pipeline.settings))
    else:  # trials with only a label need no graph
        results = [Record(kept=[], dropped=[], unknown=[], degree={}, facts=[]) for _ in states]
    return [state.adding(found) for state, found in zip(states, results, strict=True)]


def make_claims(pipeline: "Pipeline", states: list[State]) -> list[State]:
    """With a calibration: probabilities, and the most that they allow to be said."""
    if (calibration := pipeline.calibration) is None:
        return states
    from synapse.claims.applying import claims_for, marked

    trials = marked(pipeline, calibration, [state.trial for state in states])
    claims = claims_for(pipeline, calibration, trials)
    for row, (trial, claim) in enumerate(zip(trials, claims, strict=True)):
        if trial.members and trial.label and claim:  # a better vote, which knows the confusions
            label, share = next(iter(claim["probabilities"].items()))
            trials[row] = replace(trial, label=label, label_confidence=share)
    return [
        State(state.given, trial, state.record | _small_fields(trial) | claim)
        for state, trial, claim in zip(states, trials, claims, strict=True)
    ]


def find_exemplars(pipeline: "Pipeline", states: list[State]) -> list[State]:
    """Equation 5. For the leak guard, each trial gets the id that a file of them would give."""
    settings = pipeline.settings
    trials = [s.trial if s.trial.id else replace(s.trial, id=id_of(s.given)) for s in states]
    found = [Record(exemplars=[]) for _ in trials]
    near: list[Neighbours | None] = [None] * len(trials)
    if settings.uses_exemplars:
        # Exemplars found by the label would give it away.
        asked = [replace(t, label=None) for t in trials] if "label" in settings.without else trials
        nearest = pipeline.exemplar_finder.search(asked, settings.max_exemplars)
        found = [Record(exemplars=exemplars) for exemplars, _ in nearest]
        near = [neighbours for _, neighbours in nearest]
    # Tell `evaluate` whose reference is in view in the index. No decoder learns of it.
    reads_index = settings.uses_exemplars or is_consensus(settings.decoder)
    if reads_index and any(t.reference for t in trials) and (catalog := pipeline.index.catalog()):
        for trial, fields in zip(trials, found, strict=True):
            each = [replace(trial, reference=text) for text in trial.references or ()] or [trial]
            if exposure := max(filter(None, map(catalog.guard.exposure, each)), default=None):
                fields["reference_in_index"] = exposure
    return [
        State(state.given, trial, state.record | fields, neighbours=neighbours)
        for state, trial, fields, neighbours in zip(states, trials, found, near, strict=True)
    ]


def write_prompts(pipeline: "Pipeline", states: list[State]) -> list[State]:
    """The evidence, which is the streams that are switched on, and its prompt."""
    return [_with_prompt(pipeline, state) for state in states]


#: By the names that they have in a trace. `synapse denoise` runs only the first group.
DENOISING: dict[str, Stage] = {
    "frontend": encode,
    "keywords": find_keywords,
    "graph": prune,
    "claim": make_claims,
}
STAGES: dict[str, Stage] = DENOISING | {"exemplars": find_exemplars, "prompt": write_prompts}


def run(stages: Iterable[Stage], pipeline: "Pipeline", trials: Iterable[TrialLike]) -> list[State]:
    states = list(map(State.of, pipeline.prepare(trials)))
    for stage in stages:
        states = stage(pipeline, states)
    return states


def _with_prompt(pipeline: "Pipeline", state: State) -> State:
    trial, record, off = state.trial, state.record, pipeline.settings.without
    kept = [] if "keywords" in off else record["kept"]
    # Reversed, so that a repeated word has the score of its best rank.
    scores = dict(reversed(list(zip(trial.keywords or [], trial.scores or [], strict=False))))
    evidence = Evidence(
        identity=Identity.of(trial),
        kept=kept,
        scores={word: scores[word] for word in kept if word in scores},
        facts=[] if "facts" in off else record["facts"],
        exemplars=record["exemplars"],
        latent=trial.latent if pipeline.settings.uses_exemplars else None,
        label=None if "label" in off else trial.label,
        label_confidence=None if "label" in off else trial.label_confidence,
        neighbours=state.neighbours,
        probabilities=record.get("probabilities", {}),
        claim=record.get("claim"),
    )
    if pipeline.settings.within_claim:
        if "claim" not in record:
            raise InputError(
                "--within-claim needs a claim. Give --calibration, with no stream off."
            )
        evidence = Evidence(evidence.identity, claim=evidence.claim, within_claim=True)
    variables = prompt_variables(evidence, pipeline.settings)
    if template := pipeline.own.get("prompt"):
        own = template.format_prompt(**variables)
        prompt = own.to_string()
    else:
        prompt = (pipeline.settings.prompt or TEMPLATE).format_map(variables)
        own = pipeline.settings.prompt is not None
    record = record | {"facts": evidence.facts, "prompt": prompt}
    return State(state.given, trial, record, replace(evidence, prompt=prompt, own_prompt=own))


def _name(trial: Trial) -> str:
    return "A trial" if trial.id is None else f"Trial {trial.id}"


def _small_fields(trial: Trial) -> Record:
    values = ((name, getattr(trial, name)) for name in _SMALL_FIELDS)
    return cast(Record, {name: value for name, value in values if value is not None})
