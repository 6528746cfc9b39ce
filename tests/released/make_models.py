"""Writes models.tar.xz: tiny models from simulated data, with what version 0.1.0 made of them.

It runs on the code of commit ab8ddfc, whose module names it uses.
"""

import json
import tarfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import safetensors.torch
import torch
import transformers
from synapse.symbol.datasets import Dataset
from synapse.symbol.planted import write_planted

from synapse.frontend import load_frontend
from synapse.frontend.channelnet import ChannelNet
from synapse.frontend.settings import FrontendSettings
from synapse.frontend.train import train_frontend
from synapse.symbol.recipes import load_recipe
from synapse.symbol.train import train_symbol
from synapse.trial_files import read_trials

CAPTIONS = {"house": "A red house with a garden.", "face": "A smiling face."}
CHANNELS, SAMPLES = 16, 132  # large enough for 0.1.0 to use Winograd's method
random = np.random.default_rng(0)


def text_model():
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "house", "garden", "face"]
    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(words), num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained("text")
    transformers.BertTokenizer({word: at for at, word in enumerate(words)}).save_pretrained("text")


def thought2text(eeg):
    """Random weights that repeat, so that their 20 MB compress."""
    model = ChannelNet(CHANNELS, SAMPLES, 4)
    for weight in model.parameters():
        repeating = np.resize(weight.detach().flatten()[:211].numpy(), weight.shape)
        weight.data = torch.from_numpy(repeating)
    torch.optim.swa_utils.update_bn([torch.from_numpy(eeg)], model)
    Path("t2t").mkdir()
    safetensors.torch.save_file(model.state_dict(), "t2t/model.safetensors")
    config = {"input_height": CHANNELS, "input_width": SAMPLES, "embedding_size": 4}
    Path("t2t/config.json").write_text(json.dumps(config))


def front_ends():
    labels = ["house", "face"] * 8
    eeg = random.integers(-3, 4, (len(labels), CHANNELS, SAMPLES)).astype(np.float32)
    eeg[::2, 1] += 3
    truth = {"true_label": labels, "reference": [CAPTIONS[label] for label in labels]}
    np.savez("out/eeg.npz", eeg=eeg, sfreq=128.0, **truth)
    np.savez("out/latent.npz", latent=eeg[:, 1, :4], **truth)
    thought2text(eeg)
    for name, encoder, source in [
        ("eegnet", "eegnet", "eeg"),
        ("channelnet", "t2t", "eeg"),
        ("refiner", "eegnet", "latent"),
    ]:
        trials = read_trials(f"out/{source}.npz")
        settings = FrontendSettings(encoder=encoder, text_model="text", epochs=3, batch_size=4)
        train_frontend(trials, f"out/{name}", settings)
        made = load_frontend(f"out/{name}").apply(trials)
        outputs = {f: [getattr(t, f) for t in made] for f in ("latent", "keywords", "scores")}
        np.savez(f"out/{name}_outputs.npz", label=[t.label or "" for t in made], **outputs)


def symbol():
    write_planted(Path("planted"))
    words = sorted(set(Path("planted/train_caps.txt").read_text().lower().split()))
    lines = (f"{word} {' '.join(map(str, random.normal(size=8)))}\n" for word in words)
    Path("vectors.txt").write_text("".join(lines))
    tiny = {"width": 8, "graph_hidden": 4, "epochs": 2, "memory": 20, "learning_rate": 0.01}
    recipe = load_recipe("paper", word_vectors="vectors.txt", hubness=0.5, **tiny)
    dataset = Dataset(Path("planted"))
    model = train_symbol(*dataset.for_training(recipe.backbone), Path("out/symbol"), recipe)
    test = dataset.pairs("test")
    np.savez(
        "out/symbol_outputs.npz",
        images=model.embed_images(test).as_candidates(),
        captions=model.embed_texts(model.prepare(test.captions)).as_candidates(),
    )


archive = Path(__file__).with_name("models.tar.xz").resolve()
with TemporaryDirectory() as folder, chdir(folder), tarfile.open(archive, "w:xz") as tar:
    torch.manual_seed(0)
    Path("out").mkdir()
    text_model()
    front_ends()
    symbol()
    tar.add("out", ".")
