"""A file as people save it gives the clean file's result, or a message with the row and the cause."""

import pickle
import re
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

from crvdep.datasets import Trial, grid, leukaemia, pumps, read_counts, read_species, read_survival, trees

WIDE = "site,habitat,Acer rubrum,Ulmus sp.\nNA,wet,3,0\n007,dry,1,12\n"
LONG = "site,species,count\nNA,Acer rubrum,3\n007,Acer rubrum,1\n007,Ulmus sp.,12\n"
SINGLE = "site,species\n" + "NA,Acer rubrum\n" * 3 + "007,Acer rubrum\n" + "007,Ulmus sp.\n" * 12
COUNTS = "group,count,exposure\nNA,5,94.3\n007,0,1.125\n"
TIMES = "time,event,group\n6.5,1,NA\n10,0,007\n"
WOODS = {"NA": {"Acer rubrum": 3, "Ulmus sp.": 0}, "007": {"Acer rubrum": 1, "Ulmus sp.": 12}}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "data.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return save


def by_r(text):
    rows = [",".join(f'"{cell}"' for cell in line.split(",")) for line in text.splitlines()]
    return "".join(f'"{k or ""}",{row}\n' for k, row in enumerate(rows))


SAVED = {
    "clean": lambda text: text,
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons": lambda text: re.sub(r"(\d)\.", r"\1,", text.replace(",", ";")),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "\xa0 , "),
    "capitals": lambda text: re.sub("site|species|count|group|time|event", lambda m: m[0].upper(), text),
    "empty rows and columns": lambda text: text.replace("\n", ",,\n") + ",,\n\n",
    "row names": by_r,
    "write.table": lambda text: by_r(text).replace('","', '" "').removeprefix('"" '),
    "a title with a comma": lambda text: "Survey, 2024\n\n" * (text != SINGLE) + text,
    "exponents": lambda text: text.replace(",12\n", ",1.200E+01\n"),
    "a comment": lambda text: "# written by hand; do not edit\n" + text,
    "a note below": lambda text: text + "\nSource: our survey\n",
    "sep=": lambda text: (
        "sep=;\n" + text.replace(",", ";").replace(".125", ",125").replace(".3", ",3").replace("6.5", "6,5")
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_the_way_of_saving_changes_nothing(saved, way):
    for text in (WIDE, LONG, SINGLE):
        table = read_species(saved(SAVED[way](text)))
        assert table.to_dict("index") == WOODS
        assert table.to_numpy().dtype.kind == "i"
    counts, times = read_counts(saved(SAVED[way](COUNTS))), read_survival(saved(SAVED[way](TIMES)))
    assert list(map(list, counts)) == [["NA", "007"], [5, 0], [94.3, 1.125]]
    assert list(map(list, times)) == [[6.5, 10], [True, False], ["NA", "007"]]


def test_row_names_serve_as_sites_and_words_as_events(saved):
    assert read_species(saved(WIDE.removeprefix("site")), groups_in="rows").to_dict("index") == WOODS
    assert read_counts(saved(COUNTS.replace("group", "ward"))).groups == ("NA", "007")
    trial = read_survival(saved("id,Time (days),status,arm\n1,2,TRUE,a\n2,3,censored,b\n"))
    assert trial.event.tolist() == [True, False]


@pytest.mark.parametrize("suffix", [".xlsx", ".ods"])
def test_a_workbook_keeps_its_numbers_and_asks_for_its_sheet(tmp_path, suffix):
    table = pd.DataFrame({"group": ["NA", "007"], "count": [5, 1000], "exposure": [950, 1.125]})
    with pd.ExcelWriter(path := tmp_path / f"wards{suffix}") as book:
        table.to_excel(book, sheet_name="falls 2024", index=False, startrow=2, startcol=1)
        table[:1].to_excel(book, sheet_name="None", index=False)
    with pytest.raises(ValueError, match="--sheet 'falls 2024'"):
        read_counts(path)
    for sheet in ("falls 2024", 0):
        assert list(map(list, read_counts(path, sheet=sheet))) == [["NA", "007"], [5, 1000], [950, 1.125]]


def test_what_the_user_says_wins(saved):
    path = saved("a;b;site;time\nx;1.200;3;9\ny;2;NA;8\nz;7;5;1\n".encode("utf-16"))
    said = {"encoding": "utf-16", "decimal": ",", "group": "a", "count": "b", "where": {"site!": "NA"}}
    assert list(map(list, read_counts(path, exposure="site", **said))) == [["x", "z"], [1200, 7], [3, 5]]
    assert read_counts(path, exposure=2, **said).exposure.tolist() == [2, 2]
    bare = read_survival(
        saved("5,2,a\n9,1,b\n4,3,b\n"), header=None, time="0", event="1", group="2", event_value=[2, 3]
    )
    assert (bare.time.tolist(), bare.event.tolist()) == ([5, 9, 4], [True, False, True])
    assert read_survival(saved("time,group\n5,a\n"), event=1).event.tolist() == [True]
    assert read_species(saved(LONG + "NA,Acer rubrum,2\n"), count="count").loc["NA", "Acer rubrum"] == 5
    assert read_species(saved("site,a,b,c\n1,2,3,5\n2,4,4,8\n"), ignore="").shape == (2, 3)


def test_no_word_is_barred_from_being_data(saved):
    words = ["the", "day", "sum", "total", "year", "species", "group", "count", "n", "id"]
    rows = ["3,0,2,1,0,4,1,0,2,1", "2,1,0,0,3,1,1,5,0,2"]
    path = saved(f"site,{','.join(words)}\nfirst,{rows[0]}\nsecond,{rows[1]}\n")
    assert list(read_species(path, ignore="").columns) == words
    assert read_species(saved("species,north,south\noak,1,2\nash,0,4\n")).loc["south", "ash"] == 4


def test_an_empty_column_of_notes_names_no_groups(saved):
    assert read_counts(saved("count,exposure,notes\n5,2,\n7,3,\n")).groups == ("1", "2")


def test_columns_that_describe_the_rows_are_asked_about_from_the_outside_in(saved):
    path = saved("site,a,b,c,S,jahr\nx,3,0,1,2,2020\ny,1,4,2,3,2021\nz,2,5,0,2,2021\n")
    for ignored, doubted in ([], "jahr"), (["jahr"], "S"):
        with pytest.raises(ValueError, match=f"--ignore {doubted}"):
            read_species(path, ignore=ignored)
    assert list(read_species(path, ignore=["jahr", "S"])) == ["a", "b", "c"]


def test_a_covariate_is_not_taken_for_late_entry(saved):
    assert len(read_survival(saved("time,event,group,protime,center\n400,1,a,12,1\n90,0,b,11,2\n")).time) == 2


@pytest.mark.parametrize(
    ("note", "header"),
    [
        ("Right-censored survival times", "event"),
        ("sex: 0 = male; 1 = female", "event"),
        ("status: 1 = died; 0 = censored", "status"),
        ("", "status (dead=1 alive=0)"),
        ("", "event (1=yes)"),
        ("", "status (0 alive; 1 dead)"),
    ],
)
def test_the_usual_coding_raises_no_question(saved, note, header):
    assert read_survival(saved(f"# {note}\n" + TIMES.replace("event", header))).event.tolist() == [
        True,
        False,
    ]


def test_a_row_may_be_as_long_as_the_limit_allows(saved):
    names, counts = ",".join(f"otu{k}" for k in range(20_000)), ",".join("102" * 6667)[:-2]
    assert read_species(saved(f"site,{names}\na,{counts}\n")).shape == (1, 20_000)


def many(header, row, size):
    return header + "\n" + "".join(row.format(k) + "\n" for k in range(size))


REFUSED = [
    (read_species, WIDE.replace("12", "1.5"), "row 3, column 'Ulmus sp.': '1.5' is not a whole"),
    (read_species, WIDE.replace("\n007", "\n\n007").replace("12", "-1"), "row 4, .* negative"),
    (read_species, WIDE.replace("12", "l2"), "row 3, .* not a number"),
    (read_species, WIDE.replace("12", ""), "row 3, .* write 0"),
    (read_species, WIDE.replace("12", "1.000"), "row 3, .* thousands"),
    (read_species, WIDE.replace("007", "NA"), "row 3, .* also in an earlier row"),
    (read_species, WIDE.replace("007", "na"), "row 3, .* 'NA' only by case"),
    (read_species, WIDE.replace("Ulmus sp.", "acer rubrum"), "may have two names"),
    (read_species, WIDE.replace("Ulmus sp.", "Acer rubrum"), "species has two columns"),
    (
        read_species,
        "site,year,elevation,oak\na,2020,350,2\nb,2021,200,0\n",
        "--ignore year --ignore elevation",
    ),
    (read_species, "site,oak,ash,Total\na,2,3,6\nb,1,1,4\n", "'Total': .* total or a mean"),
    (read_species, WIDE.replace("Ulmus sp.", ""), "row 2, .* '0' .* no name"),
    (read_species, WIDE + "Gesamt,,4,12\n", "row 4, .* 'Gesamt' .* total or a mean"),
    (read_species, LONG + "NA,any,3\n007,any,13\n", "'any' .* total or a mean"),
    (read_species, "site,a,b,c\n1,2,3,5\n2,4,4,8\n", "column 'c': .* total or a mean"),
    (read_species, "site,hoehe,soil,oak\n1,200,clay,5\n", "'hoehe': it stands apart"),
    (read_species, "plot,group,species\na,tree,oak\n", "'plot' and 'group' could both"),
    (read_species, "site,plot,oak\na,1,2\n", "'plot': .* describes a row"),
    (read_species, many("site,bk,oak", "s{0},1,0\nt{0},2,3", 3), "'bk': .* blocks of rows"),
    (read_species, ",north,south\nAcer rubrum,1,2\n", "which way it lies"),
    (read_species, "site,species,oak\n", "data below"),
    (read_species, "site,species,oak\na,3,1\nb,2,1\n", "counts, or the codes of species"),
    (read_species, LONG.replace("count", "stems"), "--count stems"),
    (read_species, LONG + "NA,Acer rubrum,2\n", "row 5, .* count for this group in an earlier"),
    (read_species, SINGLE + "NA,acer rubrum\n", "row 18, .* only by case"),
    (read_species, "site,species,gesehen\na,oak,j\na,ash,n\nb,oak,n\nb,ash,j\n", "was absent"),
    (
        read_species,
        "site,Gattung,species\na,Parus,major\na,Picus,major\n",
        "--species Gattung --species species",
    ),
    (read_species, "site,species\na,oak\nb,oak.\n", "row 3, .*'oak.' differs from 'oak'"),
    (read_species, "site,species\na,oak\nａ,ash\n", "row 3, .*'ａ' differs from 'a'"),
    (read_species, 'site,species,note\na,oak,"tall\nb,ash,\n', "row 2: a quotation mark"),
    (read_species, WIDE.replace("wet", "pré").encode("cp1252"), "--encoding cp1252"),
    (read_species, WIDE.encode("utf-16"), "--encoding utf-16"),
    (partial(read_species, encoding="excel"), WIDE, "unknown encoding: excel"),
    (read_species, WIDE + "Source: our survey\n", "row 4, .* has one cell"),
    (read_species, "site,species,seen\na,oak,30\na,ash,>100\nb,oak,12\n", "--count seen"),
    (read_species, "site,oak,ash\na,3,1\nb,1,4\nSubtotal,4,5\nc,2,2\n", "'Subtotal' looks like"),
    (read_species, "site,a,b,c,S\nx,3,0,1,2\ny,1,4,2,3\nz,2,5,0,2\n", "'S': .* number of species"),
    (read_species, "site,oak,ash,jahr\na,3000,1,2020\nb,1,4,2021\n", "'jahr': it seems to have years"),
    (read_species, "site,oak,ash,elm\na,3,#N/A,1\nb,1,#N/A,2\n", "'ash': '#N/A' is not a number"),
    (read_species, "site,species,count\na,oak,3\n,ash,2\nb,oak,4\n,elm,3\n", "fill it down"),
    (read_species, "species,a,b\nsite,,\nx,3,0\ny,1,4\n", "'species!=site' --groups-in rows"),
    (partial(read_species, where={"site!": "c"}), "site,a,b\nx,3,1\ny,1,4\nc,0,0\nAll,4,5\n", "'All' looks"),
    (read_counts, "group,count,exposure\nNorth,8,300\na,3,100\nb,5,200\nc,9,450\n", "'North' looks like"),
    (read_counts, "group,deaths (per 1000),population\na,30,5000\n", "suggests rates"),
    (read_survival, "# event: 0 = died, 1 = censored\n" + TIMES, "or a note"),
    (read_survival, "# event is 1 if censored\n" + TIMES, "or a note"),
    (read_survival, TIMES.replace("event", "status (relapse-free)"), "may not be the event"),
    (read_survival, "# 0 = dead, 1 = alive\n" + TIMES, "or a note"),
    (read_survival, TIMES.replace("event", "status (1 = event-free)"), "may not be the event"),
    (read_survival, TIMES.replace("event", "status (dead-0 alive-1)"), "may not be the event"),
    (partial(read_survival, event="cens (1=yes)"), TIMES.replace("event", "cens (1=yes)"), "may not be"),
    (partial(read_survival, event=1), TIMES, "'event': it seems to have the events"),
    (read_survival, "start,time,event,group\n1,2,1,a\n,3,1,a\n,4,0,b\n", "'start': .* late entry"),
    (read_survival, many("entry,time,event,group", "2,1{},1,a", 60) + "9,4,0,a\n", "'entry': .* late entry"),
    (read_survival, TIMES + "20,1,Total\n", "total or a mean"),
    (read_survival, "time,unit,event,group\n5,days,1,a\n6,weeks,0,b\n", "several units"),
    (read_survival, "time,u,event,group\n5,days,1,a\n6,weeks,0,b\n7,NA,1,b\n", "'u': .* several units"),
    (read_survival, many("who,time,event,group", "w{0},3{0},1,g\nw{0},1,0,g\n,5,1,g", 9), "'who': .* rows"),
    (read_survival, "time,group\n5,a\n", "--event 1"),
    (read_species, "", "it is empty"),
    (read_species, many("site,oak", "s{},1", 302), "302 groups, and the limit is 300"),
    (read_species, many("site,species", "a,s{}", 20_001), "20,001 species"),
    (read_species, "site,oak\na,10000001\n", "10,000,001 observations"),
    (read_counts, "group,count,exposure,\na,1,2,\nb,1,2,5\n", "row 3, .* '5' .* no name"),
    (read_counts, COUNTS.replace("1.125", "0"), "row 3, .* above 0"),
    (read_counts, COUNTS.replace("1.125", '"1,125"'), "row 3, .* thousands"),
    (read_counts, "group;count;exposure\na;1;950\nb;2;1.125\n", "row 3, .* thousands"),
    (read_counts, "group;count;exposure\na;1;9,5\nb;2;1.5\n", "another decimal mark"),
    (read_counts, COUNTS + "b,1,1\nall,6,96.425\n", "row 5, .* total or a mean"),
    (read_counts, COUNTS + "NA,1,1\n", "row 4, .* also in an earlier row"),
    (read_counts, "group,count\na,1\n", "--exposure 1"),
    (read_counts, COUNTS.replace(",5,", ",1000001,"), "1,000,001 events"),
    (read_survival, TIMES.replace(",0,", ",2,"), "codes are '1', '2'"),
    (read_survival, TIMES.replace(",0,", ",NA,"), "row 3, .* event is missing"),
    (read_survival, TIMES + "1,NULL,a\n2,,a\n3,NA,a\n4,.,a\n", "row 4, .* event is missing"),
    (read_survival, TIMES.replace("event", "censored"), "--event censored"),
    (read_survival, TIMES.replace("007", ""), "name is missing in row 3"),
    (read_survival, "start,time,event,group\n1,2,1,a\n", "late entry"),
    (read_survival, many("ab,time,event,group", "{0}0,{0}5,1,a", 40), "'ab': .* late entry"),
    (read_survival, many("nr,time,event,group", "{0},3{0},1,g\n{0},1,0,g", 9), "'nr': .* several rows"),
    (read_survival, many("time,event,group,flies", "{0},1,a,12\n{0},0,a,7", 4), "--count flies"),
    (read_survival, "time,event,group,weight\n2,1,a,0.5\n", "weights cannot be fitted"),
    (read_survival, "time,event,group,iptw\n2,1,a,1.5\n", "'iptw': weights"),
    (read_survival, many("time,event,group", "1,1,{}", 301), "301 groups"),
]


@pytest.mark.parametrize(("read", "text", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_message_names_the_cause(saved, read, text, message):
    with pytest.raises(ValueError, match=message):
        read(saved(text))


@pytest.mark.parametrize("cells", [("days", "NA", "days"), ("S", "M", "L")])
def test_one_unit_or_three_sizes_are_not_several_units(saved, cells):
    text = "time,event,group,u\n5,1,a,{}\n6,0,b,{}\n7,1,b,{}\n".format(*cells)
    assert read_survival(saved(text)).time.tolist() == [5, 6, 7]


def test_a_large_file_is_refused_unread(saved, monkeypatch):
    monkeypatch.setattr(grid, "MOST_BYTES", 10)
    with pytest.raises(ValueError, match="limit for a file"):
        read_counts(saved(COUNTS))


def test_the_bundled_data():
    table = trees()
    assert (table.index[-1], table.columns[0]) == ("50", "Abarema macradenia")
    assert table.groupby(table.attrs["labels"]["habitat"]).size()["OldLow"] == 26
    assert (pumps().counts.sum(), pumps().exposure.sum()) == (75, pytest.approx(350.24))


@pytest.mark.parametrize("module", ["bundled", "events"])
def test_a_trial_that_was_pickled_opens(module):
    stored = pickle.dumps(leukaemia(), 0).replace(b"datasets.survival", f"datasets.{module}".encode())
    assert isinstance(trial := pickle.loads(stored), Trial)
    assert np.array_equal(trial.time, leukaemia().time)


def test_pandas_loads_only_when_a_file_is_read():
    code = "import sys, crvdep.datasets; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
