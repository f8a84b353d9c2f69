"""A table of species with a cell for each group and species. Its groups are the rows, or the columns."""

from ..core.arrays import Array
from .abundances import Abundances, require_size
from .cells import read_labels, read_numbers, row_numbers
from .covariates import likely_covariates
from .names import MISSING, two_spellings
from .questions import as_it_stands
from .repeats import most_repeated, refuse_a_repeated_name
from .roles import offers
from .sheet import UNNAMED, Sheet
from .totals import refuse_a_column_of_totals, refuse_a_row_of_totals


def _column_of_names(sheet: Sheet) -> int | None:
    """The first free column if it has text; or text that follows row names; or else R's row names."""
    free = sheet.free()
    if not free:
        return None
    first = free[0]
    if not sheet.has_only_numbers(first):
        return first
    if sheet.is_row_names(first) and len(free) > 1 and not sheet.has_only_numbers(free[1]):
        return free[1]
    return first if sheet.headers[first].startswith(UNNAMED) else None


def _row_names(sheet: Sheet, role: str) -> list[str]:
    if role not in sheet.roles:
        column = _column_of_names(sheet)
        if column is None:
            sheet.remarks.append("No column names the rows, so they are numbered.")
            return row_numbers(sheet)
        sheet.assign(role, column)
    names = read_labels(sheet, sheet.roles[role])
    if most_repeated(names) is not None:
        as_long_table = []
        if role == "group":
            candidates = [k for k in sheet.free() if not sheet.has_numbers(k)] or sheet.free()[:3]
            as_long_table = [sheet.to_assign("species", k, "each row is an observation") for k in candidates]
        refuse_a_repeated_name(sheet, role, names, f"each row is a {role} of its own", as_long_table)
    return names


def _columns_of_numbers(sheet: Sheet, rows_are_named: bool) -> list[int]:
    """Those with any number in them, so that a typo cannot turn counts into text."""
    candidates = sheet.free_data() if rows_are_named else sheet.free()
    fixed_by_where = {k for k in sheet.where_columns if len(sheet.distinct(k)) == 1}
    return [k for k in candidates if k not in fixed_by_where and sheet.has_numbers(k)]


def _columns_of_lost_counts(sheet: Sheet, numeric: list[int]) -> list[int]:
    """Among the counts, a column with nothing but gaps or errors is a species whose counts were lost."""
    lost = []
    for column in sheet.free():
        cells = sheet.cells[:, column]
        among_counts = column > numeric[0] and (column < numeric[-1] or any(cells))
        if among_counts and all(cell in MISSING or cell.startswith("#") for cell in cells):
            lost.append(column)
    return lost


def _refuse_covariates(sheet: Sheet, columns: list[int], row_role: str) -> None:
    named_by = sheet.roles.get(row_role, [])
    reasons = {} if sheet.vouched else likely_covariates(sheet, columns, named_by)
    if not reasons:
        return
    first = next(iter(reasons))
    readings = [sheet.to_ignore(reasons, "not counts"), as_it_stands("every column of numbers has counts")]
    if not named_by:
        readings.insert(0, sheet.to_assign(row_role, first, "it names the rows"))
    sheet.ask(f"it {reasons[first]}, so it may not have counts", readings, first)


def _columns_of_counts(sheet: Sheet, row_role: str) -> list[int]:
    numeric = _columns_of_numbers(sheet, rows_are_named=row_role in sheet.roles)
    if not numeric:
        cause = "no column has counts. If each row is an observation, which column has the species?"
        sheet.ask(cause, offers(sheet, "species", sheet.free()))
    columns = sorted({*numeric, *_columns_of_lost_counts(sheet, numeric)})
    _refuse_covariates(sheet, columns, row_role)
    return columns


def _refuse_a_repeated_header(sheet: Sheet, role: str) -> None:
    columns = sheet.roles[role]
    headers = sheet.headers_of(columns)
    repeated = most_repeated(headers)
    if repeated is not None:
        cause = f"this {role} has two columns; add them up, or delete one"
        sheet.refuse(cause, columns[headers.index(repeated)])
    spellings = two_spellings(headers)
    if spellings is not None and not sheet.vouched:
        first, second = spellings
        cause = f"it is {first!r} but for case or form, so one {role} may have two columns"
        sheet.ask(cause, [as_it_stands("they are two")], columns[headers.index(second)])


def _counts(sheet: Sheet, row_role: str, column_role: str) -> Array:
    """As they lie in the file."""
    _refuse_a_repeated_header(sheet, column_role)
    columns = sheet.roles[column_role]
    counts = read_numbers(sheet, columns, whole=True)
    refuse_a_column_of_totals(sheet, columns, counts)
    naming_column = sheet.roles.get(row_role, columns)[0]
    refuse_a_row_of_totals(sheet, naming_column, counts, sheet.texts(naming_column))
    return counts


def wide_table(sheet: Sheet, groups_in: str) -> Abundances:
    row_role, column_role = ("group", "species") if groups_in == "rows" else ("species", "group")
    row_names = _row_names(sheet, row_role)
    if column_role not in sheet.roles:
        sheet.assign(column_role, *_columns_of_counts(sheet, row_role))
    headers = sheet.headers_of(sheet.roles[column_role])
    groups, species = (row_names, headers) if groups_in == "rows" else (headers, row_names)
    require_size(sheet, len(groups), len(species))
    counts = _counts(sheet, row_role, column_role)
    if groups_in == "columns":
        return Abundances(groups, species, counts.T, labels={})
    labels = {sheet.headers[k]: dict(zip(groups, sheet.texts(k), strict=True)) for k in sheet.free_data()}
    return Abundances(groups, species, counts, labels)
