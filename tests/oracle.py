"""W*² in multiple precision, by the product formula, with nothing from the library."""

import mpmath as mp


def marginal_tail(x, sigma=0):
    return mp.e1(x) if sigma == 0 else mp.gammainc(-sigma, x) / mp.gamma(1 - sigma)


def inverse_tail(r, sigma=0):
    """Newton's method on log U against log x. That is concave, so it converges from the right."""
    t = mp.log(3 + max(0, -mp.log(r)))
    for _ in range(200):
        tail = marginal_tail(mp.exp(t), sigma)
        step = mp.log(tail / r) * tail * mp.gamma(1 - sigma) * mp.exp(sigma * t + mp.exp(t))
        t += step
        if abs(step) < mp.sqrt(mp.eps) / 100 or t < -200:
            return mp.exp(t)
    raise ArithmeticError


def squared_distance(tail, intensity, d, sigma=0):
    """2dM₂ − 2∫ s U⁻¹(U₊(s)) ρ₊(ds), given U₊ and s·ρ₊(s)."""
    total, step = 0, mp.mpf(1) / 12
    for k in range(-42, 60):
        t = k * step
        s = mp.exp(t - mp.exp(-t))
        if s < 60 * d:
            total += step * (1 + mp.exp(-t)) * s * inverse_tail(tail(s), sigma) * intensity(s)
    return 2 * d * (1 - mp.mpf(sigma)) - 2 * total


def shared(weights, sigma=0):
    def intensity(s):
        return sum(w * (s / k) ** -sigma * mp.exp(-s / k) for k, w in weights.items()) / mp.gamma(1 - sigma)

    def tail(s):
        return sum(w * marginal_tail(s / k, sigma) for k, w in weights.items())

    return squared_distance(tail, intensity, sum(k * w for k, w in weights.items()), sigma)


def compound_tail(s, phi, d, sigma=0):
    phi = mp.mpf(phi)
    scale = mp.gamma(phi) / mp.gamma(d * phi) / mp.gamma(1 - sigma)
    return scale * mp.meijerg([[], [phi, 1]], [[d * phi, -sigma, 0], []], s)


def compound(phi, d, sigma=0):
    phi = mp.mpf(phi)

    def intensity(s):
        scale = mp.gamma(phi) / mp.gamma(d * phi) / mp.gamma(1 - sigma)
        return scale * s ** (d * phi) * mp.exp(-s) * mp.hyperu(phi + sigma, d * phi + sigma + 1, s)

    return squared_distance(lambda s: compound_tail(s, phi, d, sigma), intensity, d, sigma)
