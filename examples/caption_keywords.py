"""From keywords to a caption, with no model. Run `synapse ingest` and `synapse index` first."""

import synapse

chain = synapse.caption_chain()
print(chain.invoke(["dog", "grass", "cheese", "park", "running", "ball", "piano"]))
