"""Knowing a trial by its samples as they were recorded.

Its own `eeg` differs a little when it is cut from epochs, or from a cropped copy of the recording.
"""

import numpy as np

from synapse.learning.sketches import sketch
from synapse.trials import Trial

ORIGIN = "recorded_sketch"  # in a trial's extra


def origin_of(samples: np.ndarray) -> list[float]:
    """The sketch of (channels, samples), whatever baseline was taken from them."""
    centred = samples - samples.mean(1, keepdims=True)
    return list(map(float, sketch([Trial(latent=centred.ravel())])[0]))
