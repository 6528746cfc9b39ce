import pytest
import torch
from torch.nn.utils import rnn

from synapse.symbol.network.gru import both_directions


@pytest.mark.parametrize("lengths", [[3, 7, 1, 7, 4], [5], [1, 1]])
def test_states_and_gradients_equal_torchs_own(lengths):
    torch.manual_seed(0)
    gru = torch.nn.GRU(4, 6, bidirectional=True).double()
    captions = [torch.randn(length, 4).double().requires_grad_() for length in lengths]
    words = rnn.pack_sequence(captions, enforce_sorted=False)
    weights = torch.randn(sum(lengths), 2, 6).double()

    def with_gradients(states):
        leaves = [*captions, *gru.parameters()]
        return states, torch.autograd.grad(states, leaves, weights, retain_graph=True)

    expected = gru(words)[0].data.unflatten(-1, (2, -1))
    torch.testing.assert_close(
        with_gradients(both_directions(gru, words)), with_gradients(expected)
    )


def test_it_trains_in_mixed_precision():
    torch.manual_seed(0)
    gru = torch.nn.GRU(4, 6, bidirectional=True)
    words = rnn.pack_sequence([torch.randn(5, 4), torch.randn(2, 4)])
    with torch.autocast("cpu", torch.bfloat16):
        states = both_directions(gru, words)
    rough = torch.autograd.grad(states.sum(), [*gru.parameters()])
    exact = torch.autograd.grad(gru(words)[0].data.sum(), [*gru.parameters()])
    torch.testing.assert_close(rough, exact, atol=0.05, rtol=0.05)
