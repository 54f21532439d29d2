"""Agreement between clusters and labels. Nothing here is used in training."""

import numpy as np
from scipy.optimize import linear_sum_assignment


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
