"""How good the clusters are, with labels and without. Nothing here is used in training."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from lrframe_dscnet.atlas import Atlas
from lrframe_dscnet.spectral import separation


def agreement(clusters: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Accuracy under the best one-to-one matching, normalised mutual information, adjusted Rand."""
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
    from sklearn.metrics.cluster import contingency_matrix

    counts = contingency_matrix(labels, clusters)
    return {
        "accuracy": counts[linear_sum_assignment(counts, maximize=True)].sum() / len(labels),
        "nmi": normalized_mutual_info_score(labels, clusters),
        "ari": adjusted_rand_score(labels, clusters),
    }


def measures(atlas: Atlas, clusters: int) -> dict[str, float]:
    """The jump in the graph's eigenvalues, the mean residual, and the largest cluster's share."""
    return {
        "separation": separation(atlas.eigenvalues, clusters),
        "residual": float(atlas.residuals.mean()),
        "largest_cluster": float((atlas.labels[atlas.entries] == 0).float().mean()),
    }
