"""A small local model answers from a retriever, then from a tool. It needs the `local` extra."""

from langchain_core.runnables import RunnableParallel, RunnablePassthrough
from transformers import pipeline

import synapse

generate = pipeline("text-generation", "HuggingFaceTB/SmolLM2-135M-Instruct")


def as_text(documents):
    return "\n".join(f"{document.page_content}." for document in documents)


def answer(given):
    prompt = "{facts}\n\nUse the text above to answer in one sentence. {question}".format(**given)
    [reply] = generate([{"role": "user", "content": prompt}], do_sample=False, max_new_tokens=30)
    return f"{prompt}\nAnswer: {reply['generated_text'][-1]['content']}\n"


with synapse.Pipeline() as stores:
    facts = synapse.FactRetriever(pipeline=stores, k=3) | as_text
    chain = RunnableParallel(facts=facts, question=RunnablePassthrough()) | answer
    print(chain.invoke("Where is a boat found?"))

    _, paths, _ = synapse.graph_tools(stores)
    why = paths.invoke({"start": "dog", "end": "grass"})
    print(answer({"facts": why, "question": "Where are both a dog and grass found?"}))
