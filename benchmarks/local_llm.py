"""The local decoder on real prompts, by precision and batch size, with its default sampling."""

import argparse
import time
from typing import Any

from synapse.decoders.chat import load_chat_model
from synapse.decoders.llm.settings import LLMSettings
from synapse.runs import read_run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a run file, whose prompts are used")
    parser.add_argument("--trials", type=int, default=32)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments = parser.parse_args()
    prompts = [(record["prompt"], 0) for record in read_run(arguments.run)[: arguments.trials]]
    for bfloat16 in (False, True):
        settings = LLMSettings(llm_bfloat16=bfloat16)
        chat: Any = load_chat_model(f"huggingface:{arguments.model}", settings)
        replies = []
        for chat.batch_size in (16, 1):
            started = time.process_time()
            replies.append({(at, reply.text) for at, reply in chat.complete(prompts)})
            seconds = time.process_time() - started
            print(f"{chat.network.dtype}, {chat.batch_size} at a time: {seconds:.1f} s of CPU")
        print(f"{len(set.intersection(*replies))} of {len(prompts)} replies are the same in both")


if __name__ == "__main__":
    main()
