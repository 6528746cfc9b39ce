"""ChannelNet inference at 128 x 440, beside the other ways that torch can run the same weights."""

import argparse
import copy
import time
from typing import Any

import numpy as np
import torch

from synapse.frontend.channelnet import ChannelNet
from synapse.frontend.encoders import EncoderConfig
from synapse.frontend.networks import NetworkEncoder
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
    plain = copy.deepcopy(model).eval()
    encoder = NetworkEncoder(model, EncoderConfig("channelnet", 512, []), signal)
    device = next(model.parameters()).device
    compiled = torch.compile(model)

    @torch.no_grad()
    def run(module: Any, bfloat16: bool = False) -> np.ndarray:
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            return module(eeg.to(device))[0].float().cpu().numpy()

    ways = {
        "plain": lambda: run(plain.to(device)),
        "SYNAPSE": lambda: np.array([trial.latent for trial in encoder.encode(trials)]),
        "with torch.compile": lambda: run(compiled),
        "with bfloat16": lambda: run(model, bfloat16=True),
    }
    seconds, latents = dict.fromkeys(ways, np.inf), {}
    for _ in range(arguments.rounds):
        for name, way in ways.items():
            started = time.process_time()
            latents[name] = torch.from_numpy(way()).double()
            seconds[name] = min(seconds[name], (time.process_time() - started) / len(eeg))

    print(f"{device}, {torch.get_num_threads()} threads, best of {arguments.rounds}")
    for name, each in seconds.items():
        cosine = torch.cosine_similarity(latents[name], latents["plain"]).min()
        print(f"{name:20}{each * 1000:6.0f} ms of CPU a trial; lowest cosine to plain {cosine:.8f}")


if __name__ == "__main__":
    main()
