"""The network against an independent transcription of the paper's equations."""

from itertools import pairwise

import pytest
import torch
import torch.nn.functional as F
import yaml
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.ladder.plain import PlainLadder, no_noise
from lrframe import SemiSupervisedDataModule, registry
from lrframe_ladder import Ladder
from lrframe_ladder.combinators import Gaussian
from lrframe_ladder.layers import Dense
from lrframe_ladder.network import LadderNetwork, Pass

SIGMA = 0.3


def dense(widths):
    layers = [Dense((a,), b) for a, b in pairwise(widths)]
    return LadderNetwork(layers, True, (SIGMA, SIGMA), len(widths), Gaussian)


def twins(widths, lambdas):
    """Both networks with the same random weights; their parameters in pairs, with ours's view."""
    ours, plain = dense(widths).double(), PlainLadder(widths, lambdas, SIGMA).double()
    rungs = ours.rungs[::-1]
    pairs = [
        *zip([level.layer.weight for level in ours.levels], plain.W, strict=True),
        *zip([level.shift for level in ours.levels], plain.beta, strict=True),
        *zip([rung.combinator.weights for rung in rungs], plain.a, strict=True),
        (ours.levels[-1].gain, plain.gamma),
    ]
    pairs = [(mine, theirs, lambda t, like=theirs: t.view_as(like)) for mine, theirs in pairs]
    pairs += [(rung.weight, V, torch.t) for rung, V in zip(rungs[:-1], plain.V, strict=True)]
    assert len(pairs) == len(list(ours.parameters()))
    for mine, theirs, view in pairs:
        mine.data += 0.5 * torch.randn_like(mine)
        theirs.data = view(mine.data).clone()
    return ours, plain, pairs


@given(st.lists(st.integers(2, 9), min_size=2, max_size=5), st.integers(4, 12), st.integers(0, 99))
def test_loss_and_gradients_match(widths, rows, seed):
    torch.manual_seed(seed)
    lambdas = torch.rand(len(widths)).tolist()
    ours, plain, pairs = twins(widths, lambdas)
    labeled, unlabeled = torch.randn(2, rows, widths[0], dtype=torch.float64)
    y = torch.randint(widths[-1], (rows,))

    torch.manual_seed(seed)
    ours.encode(passes := [Pass(labeled, rows), Pass(unlabeled, rows), Pass(unlabeled)], rate=0)
    costs = [cost for _, cost in sorted(ours.costs(*passes[1:]).items())]
    loss = F.cross_entropy(passes[0].h, y) + sum(map(torch.mul, costs, lambdas))
    torch.manual_seed(seed)
    noise = [[SIGMA * torch.randn(rows, w, dtype=torch.float64) for _ in "lu"] for w in widths]
    expected, expected_costs = plain.loss(
        labeled, y, unlabeled, lambda i, _: noise[i][0], lambda i, _: noise[i][1]
    )

    torch.testing.assert_close([loss, *costs], [expected, *expected_costs])
    loss.backward()
    expected.backward()
    for mine, theirs, view in pairs:
        torch.testing.assert_close(view(mine.grad), theirs.grad, rtol=1e-6, atol=1e-6)


def test_a_step_of_the_papers_config_is_the_transcriptions():
    widths, lambdas = [6, 5, 4, 3], [10, 1, 0.3, 0.1]
    options = yaml.safe_load(registry.config("ladder/mnist").read_text())["model"]["init_args"]
    model = Ladder(**options | {"hidden": widths[1:-1], "denoising_weights": lambdas})
    rows = torch.rand(24, 2, 3).numpy(), torch.arange(24).numpy() % 3
    model.attach(data := SemiSupervisedDataModule(labeled=rows))
    model.network, plain, _ = twins(widths, lambdas)
    few, many = (batch := data.draw(0, 9)).values()
    torch.manual_seed(0)
    loss = model.double().training_step(batch)["loss"]
    torch.manual_seed(0)
    noise = [[SIGMA * torch.randn(9, w, dtype=torch.float64) for _ in "lu"] for w in widths]
    labeled, unlabeled = (model.inputs(part["x"]).flatten(1) for part in (few, many))
    noises = (lambda i, _: noise[i][0]), (lambda i, _: noise[i][1])
    assert loss.item() == pytest.approx(plain.loss(labeled, few["y"], unlabeled, *noises)[0].item())


def test_prediction_is_the_clean_pass_with_clean_statistics():
    torch.manual_seed(0)
    ours, plain, _ = twins([5, 7, 3], [1, 1, 1])
    seen, new = torch.randn(2, 20, 5, dtype=torch.float64)
    ours.track(seen, rate=1)
    ours.encode([Pass(seen + 5, 20), Pass(seen - 5)], rate=0)  # training passes leave no trace
    statistics = plain.encode(seen, no_noise)[2]
    torch.testing.assert_close(ours(new).h, plain.encode(new, no_noise, statistics)[0])


def test_starting_values_are_the_papers():
    torch.manual_seed(0)
    ours, plain = dense([400, 100, 10]), PlainLadder([400, 100, 10], [], SIGMA)
    assert ours.levels[0].layer.weight.var().item() == pytest.approx(1 / 400, rel=0.05)
    assert ours.rungs[-1].weight.var().item() == pytest.approx(1 / 100, rel=0.05)
    torch.testing.assert_close(ours.rungs[1].combinator.weights.flatten(0, 1), plain.a[1])
