"""The local decoder beside `generate` from transformers, on the same real prompts, both greedy."""

import argparse
import time
from typing import Any

from synapse.decoders.chat import load_chat_model
from synapse.decoders.llm.local import LOCAL_MAX_TOKENS
from synapse.decoders.llm.settings import LLMSettings
from synapse.runs import read_run


def generate(chat: Any, prompts: list[str], batch_size: int) -> list[str]:
    """The usual recipe, with left padding and a stop at the first full stop or line break."""
    tokenizer, model = chat.tokenizer, chat.generator.model
    tokenizer.padding_side = "left"
    stops = [tokenizer.eos_token_id, *(tokenizer.encode(end)[-1] for end in (".", '."', "\n"))]
    replies = []
    for start in range(0, len(prompts), batch_size):
        chats = [[{"role": "user", "content": p}] for p in prompts[start : start + batch_size]]
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        ).to(model.device)
        tokens = model.generate(
            **inputs, max_new_tokens=LOCAL_MAX_TOKENS, do_sample=False, eos_token_id=stops
        )
        new = tokens[:, inputs["input_ids"].shape[1] :]
        replies += tokenizer.batch_decode(new, skip_special_tokens=True)
    return replies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a run file, whose prompts are used")
    parser.add_argument("--trials", type=int, default=32)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[16, 1], help="of generate")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments = parser.parse_args()
    prompts = [record["prompt"] for record in read_run(arguments.run)[: arguments.trials]]
    settings = LLMSettings(llm_temperature=0)
    chat: Any = load_chat_model(f"huggingface:{arguments.model}", settings)
    chat.generator.no_repeats = False  # transformers' own rule would also forbid the prompt's words
    generate(chat, ["Say hello."], 1)  # warms up

    started = time.perf_counter()
    ours = dict(chat.complete([(prompt, 0) for prompt in prompts]))
    seconds = time.perf_counter() - started
    print(f"synapse: {seconds:.1f} s for {len(prompts)} prompts")
    for batch_size in arguments.batch_sizes:
        started = time.perf_counter()
        theirs = generate(chat, prompts, batch_size)
        baseline = time.perf_counter() - started
        pairs = [sorted((ours[at].text, text), key=len) for at, text in enumerate(theirs)]
        same = sum(longer.startswith(shorter) for shorter, longer in pairs)
        print(
            f"generate, {batch_size} at a time: {baseline:.1f} s ({baseline / seconds:.1f}x); "
            f"{same} replies agree as far as both go"
        )


if __name__ == "__main__":
    main()
