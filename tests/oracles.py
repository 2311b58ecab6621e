"""The definitions in dense NumPy, sharing no code with the package."""

import numpy as np
from scipy.linalg import eigh

SIX = ["log1p", "standardised", "pflogpf", "pearson", "sctransform_v1", "sctransform_v2"]
CONTROLS = ["constant", "leaky", "noise", "shuffled", "truth"]
EXTERNAL = ["external", "r_scran", "r_sctransform"]


def log1p(y, target=None):
    depth = y.sum(axis=1, keepdims=True)
    return np.log1p(y * (target or depth.mean()) / depth)


def pflogpf(y):
    return log1p(y) - log1p(y).mean(axis=1, keepdims=True)


def pearson(y, theta=100):
    mu = np.outer(y.sum(axis=1), y.sum(axis=0)) / y.sum()
    return np.clip((y - mu) / np.sqrt(mu + mu**2 / theta), -np.sqrt(len(y)), np.sqrt(len(y)))


def filtered(y):
    y = y[:, (y > 0).sum(axis=0) >= 5]
    return y[y.sum(axis=1) > 0]


def pca(values, n):
    centred = values - values.mean(axis=0)
    if min(values.shape) > 1000:  # where the SVD takes ten times as long
        loadings = eigh(centred.T @ centred, subset_by_index=(values.shape[1] - n, values.shape[1] - 1))[1][:, ::-1]
    elif values.shape[1] > 3 * len(values) > 1800:
        by_cell = eigh(centred @ centred.T, subset_by_index=(len(values) - n, len(values) - 1))[1][:, ::-1]
        loadings = centred.T @ by_cell
        loadings /= np.linalg.norm(loadings, axis=0)
    else:
        loadings = np.linalg.svd(centred, full_matrices=False).Vh[:n].T
    return centred @ loadings, loadings, (centred @ loadings).var(axis=0, ddof=1)


def r_squared(predictors, target):
    design = np.c_[np.ones(len(target)), predictors]
    return 1 - np.var(target - design @ np.linalg.lstsq(design, target)[0]) / np.var(target)


def z_scores(values):
    sd = values.std(axis=0, ddof=1)
    return np.divide(values - values.mean(axis=0), sd, out=np.zeros_like(values), where=sd > 1e-12)
