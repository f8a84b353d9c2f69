import pymc as pm
import pytensor.tensor as pt


def model(curve, counts, exposure):
    with pm.Model() as pumps:
        index, G = pm.Beta("I", 2, 2), pm.Gamma("G", 1, 1)
        alpha = curve.parameter(index, xp=pt)
        pm.NegativeBinomial("counts", mu=G * exposure, alpha=alpha * G, observed=counts)
    return pumps
