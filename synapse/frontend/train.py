"""From trials to a front end on disk."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from synapse.claims.calibrating import checked_certainty
from synapse.errors import InputError, needs_extra
from synapse.frontend import templates
from synapse.frontend.calibrating import calibrate_frontend, drop_calibration
from synapse.frontend.choosing import choose_encoder
from synapse.frontend.encoders import FrozenEncoder, TemplateEncoder
from synapse.frontend.frozen import KIND, Frontend
from synapse.frontend.memory import remember
from synapse.frontend.settings import FrontendSettings
from synapse.frontend.splits import can_calibrate, halve, reclaim, split_trials
from synapse.frontend.verdict import describe_validation
from synapse.frontend.words import ClassWords, choose_words
from synapse.learning.checkpoints import fingerprint, read_manifest
from synapse.learning.folders import ModelFolder
from synapse.pipeline import Pipeline
from synapse.recordings.notebook import for_training, require_trials
from synapse.recordings.signals import Signal
from synapse.trials import Trial
from synapse_common.messages import say

if TYPE_CHECKING:
    from synapse.learning.training import Training


class _Parts(NamedTuple):
    train: list[Trial]
    validation: list[Trial]
    calibration: list[Trial]


class _Fitted(NamedTuple):
    encoder: FrozenEncoder | None
    refiner: dict[str, np.ndarray]
    scores: dict[str, float]  # of each network, on the validation trials
    encoded: _Parts


def train_frontend(
    trials: Sequence[Trial],
    folder: Path | str,
    settings: FrontendSettings | None = None,
    preparation: Mapping[str, Any] | None = None,
    *,
    certainty: float | None = None,
    pipeline: Pipeline | None = None,
) -> None:
    """Train a front end, and calibrate it on trials that it was neither fitted nor chosen on.

    Args:
        trials: Each with a `reference`. With `eeg`, an encoder and a refiner are trained, and with
            `latent` a refiner alone. A `true_label` adds a classifier and the calibration.
            `mne.Epochs` or `Raw`, or a list of them, are cut by `cut_trials`.
        folder: Gets the front end. Calling again resumes.
        settings: The encoder and how to train it; by default, as the environment says.
        preparation: How the trials were cut from recordings, so that others can be cut alike.
        certainty: The share of claims that must be true; by default 0.8.
        pipeline: Gives the graph whose kinds can be claimed.

    Raises:
        InputError: The trials cannot be trained on, or `folder` holds other work.
        StoreError: What `folder` holds is damaged.
        SynapseError: A network's training diverged, or the `frontend` extra is missing.
    """
    folder, settings = Path(folder), settings or FrontendSettings.load()
    checked_certainty(certainty)
    trials, preparation = for_training(trials, preparation)
    train, held_out, rule = split_trials(require_trials(trials), settings.seed)
    _check_signals(used := train + held_out)
    more, fewer = reclaim(train, held_out, rule)
    name, reason = choose_encoder(more, settings, folder)
    settings, data = settings.replace(encoder=name), _fingerprints(used, settings)
    if name == templates.NAME:
        parts = _Parts(more, [], fewer) if can_calibrate(fewer) else _Parts(more, fewer, [])
        run = ModelFolder(folder, KIND, settings, data)
        fit = partial(_fit_templates, parts)
    else:
        with needs_extra("frontend"):
            from synapse.learning.training import Training

        run = training = Training(folder, KIND, settings, data)
        # A training that version 0.1.0 began has chosen epochs on every held-out trial.
        run.recipe["halved"] = all(recipe.get("halved") for recipe in training.resumed_recipes)
        parts = _Parts(train, *(halve(held_out) if run.recipe["halved"] else (held_out, [])))
        fit = partial(_fit_networks, training, settings, parts)

    calibration = parts.calibration
    if run.finished:
        run.say(f"{folder} is already trained on these trials with these settings.")
    else:
        known = len(parts.train)
        counts = f"{known:,} trials to train on and {len(used) - known:,} held out, by {rule}."
        run.say(counts + f" {len(calibration):,} will calibrate." * bool(calibration))
        if reason and train[0].eeg is not None:
            run.say(f"The encoder is {name} and not templates, because {reason}.")
        words = choose_words([str(trial.reference) for trial in parts.train], settings.min_count)
        calibration = _save(run, fit(words), words, rule, preparation)
    if run.is_main:
        config = read_manifest(folder, KIND)
        was_set_aside = config.get("training", {}).get("calibration")
        lines = calibrate_frontend(
            folder, calibration if was_set_aside else [], certainty, pipeline
        )
        for line in (*lines, *config["report"].get("validation_summary", ())):
            run.say(line)


def _fit_templates(parts: _Parts, words: list[str]) -> _Fitted:
    names, classes = templates.classes_of(parts.train)
    say(f"Fitting templates to {len(names)} classes. They need no text model.")
    encoder = TemplateEncoder.fit(parts.train, Signal.of(parts.train[0]).measured_on(parts.train))
    shares = ClassWords.shares([str(trial.reference) for trial in parts.train], classes, words)
    return _Fitted(encoder, {"vocab_matrix": shares}, {}, _Parts(*map(encoder.encode, parts)))


def _fit_networks(
    run: "Training", settings: FrontendSettings, parts: _Parts, words: list[str]
) -> _Fitted:
    with needs_extra("frontend"):
        from synapse.frontend.alignment import train_network
        from synapse.frontend.networks import load_thought2text
        from synapse.frontend.refiner import train_refiner
        from synapse.learning.embeddings import embed_texts

    vectors, scores, encoder = embed_texts(words, settings.text_model), {}, None
    if parts.train[0].eeg is not None:
        signal = Signal.of(parts.train[0]).measured_on(parts.train)
        if settings.encoder not in ("eegnet", "channelnet") and Path(settings.encoder).is_dir():
            encoder = load_thought2text(Path(settings.encoder), signal)
        else:
            encoder, scores["encoder"] = train_network(run, *parts[:2], signal, settings)
        parts = _Parts(*map(encoder.encode, parts))
    refiner, scores["refiner"] = train_refiner(run, *parts[:2], words, vectors, settings)
    return _Fitted(encoder, refiner, scores, parts)


def _save(
    run: ModelFolder,
    fitted: _Fitted,
    words: list[str],
    rule: str,
    preparation: Mapping[str, Any] | None,
) -> list[Trial]:
    """Write the front end. Returns the calibration trials with latents in place of EEG."""
    encoder, refiner, scores, (train, validation, calibration) = fitted
    config: dict[str, Any] = {
        "signal": encoder and asdict(encoder.signal),
        "encoder": encoder and asdict(encoder.config),
        "preparation": preparation,
        "words": words,
    }
    arrays = {
        f"{part}.{name}": array
        for part, own in {
            "encoder": encoder.arrays() if encoder else {},
            "refiner": refiner,
        }.items()
        for name, array in own.items()
    }
    frontend = Frontend(config, arrays)
    summary = describe_validation(frontend, validation + calibration)
    report = {"split": rule, "train": len(train), "validation": len(validation), "scores": scores}
    training, sketches = remember(train, validation, calibration, frontend.signal)
    config |= {"report": report | {"validation_summary": summary}, "training": training}
    if run.is_main:
        drop_calibration(run.folder)
    run.save(config, arrays | sketches)
    run.say(f"Saved a front end with {len(words):,} words to {run.folder}.")
    own = frontend.encoder_id
    return [replace(trial, eeg=None, encoder_id=own or trial.encoder_id) for trial in calibration]


def _check_signals(trials: Sequence[Trial]) -> None:
    field = "eeg" if any(trial.eeg is not None for trial in trials) else "latent"
    for needed in (field, "reference"):
        if lacking := [trial for trial in trials if getattr(trial, needed) is None]:
            raise InputError(
                f"{len(lacking):,} of {len(trials):,} trials have no {needed}, the first being "
                f"{lacking[0].id}. Training needs eeg or latent, and the caption as reference."
            )
    sizes = {trial.latent.size for trial in trials if trial.latent is not None}
    if field == "latent" and len(sizes) > 1:
        raise InputError(f"The latents differ in length: {min(sizes)} and {max(sizes)}.")
    if field == "latent" and len({trial.encoder_id for trial in trials} - {None}) > 1:
        raise InputError("The latents come from several encoders. Train on those of one.")


def _fingerprints(trials: Sequence[Trial], settings: FrontendSettings) -> dict[str, str]:
    """Of everything that training reads: the trials, and the files that settings name."""

    def parts(trial: Trial) -> list[Any]:
        about = map(trial.extra.get, ("ch_names", "sfreq", "variant", "image_vector", "image"))
        signal = trial.latent if trial.eeg is None else trial.eeg
        return [signal, trial.stimulus, trial.reference, trial.true_label, *about]

    files = [settings.image_vectors, Path(settings.encoder) / "model.safetensors"]
    return {
        "data": fingerprint(*(part for trial in trials for part in parts(trial))),
        "files": fingerprint(
            *(np.fromfile(file, np.uint8) for file in files if file and file.is_file())
        ),
    }
