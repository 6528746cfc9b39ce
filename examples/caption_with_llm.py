"""Caption a file of trials with a chat model: python examples/caption_with_llm.py PROVIDER:MODEL"""

import sys

import synapse
from synapse import sample

chain = synapse.caption_chain(sys.argv[1], without=["exemplars"])
trials = synapse.read_trials(sample.TRIALS)
for trial, caption in zip(trials, chain.batch(trials, {"max_concurrency": 8}), strict=True):
    print(trial.id, caption)
