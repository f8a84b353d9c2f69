"""A faulty file gets a message with the cause, and the first flag that it offers gives the right data."""

import re
import shlex
import zipfile

import openpyxl
import pytest
from digests import DIGESTS

from crvdep.cli import columns
from crvdep.cli.fit import fit
from crvdep.datasets import read_counts, read_measurements

BIRDS = "group,value{}\n" + "".join(f"{'ab'[k % 2]},{k}.5{{}}\n" for k in range(4))
SHIPS = "type,year,count,exposure\nA,60,0,0\nA,65,3,10\nB,60,2,4\nB,65,5,6\n"


def birds(*cells):
    return BIRDS.format(*(f",{cell}" for cell in cells))


#: The kind, the file, words of the message, and what the flags give; None if there must be no flag.
CASES = [
    ("counts", "group,count,exposure\n,n,days\na,2,2\nb,3,1\n", "row of units", [2, 5, 3]),
    ("species", "site,oak,ash\n,-,-\na,1,0\nb,2,4\n", "row of units", [2, 2, 7]),
    ("survival", "time,event,group\ndays,0/1,\n2,0,a\n3,1,b\n", "row of units", [2, 1, 5]),
    ("mixture", "group,value\n,mm\na,1\nb,2\n", "row of units", [2, 2, 3]),
    ("mixture", "group,value\n,mm\na,1\n,7\nb,2\nb,3\n", "name is missing in row 2, 4", [3, 2, 6]),
    ("species", "site,species\n,elm\na,oak\nb,ash\n", "the name is missing", [2, 2, 2]),
    ("counts", SHIPS, "also in an earlier row", [2, 10, 20]),
    ("counts", "group,count,exposure\nA,5,1,5\nB,7,2,5\n", "decimal commas", None),
    ("counts", "group,count,exposure\na,,2\nb,3,1\n", "write 0", None),
    ("counts", "group,count,exposure\na,2,2\nNULL,1,1\nb,3,1\n", "missing name", [2, 5, 3]),
    ("counts", "group,year,count,exposure\na,1,2,2\na,2,1,1\na,Total,3,3\nb,1,3,1\n", "earlier", [2, 6, 4]),
    ("counts", "group\tcount\texposure\né\t2\t2\nb\t3\t1\n".encode("utf-16"), "not UTF-8", [2, 5, 3]),
    ("counts", "group,count,exposure\né,2,2\nb,3,1\n".encode("cp1252"), "not UTF-8", [2, 5, 3]),
    ("species", "site,oak,depth,ash\na,1,12,0\nb,2,3,4\n", "describes a row", [2, 2, 7]),
    ("species", "site,oak,ash,Day\na,1,0,2\nb,2,4,9\n", "describes a row", [2, 2, 7]),
    ("species", "site,oak,ash\na,1,\nb,,4\n", "write 0", None),
    ("species", "site,species\na,oak\n#N/A,ash\nb,ash\n", "missing name", [2, 2, 2]),
    ("species", "site,oak,ash\na,1,0\nb,2,4\nGrand Total,9,9\n", "a total", [2, 2, 7]),
    ("survival", "time,event,group\n62,5,1,a\n60,0,b\n", "decimal commas", None),
    ("survival", "time,event,group\n1.250,1,a\n830,0,b\n", "thousands", [2, 1, 831.25]),
    ("survival", "time;event;group\n1.250;1;1.1\n830;0;1.2\n", "thousands", [2, 1, 831.25]),
    ("survival", "time,event,group\n>12,0,a\n3,1,b\n", "a limit", None),
    ("survival", "time,event,group\n(days),,\n2,0,a\n3,1,b\n", "one cell", [2, 1, 5]),
    ("survival", "time,event,group\nNA,1,a\n2,0,a\n3,1,b\n", "not a number", [2, 1, 5]),
    ("mixture", "group,value\na,62,5\nb,60,1\na,3,2\n", "decimal commas", None),
    ("mixture", "group,value\na,<0.5\nb,2\n", "a limit", None),
    ("mixture", "group,value\na,ND\nb,2\n", "a limit", None),
    ("mixture", "group,value\na,39.5 ms\nb,2 ms\n", "unit in the header", None),
    ("mixture", "group,value\na,1\nb,2\ngroup,value\na,3\n", "not a number", [3, 2, 6]),
    ("mixture", "Control,Drug\n1.5,2\n2.5,4\n3,\n", "no column names the groups", [5, 2, 13]),
    ("mixture", "id,Control,Drug\n7,1.5,2\n9,2.5,4\n4,3,\n", "no column names the groups", [5, 2, 13]),
    ("mixture", ",Control,Drug\n1,1,2\n2,3,4\nMean,2,3\n", "no column names the groups", [4, 2, 10]),
    ("mixture", birds("freq", 2, 1, 1, 3), "stands for", [7, 2, 15.5]),
    ("mixture", birds("u", "cm", "cm", "mm", "mm"), "several units", [2, 2, 2]),
    ("mixture", "group,what,value\na,len,4\nb,len,5\na,mass,380\nb,mass,410\n", "or variables", [2, 2, 9]),
    ("mixture", birds("subject", "s", "t", "s", "t"), "several rows", [4, 2, 8]),
    ("mixture", birds("censored", 0, 1, 0, 0), "censored", [4, 2, 8]),
    ("mixture", birds("remark", "", "<LOD", "", ""), "below a limit", [4, 2, 8]),
]


@pytest.mark.parametrize(("kind", "text", "cause", "truth"), CASES, ids=[f"{x[0]}: {x[2]}" for x in CASES])
def test_the_first_flag_leads_to_the_right_data(tmp_path, kind, text, cause, truth):
    path = tmp_path / "data.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    flags, messages = [], []
    for _ in range(4):
        options = fit.make_context("fit", [kind, str(path), *flags]).params
        try:
            data = columns.read(kind, path, columns.description(kind, options))
        except ValueError as error:
            messages.append(str(error))
            offered = re.search(r"^  (--.*)", str(error), re.MULTILINE)
            if offered is None:
                data = None
                break
            flags += shlex.split(offered[1], comments=True)
        else:
            break
    assert cause in messages[0]
    found = None if data is None else DIGESTS[kind.replace("mixture", "measurements")](data)
    assert found == truth


def test_a_heap_can_be_left_out_of_columns_of_groups(tmp_path):
    (path := tmp_path / "data.csv").write_text("a,b\n0,2\n1.5,0.0\n")
    y, group = read_measurements(path, groups_in="columns", where={"value!": "0"})
    assert (y["value"].tolist(), group.tolist()) == ([1.5, 2], ["a", "b"])


def test_a_stray_far_cell_is_refused_before_the_sheet_is_laid_out(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["group", "count", "exposure"])
    book.active.append(["a", 1, 2])
    far = book.create_sheet()
    far["A1"] = "notes"
    far["CV1000000"].number_format = "0.00"
    book.save(path := tmp_path / "wards.xlsx")
    assert read_counts(path, sheet=0).groups == ("a",)
    far["CV1000000"] = "x"
    book.save(path)
    with pytest.raises(ValueError, match="row 1,000,000 and column 100"):
        read_counts(path, sheet=0)

    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    rows = f'<table:table-row>{cell}</table:table-row><table:table-row table:number-rows-repeated="899998"/>'
    merged = '<table:covered-table-cell table:number-columns-repeated="99"/>'
    rows += (
        f"<table:table-row-group><table:table-row>{merged}{cell}</table:table-row></table:table-row-group>"
    )
    with zipfile.ZipFile(path := tmp_path / "wards.ods", "w") as archive:
        archive.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table>')
    with pytest.raises(ValueError, match="row 900,000 and column 100"):
        read_counts(path)


def test_too_many_rows_are_refused_before_the_rest_is_read(tmp_path):
    (path := tmp_path / "data.csv").write_text("group,value\n" + "a,1\n" * 201_000 + '"never closed')
    with pytest.raises(ValueError, match="limit of 200,000"):
        read_measurements(path)
