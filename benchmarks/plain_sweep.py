"""A plain vectorised Gibbs sampler for a mixture of normals under the additive gamma model, as a baseline.

There are d + 1 gamma processes: one for each group, and one for all. Given the exposures u, a process with
mass m on which the groups put the load l has a Gamma(n, 1 + l) jump for each of its clusters of size n. Its
other jumps are a Gamma(m, 1 + l) total, broken into sticks.
"""

import numpy as np
from scipy import stats

STICKS = 2  # of each process; what they leave is dust, in which an observation opens a cluster


class PlainSweep:
    def __init__(self, model, base, y, group, rng):
        self.y, self.group, self.rng = y, group, rng
        self.mean, self.kappa, self.df, self.scale = (
            np.asarray(x).item() for x in (base.mean, base.kappa, base.df, base.scale)
        )
        self.d = model.d
        self.sizes = np.bincount(group)
        #: Which groups each process feeds, and its mass.
        self.feeds = np.vstack([np.eye(self.d), np.ones(self.d)])
        self.masses = model.a * np.append(np.full(self.d, 1 - model.z), model.z)
        self.new_cluster = stats.t(self.df, self.mean, np.sqrt(self.scale / self.df * (1 + 1 / self.kappa)))
        self.if_new = self.new_cluster.pdf(y)
        self.u = self.sizes / model.a
        self.labels = rng.integers(5, size=len(y))

    def log_target(self, u, table):
        """Of log u given the partition; and the log-weight of each process as each cluster's parent."""
        log_rates = np.log1p(self.feeds @ u)
        possible = table @ (1 - self.feeds.T) == 0
        parents = np.where(possible, np.log(self.masses) - np.outer(table.sum(axis=1), log_rates), -np.inf)
        clusters = np.logaddexp.reduce(parents, axis=1).sum()
        return self.sizes @ np.log(u) - self.masses @ log_rates + clusters, parents

    def rescale(self, table):
        """A Metropolis step along the direction in which the Gibbs step for u hardly moves."""
        proposed = self.u * self.rng.lognormal()
        old, old_parents = self.log_target(self.u, table)
        new, new_parents = self.log_target(proposed, table)
        if self.rng.exponential() < old - new:
            return old_parents
        self.u = proposed
        return new_parents

    def measure(self, table, parents):
        """Each atom's weight in each group, the clusters first; and each group's dust."""
        rates = 1 + self.feeds @ self.u
        parent = np.argmax(parents + self.rng.gumbel(size=parents.shape), axis=1)
        jumps = self.rng.gamma(table.sum(axis=1)) / rates[parent]
        atoms = [jumps[:, None] * self.feeds[parent]]
        left = self.rng.gamma(self.masses) / rates
        for _ in range(STICKS):
            stick = left * self.rng.beta(1, self.masses)
            atoms.append(stick[:, None] * self.feeds)
            left = left - stick
        return np.vstack(atoms), left @ self.feeds

    def normals(self, atoms):
        n = np.bincount(self.labels, minlength=atoms)
        offsets = self.y - self.mean
        shift = np.bincount(self.labels, offsets, atoms) / (self.kappa + n)
        squares = np.bincount(self.labels, offsets**2, atoms) - (self.kappa + n) * shift**2
        variances = (self.scale + squares) / self.rng.chisquare(self.df + n)
        return self.rng.normal(self.mean + shift, np.sqrt(variances / (self.kappa + n))), variances

    def seat(self, weights, dust, means, variances):
        running = normal_densities(self.y, means, variances)
        running *= weights.take(self.group, axis=1)
        for k in range(1, len(running)):  # quicker than cumsum down the columns
            running[k] += running[k - 1]
        dart = self.rng.random(len(self.y)) * (running[-1] + dust[self.group] * self.if_new)
        labels = (running < dart).sum(axis=0)
        in_dust = labels == len(weights)
        labels[in_dust] = len(weights) + np.arange(in_dust.sum())
        self.labels = labels

    def densities(self, points, sweeps):
        """After each sweep, each group's density at the points."""
        if_new = self.new_cluster.pdf(points)
        for _ in range(sweeps):
            used = np.bincount(self.labels) > 0
            self.labels = used.cumsum()[self.labels] - 1
            cells = np.bincount(self.labels * self.d + self.group, minlength=used.sum() * self.d)
            table = cells.reshape(-1, self.d)
            weights, dust = self.measure(table, self.rescale(table))
            totals = weights.sum(axis=0) + dust
            self.u = self.rng.gamma(self.sizes) / totals
            laws = self.normals(len(weights))
            self.seat(weights, dust, *laws)
            yield (weights.T @ normal_densities(points, *laws) + np.outer(dust, if_new)) / totals[:, None]


def normal_densities(x, means, variances):
    """In place, since fresh arrays of this size are dear."""
    constant = means**2 / variances + np.log(2 * np.pi * variances)
    quadratic = np.column_stack([constant, -2 * means / variances, 1 / variances]) / -2
    logs = quadratic @ np.array([np.ones_like(x), x, x**2])
    np.maximum(logs, -80, out=logs)  # an exponential that underflows is slow
    return np.exp(logs, out=logs)
