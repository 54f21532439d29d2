"""The ladder's equations, written out plainly: the tests' oracle and the speed baseline.

It shares no code with `lrframe_ladder`.
"""

import itertools

import torch
import torch.nn.functional as F

EPS = 1e-10


class PlainLadder(torch.nn.Module):
    def __init__(self, widths, lambdas, sigma):
        super().__init__()
        self.lambdas, self.sigma, self.depth = lambdas, sigma, len(widths) - 1
        pairs = list(itertools.pairwise(widths))
        self.W = torch.nn.ParameterList(torch.randn(b, a) / a**0.5 for a, b in pairs)
        self.V = torch.nn.ParameterList(torch.randn(a, b) / b**0.5 for a, b in pairs)
        self.beta = torch.nn.ParameterList(torch.zeros(b) for _, b in pairs)
        self.gamma = torch.nn.Parameter(torch.ones(widths[-1]))
        start = torch.tensor([0.0, 1, 0, 0, 0, 0, 1, 0, 0, 0])
        self.a = torch.nn.ParameterList(start[:, None].repeat(1, width) for width in widths)
        self.running = [(torch.zeros(b), torch.ones(b)) for _, b in pairs]

    def encode(self, x, noise, statistics=None):
        """Logits, each layer's z, and each layer's (mean, variance). `noise(level, z)` is added."""
        h = x + noise(0, x)
        zs, used = [h], []
        for level in range(self.depth):
            p = h @ self.W[level].T
            mean, var = statistics[level] if statistics else (p.mean(0), p.var(0, correction=0))
            z = (p - mean) / torch.sqrt(var + EPS)
            z = z + noise(level + 1, z)
            h = z + self.beta[level]
            h = self.gamma * h if level == self.depth - 1 else torch.relu(h)
            zs.append(z)
            used.append((mean, var))
        return h, zs, used

    def combine(self, level, z, u):
        a = self.a[level]
        m = a[0] * torch.sigmoid(a[1] * u + a[2]) + a[3] * u + a[4]
        v = a[5] * torch.sigmoid(a[6] * u + a[7]) + a[8] * u + a[9]
        return (z - m) * v + m

    def loss(self, labeled, y, unlabeled, labeled_noise=None, unlabeled_noise=None):
        """The total cost and the unweighted denoising costs."""

        def fresh(level, z):
            return self.sigma * torch.randn_like(z)

        logits, _, _ = self.encode(labeled, labeled_noise or fresh)
        top, noisy, _ = self.encode(unlabeled, unlabeled_noise or fresh)
        _, clean, statistics = self.encode(unlabeled, no_noise)
        costs, z_hat = [], None
        for level in range(self.depth, -1, -1):
            u = torch.softmax(top, 1) if level == self.depth else z_hat @ self.V[level].T
            u = (u - u.mean(0)) / torch.sqrt(u.var(0, correction=0) + EPS)
            z_hat = self.combine(level, noisy[level], u)
            rescaled = z_hat
            if level > 0:
                mean, var = statistics[level - 1]
                rescaled = (z_hat - mean) / torch.sqrt(var + EPS)
            costs.insert(0, ((rescaled - clean[level]) ** 2).mean())
        denoising = sum(weight * cost for weight, cost in zip(self.lambdas, costs, strict=True))
        return F.cross_entropy(logits, y) + denoising, costs

    @torch.no_grad()
    def track(self, labeled):
        _, _, statistics = self.encode(labeled, no_noise)
        for kept, new in zip(self.running, statistics, strict=True):
            for old, value in zip(kept, new, strict=True):
                old.lerp_(value, 0.01)


def no_noise(level, z):
    return 0
