"""Stream a reply to a prompt of your own: python examples/own_prompt.py PROVIDER:MODEL"""

import sys

import synapse

prompt = "Describe one scene that holds {keywords}. It may help to know:\n{facts}"
chain = synapse.caption_chain(sys.argv[1], prompt=prompt, protected=3)
for piece in chain.stream(["mushroom", "forest", "brown", "train", "moss", "clock"]):
    print(piece, end="", flush=True)
print()
