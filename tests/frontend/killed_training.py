"""Trains `whole` in one go and `killed` in many. Forking saves importing torch each time."""

import os
import random
import signal
import sys
import traceback
from pathlib import Path

import braindecode.models  # noqa: F401
import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook
from transformers import AutoTokenizer, CLIPModel  # noqa: F401

from synapse.errors import InputError
from synapse.frontend import load_frontend
from synapse.frontend.settings import FrontendSettings
from synapse.frontend.train import train_frontend
from synapse.keywords.parts_of_speech import tagged_lemmas
from synapse.trial_files import read_trials

torch.set_num_threads(1)
tagged_lemmas("loads the lexicons")
trials = read_trials("trials.npz")


def train(folder, moments=-1, **given):
    """Train in a child, which SIGKILL ends after so many optimiser steps and file operations."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    def count(*_):
        nonlocal moments
        moments -= 1
        if moments == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def count_writes(event, arguments):
        writes = event in ("os.rename", "os.remove") or (event == "open" and arguments[1] != "r")
        if writes and str(arguments[0]).startswith(folder):
            count()

    sys.addaudithook(count_writes)
    register_optimizer_step_pre_hook(count)
    usual = {"text_model": sys.argv[1], "epochs": 3, "batch_size": 12, "accelerator": "cpu"}
    try:
        train_frontend(trials, folder, FrontendSettings(**usual | given))
    except BaseException as error:
        traceback.print_exc()
        os._exit(2 if isinstance(error, InputError) else 1)
    os._exit(0)


assert train("whole") == 0
before = Path("whole/model.json").read_bytes()
assert train("whole", 14, seed=1, overwrite=True) == -signal.SIGKILL
assert load_frontend("whole").vocabulary and Path("whole/model.json").read_bytes() == before

assert train("killed", 8) == -signal.SIGKILL
assert train("killed", seed=1) == 2, "a stopped training must refuse other settings"
with pytest.raises(InputError, match="no trained front end"):
    load_frontend("killed")
random.seed(0)
while status := train("killed", random.randint(1, 16)):
    assert status == -signal.SIGKILL
