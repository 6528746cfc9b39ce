"""From trials to a front end on disk."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from synapse.claims.calibrating import checked_certainty
from synapse.errors import InputError
from synapse.frontend.alignment import Alignment, EegAndTargets, alignment_targets
from synapse.frontend.calibrating import calibrate_frontend, drop_calibration
from synapse.frontend.encoders import EncoderConfig, FrozenEncoder, build_encoder, load_thought2text
from synapse.frontend.frozen import KIND, Frontend
from synapse.frontend.memory import remember
from synapse.frontend.refiner import LatentsAndWords, Refiner, choose_words
from synapse.frontend.settings import FrontendSettings
from synapse.frontend.splits import halve, split_trials
from synapse.frontend.verdict import describe_validation
from synapse.learning.checkpoints import fingerprint, read_manifest
from synapse.learning.embeddings import embed_texts
from synapse.learning.training import Training, arrays_of
from synapse.pipeline import Pipeline
from synapse.recordings.signals import Signal
from synapse.trials import Trial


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
        folder: Gets the front end. Calling again resumes.
        settings: By default, as the environment says.
        preparation: How the trials were cut from recordings, so that others can be cut alike.
        certainty: The share of claims that must be true; by default 0.8.
        pipeline: Gives the graph whose kinds can be claimed.

    Raises:
        InputError: The trials cannot be trained on, or `folder` holds other work.
    """
    folder, settings = Path(folder), settings or FrontendSettings.load()
    checked_certainty(certainty)
    train, held_out, rule = split_trials(trials, settings.seed)
    validation, calibration = halve(held_out)
    _check_signals(train + held_out)
    run = Training(folder, KIND, settings, _fingerprints(train + held_out, settings))
    if run.finished:
        run.say(f"{folder} is already trained on these trials with these settings.")
    else:
        counts = f"{len(train):,} trials to train on and {len(held_out):,} held out"
        run.say(
            f"{counts}, by {rule}." + f" {len(calibration):,} will calibrate." * bool(calibration)
        )
        calibration = _train(run, train, validation, calibration, rule, settings, preparation)
    if run.is_main:
        config = read_manifest(folder, KIND)
        was_set_aside = config.get("training", {}).get("calibration")
        lines = calibrate_frontend(
            folder, calibration if was_set_aside else [], certainty, pipeline
        )
        for line in (*lines, *config["report"].get("validation_summary", ())):
            run.say(line)


def _train(
    run: Training,
    train: list[Trial],
    validation: list[Trial],
    calibration: list[Trial],
    rule: str,
    settings: FrontendSettings,
    preparation: Mapping[str, Any] | None,
) -> list[Trial]:
    """Fit and save the front end. Returns the `calibration` trials with latents in place of EEG."""
    words = choose_words([str(trial.reference) for trial in train], settings.min_count)
    vectors = embed_texts(words, settings.text_model)
    config: dict[str, Any] = {"signal": None, "encoder": None, "preparation": preparation}
    scores, arrays, signal = {}, {}, None

    if train[0].eeg is not None:
        signal = Signal.of(train[0]).measured_on(train)
        if settings.encoder not in ("eegnet", "channelnet") and Path(settings.encoder).is_dir():
            encoder = load_thought2text(Path(settings.encoder), signal)
        else:
            encoder, scores["encoder"] = _train_encoder(run, train, validation, signal, settings)
        train, validation = encoder.encode(train), encoder.encode(validation)
        calibration = calibration and encoder.encode(calibration)
        config |= {"signal": asdict(encoder.signal), "encoder": asdict(encoder.config)}
        arrays = arrays_of(encoder.module, "encoder.")

    def batches(part: Sequence[Trial]) -> LatentsAndWords:
        latents = np.array([trial.latent for trial in part], np.float32)
        return LatentsAndWords(latents, [str(trial.reference) for trial in part], words)

    run.reseed()
    known = batches(train)
    refiner = Refiner(known, vectors, settings)
    scores["refiner"] = run.fit(refiner, known, batches(validation), stage="refiner")
    config["words"], arrays = words, arrays | arrays_of(refiner, "refiner.")
    summary = describe_validation(Frontend(config, arrays), validation + calibration)
    report = {"split": rule, "train": len(train), "validation": len(validation), "scores": scores}
    training, sketches = remember(train, validation, calibration, signal)
    config |= {"report": report | {"validation_summary": summary}, "training": training}
    if run.is_main:
        drop_calibration(run.folder)
    run.save(config, arrays | sketches)
    run.say(f"Saved a front end with {len(words):,} words to {run.folder}.")
    encoder_id = Frontend(config, arrays | sketches).encoder_id
    return [replace(t, eeg=None, encoder_id=encoder_id or t.encoder_id) for t in calibration]


def _train_encoder(
    run: Training,
    train: list[Trial],
    validation: list[Trial],
    signal: Signal,
    settings: FrontendSettings,
) -> tuple[FrozenEncoder, float]:
    targets, source = alignment_targets(train + validation, settings)
    classes = sorted({trial.true_label for trial in train if trial.true_label})
    config = EncoderConfig(settings.encoder, targets.shape[1], classes if len(classes) > 1 else [])
    run.say(f"Aligning {config.name} to {source}, with {len(config.classes)} classes.")
    run.reseed()
    module = build_encoder(config.name, signal, config.n_outputs, len(config.classes))
    module.projector.bias.data = torch.from_numpy(targets[: len(train)].mean(0))
    score = run.fit(
        Alignment(module, settings),
        EegAndTargets(train, signal, targets[: len(train)], config.classes),
        EegAndTargets(validation, signal, targets[len(train) :], config.classes),
        stage="encoder",
    )
    return FrozenEncoder(module, config, signal), score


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
