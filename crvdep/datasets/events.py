"""A user's counts with their exposures, or times to an event."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..posterior.fitting.limits import MOST_EVENTS, MOST_GROUPS
from .sheet import File, Sheet, is_number, plain, read_sheet

_GROUP = ("group", "groups", "arm", "treatment", "trt", "rx", "site", "centre", "center", "hospital", "pump")
_COUNT = ("count", "counts", "events", "failures", "cases", "deaths", "claims", "observed")
_TIME = ("time", "times", "futime", "duration", "hours", "days", "weeks", "months", "years")
_EXPOSURE = ("exposure", "exposures", "person years", "population", "expected", *_TIME)
_EVENT = ("event", "events", "status", "fustat", "observed", "death", "died", "dead", "relapse", "failed")
_CODES = dict.fromkeys(("true", "yes", "event", "dead", "died"), "1")
_CODES |= dict.fromkeys(("false", "no", "censored", "alive"), "0")
#: To pass over one of these would change what a row means.
_UNSUPPORTED = ("start", "tstart", "entry", "weight", "weights", "count", "freq", "frequency")


class EventCounts(NamedTuple):
    groups: tuple[str, ...]
    counts: NDArray[Any]
    exposure: NDArray[Any]


class Trial(NamedTuple):
    time: NDArray[Any]
    event: NDArray[Any]
    group: NDArray[Any]


def _names(sheet: Sheet, taken: tuple[int, int]) -> int:
    """The column that names the groups: by its header, or as the only one left."""
    rest = [k for k in range(len(sheet.headers)) if k not in taken]
    rest = [k for k in rest if sheet.headers[k]] or rest  # R's row names serve if nothing else does
    if sheet.find(_GROUP) is None and len(rest) == 1:
        return rest[0]
    return sheet.need(_GROUP, "the names of the groups")


def read_counts(path: File) -> EventCounts:
    r"""The `groups`, `counts` and `exposure` in a CSV file with a row for each group.

    The columns are called group, count and exposure, in any order; the manual lists other names that serve.
    Further columns are passed over. The limits are 300 groups and a million events.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    EventCounts
        A named tuple of `groups`, `counts` and `exposure`.

    Raises
    ------
    ValueError
        If the file is ambiguous or a cell is wrong. The message names the row and the cause.

    See Also
    --------
    crvdep.fit_counts : Takes the last two.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "wards.csv")
    ...     _ = path.write_text("Group;Count;Exposure\nNA;3;1,5\n007;0;2\n")
    ...     read_counts(path)
    EventCounts(groups=('NA', '007'), counts=array([3, 0]), exposure=array([1.5, 2. ]))
    """
    sheet = read_sheet(path)
    count = sheet.need(_COUNT, "the number of events")
    exposure = sheet.need(_EXPOSURE, "the time or size in which they came; all 1 if it is equal")
    groups = sheet.labels(_names(sheet, (count, exposure)), once="give each group one row")
    sheet.limit("groups", len(groups), MOST_GROUPS)
    counts, sizes = sheet.numbers(count, whole=True), sheet.numbers(exposure)
    for place in np.flatnonzero(sizes == 0).tolist():
        sheet.refuse("an exposure must be above 0", exposure, place)
    if len(groups) > 3 and counts[-1] == counts[:-1].sum() and np.isclose(sizes[-1] / sizes.sum(), 0.5):
        sheet.refuse("this is the sum of the rows above; delete it, or move it up if it is a group", None, -1)
    sheet.limit("events", counts.sum(), MOST_EVENTS)
    return EventCounts(tuple(groups), counts.astype(int), sizes)


def _events(sheet: Sheet, column: int) -> NDArray[Any]:
    cells, seen = sheet.columns[column], {}
    for text in dict.fromkeys(cells):
        code = _CODES.get(text.casefold(), text).replace(",", ".")
        if code not in ("0", "1", "0.0", "1.0"):
            hint = ". R's survival package also takes 1 for censoring and 2 for an event: subtract 1"
            cause = f"write 1 for an event and 0 for censoring, got {text!r}{hint if code == '2' else ''}"
            sheet.refuse(cause, column, cells.index(text))
        seen[text] = float(code) == 1
    return np.array([seen[text] for text in cells])


def read_survival(path: File) -> Trial:
    r"""The `time`, `event` and `group` in a CSV file with a row for each subject.

    The columns have those names, in any order; the manual lists other names that serve. An event is 1, true
    or yes, and censoring is 0, false or no. Further columns are passed over. The limits are 300 groups and
    a million events.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Trial
        A named tuple of the arrays `time`, `event` and `group`.

    Raises
    ------
    ValueError
        If the file is ambiguous or a cell is wrong. The message names the row and the cause.

    See Also
    --------
    crvdep.fit_survival : Takes these three.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "trial.csv")
    ...     _ = path.write_text("arm,weeks,status\nA,6,1\nB,9.5,0\n")
    ...     print(*read_survival(path))
    [6.  9.5] [ True False] ['A' 'B']
    """
    sheet = read_sheet(path)
    time = sheet.need(_TIME, "how long each subject was followed")
    event = sheet.need(_EVENT, "1 for an event, 0 for censoring")
    group = sheet.need(_GROUP, "the names of the groups")
    for k, header in enumerate(sheet.headers):
        if plain(header) in _UNSUPPORTED and is_number(sheet.columns[k][0]):
            sheet.refuse(
                "each row must be one subject, at risk from time 0. If this column is neither a late entry "
                "nor a number of subjects, rename it",
                k,
            )
    groups = sheet.labels(group)
    sheet.limit("groups", len(set(groups)), MOST_GROUPS)
    trial = Trial(sheet.numbers(time), _events(sheet, event), np.array(groups))
    sheet.limit("events", trial.event.sum(), MOST_EVENTS)
    return trial
