"""`synapse trials`: latents or scores, and a table of the other fields, to a trial file."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from synapse.errors import InputError

if TYPE_CHECKING:
    from synapse.trials import Trial


def trials(
    files: Annotated[
        list[Path], Argument(help="Latents or scores: .npy, .pt, .mat and so on. One a subject.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="An .npz or .jsonl file.")],
    table: Annotated[
        Path | None,
        Option(help="A row for each trial of a file: stimulus, true_label, reference and so on."),
    ] = None,
    array: Annotated[
        str | None, Option(metavar="NAME", help="Which array to take, if a file holds several.")
    ] = None,
    candidates: Annotated[
        Path | None,
        Option(help="The matrix holds scores, and this lists the word or stimulus of each column."),
    ] = None,
    distances: Annotated[bool, Option("--distances", help="A lower score is better.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output file.")] = False,
) -> None:
    """Join your encoder's latents, or its scores of candidates, to a table of their truth."""
    from synapse.trial_files import read_trials, write_trials
    from synapse.trials import FIELDS
    from synapse_common.outputs import protect_inputs, require_free

    protect_inputs([*files, table, candidates], [output])
    require_free(output, overwrite)
    given = {path: read_trials(path, table, array=array, candidates=candidates) for path in files}
    bare = [path for path, each in given.items() if not any(map(_has_signal, each))]
    if 0 < len(bare) < len(given):
        raise InputError(f"{bare[0]} holds nothing to decode. If it is the table, give --table.")
    found = _of_subjects(given)
    if distances:
        found = list(map(_negated, found))
    output.parent.mkdir(parents=True, exist_ok=True)
    write_trials(found, output)
    values = {name: getattr(found[0], name) for name in FIELDS if name != "candidate_names"}
    has = [f"{n} {getattr(v, 'shape', '')}".strip() for n, v in values.items() if v is not None]
    print(f"Wrote {len(found):,} trials to {output}, with {', '.join(has)}.")
    if not any(trial.reference or trial.true_label or trial.stimulus for trial in found):
        print("Nothing says what was shown, so they cannot be scored. Give that with --table.")


def _has_signal(trial: "Trial") -> bool:
    return any(each is not None for each in (trial.eeg, trial.latent, trial.keywords, trial.label))


def _of_subjects(given: "dict[Path, list[Trial]]") -> "list[Trial]":
    """A file's name gives the subject of trials that lack one, and sets apart ids that clash."""
    from synapse.recordings.layouts import subject_of

    subjects = {path: subject_of(path) for path in given}
    if len(given) > 1 and (None in subjects.values() or len(set(subjects.values())) < len(given)):
        by_stem = len({path.stem for path in given}) == len(given)
        subjects = {path: path.stem if by_stem else str(path.with_suffix("")) for path in given}
    if len({t.latent.size for each in given.values() for t in each if t.latent is not None}) > 1:
        raise InputError("The files hold latents of different sizes. Convert each by itself.")
    uses = Counter(trial.id for each in given.values() for trial in each)
    return [
        replace(
            trial,
            id=trial.id if uses[trial.id] == 1 else f"{subjects[path]}/{trial.id}",
            subject=trial.subject or subjects[path],
        )
        for path, each in given.items()
        for trial in each
    ]


def _negated(trial: "Trial") -> "Trial":
    from synapse.trials import as_trial

    if trial.candidate_scores is None:
        raise InputError("--distances applies to a matrix of scores. Give its --candidates.")
    scores = -trial.candidate_scores
    return as_trial(replace(trial, candidate_scores=scores, keywords=None, scores=None))
