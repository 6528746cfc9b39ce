"""The front end's encoder as a scikit-learn classifier."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import mne
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from synapse.errors import InputError
from synapse.frontend import templates
from synapse.frontend.choosing import choose_encoder
from synapse.frontend.encoders import FrozenEncoder, TemplateEncoder, restore_encoder
from synapse.frontend.frozen import KIND
from synapse.frontend.settings import FrontendSettings
from synapse.frontend.splits import split_trials
from synapse.recordings.channels import EEG, Channel, kinds_of, no_eeg
from synapse.recordings.signals import Signal
from synapse.trials import Trial


class FrontendClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The encoder that `synapse train` would fit, without words, calibration or a folder.

    `X` is an array (trials, channels, samples) in any one unit, or `mne.Epochs`, of which the good
    EEG channels are taken. It is filtered and cut already. Methods raise `InputError` for EEG that
    was not prepared as that of `fit` was.

    Args:
        encoder: "auto", "templates", "eegnet", "channelnet" or ``module:name``.
        sfreq: The rate of an array, in hertz. Without it, the EEG is taken to end near 30 Hz.
        training: Further fields of `FrontendSettings`, such as ``{"epochs": 20, "seed": 1}``.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.

    Example:
        >>> cross_val_score(FrontendClassifier(sfreq=128), X, y, scoring="roc_auc")
    """

    def __init__(
        self,
        encoder: str = "auto",
        sfreq: float | None = None,
        training: Mapping[str, Any] | None = None,
    ) -> None:
        self.encoder, self.sfreq, self.training = encoder, sfreq, training

    def fit(self, X: Any, y: Any) -> Self:
        """Train the encoder. Templates use every trial, and a network holds a tenth out.

        Args:
            X: The EEG.
            y: Each trial's class, of any type.

        Returns:
            This classifier.

        Raises:
            InputError: The EEG, the labels or a setting cannot be used.
        """
        trials = self._trials(X)
        if np.shape(y) != (len(trials),):
            raise InputError(
                f"y needs a label for each of {len(trials)} trials, not {np.shape(y)}."
            )
        check_classification_targets(y)
        classes, numbers = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"y needs two classes or more, and every trial is {classes[0]}.")
        names = [str(label) for label in classes]
        trials = [
            replace(trial, true_label=names[number], reference=names[number])
            for trial, number in zip(trials, numbers, strict=True)
        ]
        settings = FrontendSettings.load(**{"encoder": self.encoder, **(self.training or {})})
        name, _ = choose_encoder(trials, settings)
        signal = Signal.of(trials[0]).measured_on(trials)
        encoder: FrozenEncoder
        if name == templates.NAME:
            encoder = TemplateEncoder.fit(trials, signal)
        else:
            encoder = _fit_network(trials, numbers, signal, settings.replace(encoder=name))
        # Arrays can be pickled, which some of braindecode's modules cannot.
        self.fitted_ = encoder.config, encoder.signal, encoder.arrays()
        self.classes_, self._columns = classes, list(map(encoder.config.classes.index, names))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`: (trials, classes)."""
        return self._outputs(X)[1][:, self._columns]

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest of `classes_`: (trials,)."""
        best = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[best])

    def transform(self, X: Any) -> np.ndarray:
        """The latents (trials, n_outputs), for a later step of a `Pipeline`."""
        return self._outputs(X)[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _outputs(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        return restore_encoder(*self.fitted_).outputs(self._trials(X))

    def _trials(self, X: Any) -> list[Trial]:
        # scikit-learn's splitters turn Epochs into a list of them.
        parts = X if isinstance(X, list | tuple) and X else [X]
        if all(isinstance(part, mne.BaseEpochs) for part in parts):
            signals = [signal for part in parts for signal in _of_epochs(part)]
        else:
            rate = None if self.sfreq is None else float(self.sfreq)
            signals = [(eeg, {"sfreq": rate}) for eeg in _as_array(X)]
        if not signals:
            raise InputError("X holds no trials.")
        return [Trial(str(row), eeg=eeg, extra=about) for row, (eeg, about) in enumerate(signals)]


def _as_array(X: Any) -> np.ndarray:
    wanted = "X must be mne.Epochs or numbers of the shape (trials, channels, samples)"
    if isinstance(X, mne.io.BaseRaw):
        raise InputError(f"{wanted}. Cut the Raw into Epochs first.")
    try:
        eeg = np.asarray(X, np.float32)
    except (TypeError, ValueError):
        raise InputError(f"{wanted}.") from None
    if eeg.ndim != 3 or 0 in eeg.shape[1:]:
        raise InputError(f"{wanted}, not {eeg.shape}.")
    return eeg


def _of_epochs(epochs: mne.BaseEpochs) -> list[tuple[np.ndarray, dict[str, Any]]]:
    """In microvolts, with what `Signal` compares. All stay in order, since `y` does."""
    info, names = epochs.info, epochs.ch_names
    kinds = kinds_of(list(map(Channel, names, epochs.get_channel_types())))
    rows = [row for row, name in enumerate(names) if kinds[row] == EEG and name not in info["bads"]]
    if not rows:
        raise no_eeg("X", names)
    about = {
        "ch_names": [names[row] for row in rows],
        "sfreq": info["sfreq"],
        "times": epochs.times,
    }
    if info["highpass"] and info["lowpass"] < info["sfreq"] / 2:
        about["variant"] = f"{info['highpass']:g}-{info['lowpass']:g} Hz"
    eeg = epochs.get_data(rows, verbose=False) * 1e6
    return [(trial, about) for trial in eeg.astype(np.float32)]


def _fit_network(
    trials: list[Trial], numbers: np.ndarray, signal: Signal, settings: FrontendSettings
) -> FrozenEncoder:
    """With no captions to embed, the latent aligns to the class."""
    from synapse.frontend.alignment import train_network
    from synapse.learning.training import Training

    aligned = [
        replace(trial, extra={**trial.extra, "image_vector": target})
        for trial, target in zip(trials, np.eye(numbers.max() + 1)[numbers], strict=True)
    ]
    train, validation, _ = split_trials(aligned, settings.seed)
    with TemporaryDirectory() as folder:
        run = Training(Path(folder), KIND, settings, {})
        return train_network(run, train, validation, signal, settings)[0]
