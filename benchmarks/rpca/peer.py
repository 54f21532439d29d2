"""pyrpca, the usual solver."""

import numpy as np


def pyrpca(x):
    """The low-rank and sparse parts of rows (n, m), with its documented weight."""
    from pyrpca import rpca_pcp_ialm

    low_rank, sparse = rpca_pcp_ialm(x.T, 1 / np.sqrt(max(x.shape)), verbose=False)
    return low_rank.T, sparse.T
