"""Truths for mixtures that owe nothing to the chains: a sum over all partitions, and simulated ranks."""

from functools import cache

import numpy as np
from scipy import special, stats

import crvdep as cd


def partitions(n):
    """Each as a tuple of labels, in which a new cluster takes the next number."""
    found = [(0,)]
    for _ in range(n - 1):
        found = [(*labels, k) for labels in found for k in range(max(labels) + 2)]
    return found


def predictive(base, points):
    """Student's law of one more point of a cluster, by the textbook update."""
    n, p = points.shape
    centre = points.mean(axis=0) if n else base.mean
    kappa, df, gap = base.kappa + n, base.df + n - p + 1, centre - base.mean
    scale = base.scale + (points - centre).T @ (points - centre) + base.kappa * n / kappa * np.outer(gap, gap)
    return stats.multivariate_t(base.mean + n / kappa * gap, scale * (kappa + 1) / (kappa * df), df=df)


class Enumeration:
    """`posterior_of` takes a table of counts to its species posterior."""

    def __init__(self, posterior_of, y, group, base, d):
        self.y, self.base = np.reshape(y, (len(group), -1)), base
        self.labels = np.array(partitions(len(group)))

        @cache
        def sorted_posterior(columns):
            try:
                return posterior_of(np.transpose(columns))
            except cd.RuledOut:
                return None

        @cache
        def log_likelihood(members):
            points = self.y[list(members)]
            return sum(predictive(base, points[:k]).logpdf(points[k]) for k in range(len(points)))

        self.terms, logs = [], []
        for labels in self.labels:
            clusters = [tuple(np.flatnonzero(labels == k)) for k in range(labels.max() + 1)]
            counts = {own: tuple(np.bincount(np.take(group, own), minlength=d)) for own in clusters}
            clusters.sort(key=counts.get)
            posterior = sorted_posterior(tuple(map(counts.get, clusters)))
            self.terms.append((clusters, posterior))
            logs.append(posterior.log_evidence + sum(map(log_likelihood, clusters)) if posterior else -np.inf)
        self.log_evidence = special.logsumexp(logs)
        self.weights = special.softmax(logs)
        self.n_clusters = self.weights @ (self.labels.max(axis=1) + 1)
        self.similarity = np.tensordot(self.weights, self.labels[:, :, None] == self.labels[:, None], 1)

    def density(self, x):
        @cache
        def at_x(members):
            return predictive(self.base, self.y[list(members)]).pdf(x)

        return sum(
            weight * (posterior.share @ list(map(at_x, clusters)) + np.outer(posterior.unseen, at_x(())))
            for weight, (clusters, posterior) in zip(self.weights, self.terms, strict=True)
            if posterior
        )


BASE = cd.NormalInverseWishart(0, 0.2, 4, 1)


def calibration_ranks(model, sizes, rng):
    """Draw a mixture and its data from the prior, and rank three of its true values among the posterior's.

    They are the first group's density at 0, the last's less the first's at 1, and the number of clusters.
    """
    shares = special.softmax(cd.sample_measure(model, tol=1e-5, rng=rng).log_weights.T, axis=1)
    variances = BASE.scale[0, 0] / rng.chisquare(BASE.df, shares.shape[1])
    laws = stats.norm(rng.normal(0, np.sqrt(variances / BASE.kappa)), np.sqrt(variances))
    atoms = np.concatenate([rng.choice(len(own), n, p=own) for own, n in zip(shares, sizes, strict=True)])
    y = rng.normal(laws.mean()[atoms], laws.std()[atoms])
    posterior = cd.mixture_posterior(model, y, np.repeat(np.arange(len(sizes)), sizes), base=BASE, rng=rng)

    def summaries(heights):
        return np.stack([heights[..., 0, 0], heights[..., -1, 1] - heights[..., 0, 1]], axis=-1)

    true = summaries(shares @ laws.pdf([[0], [1]]).T)
    ranks = np.mean(summaries(posterior.density_draws([0, 1])) < true, axis=(0, 1))
    clusters = np.array([int(draw.labels.max()) + 1 for draw in posterior._draws])
    k = len(set(atoms))
    return np.r_[ranks, np.mean(clusters < k) + rng.random() * np.mean(clusters == k)]
