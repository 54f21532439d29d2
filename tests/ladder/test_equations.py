"""The network against an independent transcription of the paper's equations."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.ladder.plain import PlainLadder, no_noise
from lrframe_ladder.network import LadderNetwork

SIGMA = 0.3


def twins(widths, lambdas):
    """Both networks with the same random weights, and their parameters in pairs."""
    ours, plain = (
        LadderNetwork(widths, SIGMA).double(),
        PlainLadder(widths, lambdas, SIGMA).double(),
    )
    pairs = [
        *zip([layer.weight for layer in ours.layers], plain.W, strict=True),
        *zip([layer.shift for layer in ours.layers], plain.beta, strict=True),
        *zip(ours.decoder, plain.V, strict=True),
        *zip(ours.combinators, plain.a, strict=True),
        (ours.layers[-1].gain, plain.gamma),
    ]
    assert len(pairs) == len(list(ours.parameters()))
    for mine, theirs in pairs:
        mine.data += 0.5 * torch.randn_like(mine)
        theirs.data = mine.data.reshape(theirs.shape).clone()
    return ours, plain, pairs


@given(st.lists(st.integers(2, 9), min_size=2, max_size=5), st.integers(4, 12), st.integers(0, 99))
def test_loss_and_gradients_match(widths, rows, seed):
    torch.manual_seed(seed)
    lambdas = torch.rand(len(widths)).tolist()
    ours, plain, pairs = twins(widths, lambdas)
    labeled, unlabeled = torch.randn(2, rows, widths[0], dtype=torch.float64)
    y = torch.randint(widths[-1], (rows,))

    torch.manual_seed(seed)
    logits, costs = ours.semi_supervised(labeled, unlabeled, rows)
    loss = F.cross_entropy(logits, y) + sum(w * c for w, c in zip(lambdas, costs, strict=True))
    torch.manual_seed(seed)
    noise = [SIGMA * torch.randn(rows, 2, width, dtype=torch.float64) for width in widths]
    expected, expected_costs = plain.loss(
        labeled, y, unlabeled, lambda i, _: noise[i][:, 0], lambda i, _: noise[i][:, 1]
    )

    torch.testing.assert_close([loss, *costs], [expected, *expected_costs])
    loss.backward()
    expected.backward()
    for mine, theirs in pairs:
        torch.testing.assert_close(mine.grad.view_as(theirs), theirs.grad, rtol=1e-6, atol=1e-6)


def test_prediction_is_the_clean_pass_with_clean_statistics():
    torch.manual_seed(0)
    ours, plain, _ = twins([5, 7, 3], [1, 1, 1])
    seen, new = torch.randn(2, 20, 5, dtype=torch.float64)
    ours.semi_supervised(seen + 5, seen - 5, 20)  # noisy passes must leave no trace
    ours.track(seen, rate=1)
    statistics = plain.encode(seen, no_noise)[2]
    torch.testing.assert_close(ours(new), plain.encode(new, no_noise, statistics)[0])


def test_starting_values_are_the_papers():
    torch.manual_seed(0)
    ours, plain = LadderNetwork([400, 100, 10], SIGMA), PlainLadder([400, 100, 10], [], SIGMA)
    assert ours.layers[0].weight.var().item() == pytest.approx(1 / 400, rel=0.05)
    assert ours.decoder[0].var().item() == pytest.approx(1 / 100, rel=0.05)
    torch.testing.assert_close(ours.combinators[1].flatten(0, 1), plain.a[1])
