"""ChannelNet inference at 128 x 440, beside plain eager float32 batches of the same weights."""

import argparse
import time

import numpy as np
import torch

from synapse.frontend.channelnet import ChannelNet
from synapse.frontend.encoders import EncoderConfig, FrozenEncoder
from synapse.recordings.signals import Signal
from synapse.trials import Trial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    eeg = torch.randn(arguments.trials, 128, 440)
    model = ChannelNet()
    # Untrained statistics would let the biases decide the latent, and any two would look alike.
    torch.optim.swa_utils.update_bn([eeg[:2]], model)
    trials = [Trial(eeg=signal.numpy()) for signal in eeg]
    signal = Signal(128, 440, normalised=False).measured_on(trials)
    encoder = FrozenEncoder(model, EncoderConfig("channelnet", 512, []), signal)
    device = next(model.parameters()).device

    @torch.no_grad()
    def eager(size: int) -> np.ndarray:
        return torch.cat([model(batch.to(device))[0].cpu() for batch in eeg.split(size)]).numpy()

    ways = {
        f"eager, batches of {len(eeg)}": lambda: eager(len(eeg)),
        "eager, one at a time": lambda: eager(1),
        "SYNAPSE": lambda: np.array([trial.latent for trial in encoder.encode(trials)]),
    }
    seconds, latents = dict.fromkeys(ways, np.inf), {}
    for _ in range(arguments.rounds):
        for name, way in ways.items():
            started = time.perf_counter()
            latents[name] = torch.from_numpy(way()).double()
            seconds[name] = min(seconds[name], (time.perf_counter() - started) / len(eeg))

    print(f"{device}, {torch.get_num_threads()} threads, best of {arguments.rounds}")
    for name, each in seconds.items():
        print(f"{name:24}{each * 1000:6.0f} ms a trial{each / seconds['SYNAPSE']:6.2f}x")
    plain, *_, ours = latents.values()
    print(f"Lowest cosine to the eager latent: {torch.cosine_similarity(ours, plain).min():.8f}")
    others = torch.cosine_similarity(ours, plain.roll(1, 0))
    print(f"Highest cosine to another trial's: {others.max():.8f}")


if __name__ == "__main__":
    main()
