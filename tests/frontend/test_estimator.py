import pickle

import mne
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from synapse import InputError
from synapse.frontend.estimator import FrontendClassifier


@pytest.fixture(scope="module")
def X(eeg_trials):
    return np.array([trial.eeg for trial in eeg_trials])


@pytest.fixture(scope="module")
def y(eeg_trials):
    return np.array([trial.true_label for trial in eeg_trials])


def as_epochs(X, names=("C3", "Cz", "C4"), types="eeg", tmin=0):
    return mne.EpochsArray(X * 1e-6, mne.create_info(list(names), 64, types), tmin=tmin)


def test_cross_validation_finds_the_signal_and_no_other(X, y):
    assert cross_val_score(FrontendClassifier(), X, y, scoring="roc_auc").min() > 0.95
    assert cross_val_score(FrontendClassifier(), as_epochs(X), y, error_score="raise").min() > 0.9
    shuffled = np.random.default_rng(0).permutation(y)
    assert 0.35 < cross_val_score(FrontendClassifier(), X, shuffled).mean() < 0.65


def test_is_a_last_or_a_middle_step(X, y):
    last = make_pipeline(FunctionTransformer(lambda eeg: eeg * 1e-6), FrontendClassifier())
    search = GridSearchCV(last, {"frontendclassifier__sfreq": [np.int64(64), 128]}, cv=2)
    assert search.fit(X, y).cv_results_["mean_test_score"].min() > 0.9
    middle = make_pipeline(FrontendClassifier(sfreq=64), LogisticRegression())
    assert cross_val_score(middle, X, y, cv=2).min() > 0.9


@pytest.mark.parametrize("training", [None, {"epochs": 8, "batch_size": 16}])
def test_either_encoder_keeps_the_order_of_classes_and_pickles(X, y, training):
    numbers = np.where(y == "face", 10, 2)  # which sort the other way as text
    model = clone(FrontendClassifier(sfreq=64, training=training)).fit(X[:72], numbers[:72])
    assert model.fitted_[0].name == ("eegnet" if training else "templates")
    assert model.classes_.tolist() == [2, 10]
    assert model.score(X[72:], numbers[72:]) > 0.9
    again = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(again.predict_proba(X[72:]), model.predict_proba(X[72:]))


def test_only_good_eeg_channels_of_epochs_are_read(X, y):
    noise = np.random.default_rng(0).normal(0, 10, X.shape)
    names = "C3", "Cz", "C4", "VEOG", "other", "Pz"
    telling = np.concatenate([noise, X[:, [1, 1, 1]]], axis=1)
    epochs = as_epochs(telling, names, ["eeg"] * 4 + ["stim", "eeg"])
    epochs.info["bads"] = ["Pz"]
    assert cross_val_score(FrontendClassifier(), epochs, y, error_score="raise").mean() < 0.65


def test_epochs_that_were_prepared_otherwise_are_matched_or_refused(X, y):
    model = FrontendClassifier().fit(as_epochs(X), y)
    np.testing.assert_array_equal(
        model.predict_proba(as_epochs(X[:, ::-1], ["C4", "Cz", "C3"])),
        model.predict_proba(as_epochs(X)),
    )
    for other, message in [
        (as_epochs(X, tmin=-0.25), "starts -0.25 s"),
        (as_epochs(X + 500), "offset"),
        (as_epochs(X).get_data(), "same unit"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(other)


def test_mistakes_are_named(X, y):
    with pytest.raises(NotFittedError):
        FrontendClassifier().predict(X)
    for eeg, labels, message in [
        (X[:, 0], y, r"shape \(trials, channels, samples\), not \(96, 32\)"),
        (X, y[1:], "each of 96 trials"),
        (X[::2], y[::2], "every trial is house"),
        (X * np.nan, y, "NaN"),
        (X[:0], y[:0], "no trials"),
    ]:
        with pytest.raises(InputError, match=message):
            FrontendClassifier().fit(eeg, labels)


@pytest.mark.filterwarnings("ignore:Montage name", "ignore:::moabb.analysis.results")
@pytest.mark.parametrize("return_epochs", [False, True])
def test_moabb_evaluates_it(tmp_path, monkeypatch, return_epochs):
    """MOABB's fake data is noise. The second subject's targets get a simulated response."""
    for name in ("MNE_DATA", "_MNE_FAKE_HOME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    from moabb.datasets.fake import FakeDataset
    from moabb.evaluations import CrossSessionEvaluation
    from moabb.paradigms import P300

    class Planted(FakeDataset):
        def _get_single_subject_data(self, subject):
            sessions = super()._get_single_subject_data(subject)
            for raw in (raw for runs in sessions.values() for raw in runs.values()):
                targets = raw.get_data()[-1] == self.event_id["Target"]
                response = np.convolve(targets, np.hanning(40))[: raw.n_times] * 2e-5
                raw[1, :] = raw.get_data([1]) + response * (subject == 2)
            return sessions

    dataset = Planted(["Target", "NonTarget"], n_subjects=2, paradigm="p300", seed=0)
    evaluation = CrossSessionEvaluation(
        P300(tmax=1), datasets=[dataset], hdf5_path=str(tmp_path), return_epochs=return_epochs
    )
    results = evaluation.process({"synapse": make_pipeline(FrontendClassifier())})
    noise, planted = results.groupby("subject")["score"].mean()
    assert len(results) == 4
    assert 0.35 < noise < 0.65
    assert planted > 0.9
