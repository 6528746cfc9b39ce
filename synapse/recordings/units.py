"""Whether amplitudes can be those of EEG in microvolts."""

import numpy as np

from synapse.errors import InputError
from synapse.recordings.preparation import Preparation, is_from_first_version

MICROVOLTS = {"v": 1e6, "mv": 1e3, "uv": 1.0, "nv": 1e-3}

_LEAST, _USUAL, _MOST = 0.1, 10.0, 2000.0  # microvolts, of a filtered trial's deviation
_MOST_IN_ONE_CHANNEL = 1e6  # a loose electrode gives far less
_MISTAKES = {
    0: "in microvolts already",
    6: "in volts",
    3: "in millivolts",
    -3: "in nanovolts, or in millivolts that are labelled as volts",
    -6: "in microvolts that are labelled as volts",
}


def microvolts_in(unit: str) -> float | None:
    """How many one of this unit holds, such as 1000 for ``mV``. None if it is no voltage."""
    short = unit.strip().casefold().removesuffix("s").replace("volt", "v")
    for word, letter in {"micro": "u", "μ": "u", "milli": "m", "nano": "n"}.items():
        short = short.replace(word, letter)
    return MICROVOLTS.get(short)


def amplitude_of(eeg: np.ndarray) -> float:
    """The typical deviation in (trials, channels, samples), flat channels apart."""
    deviations = eeg.std(2)
    live = deviations[deviations > 0]
    return float(np.median(live)) if len(live) else 0.0


def gain_for(
    eeg: np.ndarray,
    names: list[str],
    owner: str,
    scale: float | None,
    trained: Preparation | None,
) -> float:
    """What makes filtered trials microvolts: the user's `scale`, 1, or that of the training."""
    if is_from_first_version(trained):  # which trained on any unit, and compares it
        return scale or 1
    gains = [scale] if scale else [1, (trained or {}).get("scale") or 1]
    gain = next((g for g in gains if _LEAST <= amplitude_of(eeg) * g <= _MOST), gains[0])
    _require_microvolts(eeg * gain, names, owner, gain)
    return gain


def _require_microvolts(eeg: np.ndarray, names: list[str], owner: str, gain: float) -> None:
    """Refuse filtered trials (trials, channels, samples) that cannot be EEG."""
    if not (amplitude := amplitude_of(eeg)):
        raise InputError(f"Every channel of {owner} is flat or marked bad.")
    if not _LEAST <= amplitude <= _MOST:
        power = 3 * round(np.log10(_USUAL * gain / amplitude) / 3)
        likely = _MISTAKES.get(power, "in another unit")
        raise InputError(
            f"{owner} has a typical amplitude of {_figure(amplitude)} µV, which cannot be EEG. "
            f"Its values are probably {likely}. If so, give --scale 1e{power} or SYNAPSE_SCALE."
        )
    each = np.median(eeg.std(2), axis=0)
    if each.max() > _MOST_IN_ONE_CHANNEL:
        raise InputError(
            f"{names[each.argmax()]} in {owner} has an amplitude of {_figure(each.max())} µV, "
            "which cannot be EEG. It is probably in another unit. Leave it out with --channels."
        )


def _figure(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.10g}"
