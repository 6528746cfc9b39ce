"""The model and the scores against plain loops over the paper's equations."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize
from torch.testing import assert_close

from synapse.errors import InputError
from synapse.symbol.network.encoders import AttentionPool
from synapse.symbol.network.losses import contrastive_loss, total_loss
from synapse.symbol.network.model import Sizes, Symbol
from synapse.symbol.recall import Ranks
from synapse.symbol.recipes import load_recipe


@pytest.fixture
def model():
    torch.manual_seed(0)
    model = Symbol(load_recipe("paper", width=8, graph_hidden=6), Sizes(5, 4, 9, 7)).eval()
    model.branch.graph.uniform_()
    model.branch.word_vectors.normal_()
    return model


def test_the_paper_preset_is_section_4_2():
    r = load_recipe("paper")
    assert (r.width, r.graph_hidden, r.concepts, r.neighbours, r.hubness) == (1024, 512, 300, 3, 0)
    assert (r.sharpness, r.alpha, r.beta, r.margin, r.dropout) == (10, 0.35, 0.75, 0.2, 0.4)
    assert (r.fused_weight, r.instance_weight, r.consensus_weight, r.kl_weight) == (3, 5, 1, 2)
    assert (r.batch_size, r.learning_rate, r.epochs, r.schedule) == (128, 2e-4, 30, "step")


def test_attention_pooling_ignores_padding():
    pool, items = AttentionPool(4, 0.0), torch.randn(3, 4)
    weights = torch.stack([items.mean(0) @ pool.query[1].weight.T @ item for item in items])
    padded = torch.cat([items, torch.zeros(2, 4)])[None]
    assert_close(pool(padded, torch.arange(5)[None] < 3)[0], weights.softmax(0) @ items)


def test_projection_fusion_and_loss(model):
    branch, (v, t) = model.branch, normalize(torch.randn(2, 4, 8), dim=-1)
    labels = torch.rand(4, 7) < 0.4
    hidden = (branch.graph @ branch.word_vectors @ branch.first.weight.T).relu()
    z = normalize(branch.graph @ hidden @ branch.second.weight.T)
    a_v = (10 * v @ branch.image_query.weight @ z.T).softmax(1)
    a_t = 0.35 * (10.0 * labels).softmax(1)
    a_t = a_t + 0.65 * (10 * t @ branch.text_query.weight @ z.T).softmax(1)
    v_c, t_c = normalize(a_v @ z), normalize(a_t @ z)
    v_f, t_f = normalize(0.75 * v + 0.25 * v_c), normalize(0.75 * t + 0.25 * t_c)

    images = model.fuse_images(v, model.concepts())
    texts = model.fuse_texts(t, model.concepts(), labels)
    assert_close(tuple(images), (v_f, v, v_c, a_v))
    assert_close(tuple(texts), (t_f, t, t_c, a_t))

    name = torch.tensor([0, 0, 1, 2])  # two captions of one image are no negatives

    def rank(left, right):
        return sum(
            max((0.2 - a[i] @ b[i] + a[i] @ b[j]).relu() for j in range(4) if name[j] != name[i])
            for i in range(4)
            for a, b in [(left, right), (right, left)]
        )

    summed = 3 * rank(v_f, t_f) + 5 * rank(v, t) + rank(v_c, t_c)
    summed = summed + 2 * (a_t * (a_t / a_v).log()).sum()
    loss = total_loss(model.recipe, images, texts, torch.arange(4), name[:, None] == name)
    assert_close(loss, summed / 4)


@pytest.mark.parametrize("temperature", [0.1, 0.001])
def test_the_contrastive_loss_is_cross_entropy_both_ways(temperature):
    scores, owner = torch.rand(5, 5), torch.arange(5)
    logits = scores / temperature
    expected = sum(torch.nn.functional.cross_entropy(way, owner) for way in (logits, logits.T))
    assert_close(contrastive_loss(scores, owner, torch.eye(5).bool(), temperature), expected)


@given(st.lists(st.integers(1, 6), min_size=2, max_size=20), st.integers(0, 99))
def test_recalls_equal_those_of_a_sort_with_uneven_caption_counts(counts, seed):
    random, owner = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    images, captions = random.normal(size=(len(counts), 3)), random.normal(size=(len(owner), 3))
    scores = images @ captions.T
    expected = {}
    for k in (1, 5, 10):
        found = [i in owner[np.argsort(-row)[:k]] for i, row in enumerate(scores)]
        expected[f"image_to_text_r{k}"] = 100 * np.mean(found)
        found = [i in np.argsort(-row)[:k] for i, row in zip(owner, scores.T, strict=True)]
        expected[f"text_to_image_r{k}"] = 100 * np.mean(found)
    expected["mean_recall"] = np.mean(list(expected.values()))
    summary = Ranks.of(images, captions, (np.arange(len(counts)), owner)).summary()
    assert {name: summary[name] for name in expected} == pytest.approx(expected)


def test_a_collapsed_model_scores_nothing():
    same, groups = np.ones((100, 2)), np.arange(100)
    summary = Ranks.of(same, same, (groups, groups)).summary()
    assert summary["mean_recall"] == 0
    assert summary["chance_mean_recall"] == pytest.approx(16 / 3)


def test_cocos_1k_protocol_is_the_mean_of_five_folds():
    random, groups = np.random.default_rng(0), np.arange(5000)
    images = random.normal(size=(5000, 8))
    captions = images + random.normal(size=images.shape)

    def recall(rows, protocol):
        numbers = groups[: len(images[rows])]
        return Ranks.of(images[rows], captions[rows], (numbers, numbers), protocol).mean_recall()

    folds = [recall(slice(start, start + 1000), "all") for start in range(0, 5000, 1000)]
    assert recall(slice(None), "1k") == pytest.approx(np.mean(folds))
    assert recall(slice(None), "5k") < min(folds)
    with pytest.raises(InputError, match="multiple of 1,000"):
        recall(slice(1500), "1k")
