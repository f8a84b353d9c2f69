"""The data that the book uses."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .counts import EventCounts
from .species import read_species
from .survival import Trial

if TYPE_CHECKING:
    import pandas


def leukaemia() -> Trial:
    """Weeks in remission, whether a relapse ended them, and the arm, for 42 children with acute leukaemia.

    The trial compared 6-mercaptopurine with a placebo. The values are those of `load_leukemia` in lifelines
    0.30.3, by Cameron Davidson-Pilon (MIT licence).

    Returns
    -------
    Trial
        A named tuple of the arrays `time`, `event` and `group`.

    See Also
    --------
    crvdep.survival_posterior : Takes these three.

    References
    ----------
    Freireich and others (1963). The effect of 6-mercaptopurine on the duration of steroid-induced
    remissions in acute leukemia. Blood 21(6), 699–716.

    Examples
    --------
    >>> from crvdep.datasets import leukaemia
    >>> time, event, group = leukaemia()
    >>> [(int(event[group == arm].sum()), int(time[group == arm].sum())) for arm in ("6-MP", "placebo")]
    [(9, 359), (21, 182)]
    """
    arms = {
        ("6-MP", True): [6, 6, 6, 7, 10, 13, 16, 22, 23],
        ("6-MP", False): [6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35],
        ("placebo", True): [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23],
    }
    rows = [(time, event, arm) for (arm, event), times in arms.items() for time in times]
    time, event, arm = zip(*rows, strict=True)
    return Trial(np.array(time), np.array(event), np.array(arm))


def penguins() -> "pandas.DataFrame":
    """344 penguins of three species on three islands of the Palmer Archipelago, Antarctica.

    Kristen Gorman and the Palmer Station LTER measured them. The table is the one that R's package
    palmerpenguins distributes, under CC0.

    Returns
    -------
    pandas.DataFrame, shape (344, 8)
        The `species`, the `island`, four measurements, the `sex` and the `year`. Two birds were not measured.

    See Also
    --------
    crvdep.fit_mixture : Takes its measurements, with the islands as groups.

    References
    ----------
    Gorman, Williams and Fraser (2014). Ecological sexual dimorphism and environmental variability within a
    community of Antarctic penguins (genus Pygoscelis). PLoS ONE 9(3), e90081.

    Examples
    --------
    >>> from crvdep.datasets import penguins
    >>> penguins().groupby("species")["island"].nunique().to_dict()
    {'Adelie': 3, 'Chinstrap': 1, 'Gentoo': 1}
    """
    import pandas

    return pandas.read_csv(Path(__file__).with_name("penguins.csv"))


def pumps() -> EventCounts:
    """The failures of ten pumps in a nuclear plant, and their thousands of hours in service.

    Returns
    -------
    EventCounts
        A named tuple of `groups`, `counts` and `exposure`.

    See Also
    --------
    crvdep.poisson_posterior : Takes the last two.

    References
    ----------
    Gaver and O'Muircheartaigh (1987). Robust empirical Bayes analyses of event rates. Technometrics 29(1),
    1–15.

    Examples
    --------
    >>> from crvdep.datasets import pumps
    >>> groups, counts, exposure = pumps()
    >>> print(groups[-1], counts[-1], exposure[-1])
    10 22 10.5
    """
    counts = np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22])
    exposure = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])
    return EventCounts(tuple(str(k) for k in range(1, 11)), counts, exposure)


def trees() -> "pandas.DataFrame":
    """Trees of at least 10 cm diameter in 50 one-hectare plots on Barro Colorado Island, by species.

    The table is the one that R's package vegan distributes.

    Returns
    -------
    pandas.DataFrame, shape (50, 225)
        The plots are called "1" to "50", and `attrs["labels"]["habitat"]` maps each to its habitat.

    See Also
    --------
    crvdep.species_posterior : Takes rows of this table.

    References
    ----------
    Condit and others (2002). Beta-diversity in tropical forest trees. Science 295, 666–669.

    Examples
    --------
    >>> from crvdep.datasets import trees
    >>> table = trees()
    >>> print(table.shape, table.to_numpy().sum(), table.attrs["labels"]["habitat"]["1"])
    (50, 225) 21457 OldSlope
    """
    return read_species(Path(__file__).with_name("trees.csv"))
