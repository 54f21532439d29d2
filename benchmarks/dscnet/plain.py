"""A plain transcription of DSC-Net's fine-tuning and clustering, as a yardstick for time."""

from itertools import pairwise

import numpy as np
import torch
from scipy.sparse.linalg import svds
from sklearn.cluster import SpectralClustering
from torch import nn

# channels, a, lambda_2, start of C, steps, rho, d, power
PAPER = {
    "orl": ([1, 3, 3, 5], 0.5, 0.2, 0.0, 700, 0.2, 3, 1),
    "coil20": ([1, 15], 1.0, 150.0, 1e-8, 30, 0.04, 12, 8),
}


def pretrain(name, x, steps=1500):
    """An autoencoder for images (n, 1, 32, 32), in place of the authors' weights."""
    channels = PAPER[name][0]
    encoder, decoder = [], []
    for a, b in pairwise(channels):
        encoder += [nn.Conv2d(a, b, 3, 2, 1), nn.ReLU()]
        decoder = [nn.ConvTranspose2d(b, a, 3, 2, 1, output_padding=1), nn.ReLU(), *decoder]
    network = nn.Sequential(nn.Sequential(*encoder), nn.Sequential(*decoder))
    nn.init.constant_(decoder[-2].bias, float(x.mean()))  # or the last ReLU may start dead
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(steps):
        batch = x[torch.randint(len(x), (32,))]
        optimizer.zero_grad()
        (network(batch) - batch).square().sum().backward()
        optimizer.step()
    return network


def finetune(name, network, x):
    _, a, weight, start, steps, *_ = PAPER[name]
    encoder, decoder = network
    c = torch.full((len(x), len(x)), start, requires_grad=True)
    optimizer = torch.optim.Adam([*network.parameters(), c], 1e-3)
    for _ in range(steps):
        z = encoder(x)
        expressed = (c @ z.flatten(1)).view_as(z)
        loss = a * (x - decoder(expressed)).square().sum() + c.square().sum()
        optimizer.zero_grad()
        (loss + weight / 2 * (z - expressed).square().sum()).backward()
        optimizer.step()
    return c.detach().numpy()


def cluster(name, c, clusters):
    rho, dimension, power = PAPER[name][-3:]
    kept = np.zeros(c.shape)
    for j, column in enumerate(c.T):
        order = np.argsort(-abs(column))
        mass = abs(column[order]).cumsum()
        largest = order[: np.searchsorted(mass, rho * mass[-1]) + 1]
        kept[largest, j] = column[largest]
    kept = (kept + kept.T) / 2
    if name == "coil20":
        np.fill_diagonal(kept, 1)
    u, s, _ = svds(kept, dimension * clusters + 1, random_state=0)
    e = u * np.sqrt(s)
    e /= np.linalg.norm(e, axis=1, keepdims=True) + 1e-12
    spectral = SpectralClustering(clusters, affinity="precomputed", assign_labels="discretize")
    return spectral.fit_predict(np.maximum(e @ e.T, 0) ** power)
