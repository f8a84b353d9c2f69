"""A file as people save it gives the clean file's result, or a message with the row and the cause."""

import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

from crvdep.datasets import Trial, leukaemia, pumps, read_counts, read_species, read_survival, sheet, trees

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
    assert read_species(saved(WIDE.removeprefix("site"))).to_dict("index") == WOODS
    assert read_counts(saved(COUNTS.replace("group", "ward"))).groups == ("NA", "007")
    trial = read_survival(saved("id,Time (days),status,arm\n1,2,TRUE,a\n2,3,censored,b\n"))
    assert trial.event.tolist() == [True, False]


def many(header, row, size):
    return header + "\n" + "".join(row.format(k) + "\n" for k in range(size))


REFUSED = [
    (read_species, WIDE.replace("12", "1.5"), "row 3, column 'Ulmus sp.': 1.5 is not a whole"),
    (read_species, WIDE.replace("\n007", "\n\n007").replace("12", "-1"), "row 4, .* negative"),
    (read_species, WIDE.replace("12", "l2"), "row 3, .* not a number"),
    (read_species, WIDE.replace("12", ""), "row 3, .* write 0"),
    (read_species, WIDE.replace("12", "1.000"), "row 3, .* thousands"),
    (read_species, WIDE.replace("007", "na"), "row 3, .* also in row 2"),
    (read_species, WIDE.replace("Ulmus sp.", "acer rubrum"), "two columns"),
    (read_species, WIDE.replace("Ulmus sp.", "Elevation (m)"), "'Elevation .m.': .* count a species"),
    (read_species, WIDE.replace("Ulmus sp.", "Total"), "'Total': .* count a species"),
    (read_species, WIDE.replace("Ulmus sp.", ""), "row 2: 0 .* no name"),
    (read_species, WIDE + "Total,,4,12\n", "row 4, .* totals"),
    (read_species, WIDE + "Gesamt,,4,12\n", "row 4: .* sum of the others"),
    (read_species, "site,a,b,c\n1,2,3,5\n2,4,4,8\n", "column 'c': .* sum of the others"),
    (read_species, "site,hoehe,soil,oak\n1,200,clay,5\n", "If 'hoehe' is a species"),
    (read_species, "plot,group,species\na,tree,oak\n", "'plot' and 'group' could both"),
    (read_species, "site,plot,oak\na,1,2\n", "'plot': .* count a species"),
    (read_counts, "group,count,exposure,\na,1,2,\nb,1,2,5\n", "row 3: 5 .* no name"),
    (read_species, "species,north,south\noak,1,2\n", "transpose"),
    (read_species, ",north,south\nAcer rubrum,1,2\n", "Transpose"),
    (read_species, "plot,1,2\nAcer rubrum,1,2\n", "Transpose"),
    (read_species, "oak,ash\n1,2\n3,4\n", "call one column 'site'"),
    (read_species, "site,species,oak\n", "data below"),
    (read_species, LONG.replace("count", "stems"), "'stems': call this column 'count'"),
    (read_species, LONG + "NA,Acer rubrum,2\n", "row 5: .* count in row 2"),
    (read_species, SINGLE + "NA,acer rubrum\n", "row 18, .* only by case"),
    (read_species, "site,species\na,oak\nb,oak.\n", "row 3, .*'oak.' differs from 'oak'"),
    (read_species, "site,species\na,oak\nａ,ash\n", "row 3, .*'ａ' differs from 'a'"),
    (read_species, WIDE.replace("wet", "pré").encode("cp1252"), "CSV UTF-8"),
    (read_species, "Survey\n" + WIDE, "first row"),
    (read_species, "", "first row"),
    (read_species, many("site,oak", "s{},1", 301), "301 groups, and the limit is 300"),
    (read_species, many("site,species", "a,s{}", 20_001), "20,001 species"),
    (read_species, "site,oak\na,10000001\n", "10,000,001 observations"),
    (read_counts, COUNTS.replace("1.125", "0"), "row 3, .* above 0"),
    (read_counts, COUNTS.replace("1.125", '"1,125"'), "row 3, .* thousands"),
    (read_counts, "group;count;exposure\na;1;950\nb;2;1.125\n", "row 3, .* thousands"),
    (read_counts, "group;count;exposure\na;1;9,5\nb;2;1.5\n", "row 3, .* another decimal mark"),
    (read_counts, COUNTS + "b,1,1\nall,6,96.425\n", "row 5: .* sum of the rows"),
    (read_counts, COUNTS + "NA,1,1\n", "row 4, .* also in row 2"),
    (read_counts, "group,count\na,1\n", "'exposure'"),
    (read_counts, COUNTS.replace(",5,", ",1000001,"), "1,000,001 events"),
    (read_survival, TIMES.replace(",0,", ",2,"), "row 3, .* subtract 1"),
    (read_survival, TIMES.replace("event", "censored"), "call one column 'event'"),
    (read_survival, TIMES.replace("007", ""), "row 3, .* name is missing"),
    (read_survival, "start,time,event,group\n1,2,1,a\n", "late entry"),
    (read_survival, many("time,event,group", "1,1,{}", 301), "301 groups"),
]


@pytest.mark.parametrize(("read", "text", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_message_names_the_cause(saved, read, text, message):
    with pytest.raises(ValueError, match=message):
        read(saved(text))


def test_a_large_file_is_refused_unread(saved, monkeypatch):
    monkeypatch.setattr(sheet, "MOST_BYTES", 10)
    with pytest.raises(ValueError, match="limit for a file"):
        read_counts(saved(COUNTS))


def test_the_bundled_data():
    table = trees()
    assert (table.index[-1], table.columns[0]) == ("50", "Abarema macradenia")
    assert table.groupby(table.attrs["labels"]["habitat"]).size()["OldLow"] == 26
    assert (pumps().counts.sum(), pumps().exposure.sum()) == (75, pytest.approx(350.24))


def test_a_trial_that_was_pickled_opens():
    stored = pickle.dumps(leukaemia(), 0).replace(b"datasets.events", b"datasets.bundled")
    assert isinstance(trial := pickle.loads(stored), Trial)
    assert np.array_equal(trial.time, leukaemia().time)


def test_pandas_loads_only_when_a_file_is_read():
    code = "import sys, crvdep.datasets; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
