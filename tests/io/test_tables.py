import csv
import io
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.io.making import save
from wearjax.errors import UserError
from wearjax.io.tables import read_table


def times(folder, content):
    table = read_table(save(folder / "t.csv", content), required=["time"])
    return [table.number(row, "time") for row in table.rows]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("tool,time\nA,1.725\nB,\nC,#N/A", [1.725, None, None]),
        ("\ufeffTool;TIME\r\nA;1,725\r\n;\r\n\r\nB;2E-01\r\n", [1.725, 0.2]),
        ("tool;time\nA;1.725", [1.725]),
        ("tool\ttime\rA\t1,5", [1.5]),
        ("sep=;\ntool;time\nA;1,5", [1.5]),
        ("Trial 4, March\n\n,tool, time,\n,A, 3,", [3]),
        ('tool,time\nA,"2,43"\nB,"1,725"', [2.43, 1.725]),
        ("tool;time\nA;1.234,5\nB;2.000\nC;1 250,5", [1234.5, 2000, 1250.5]),
        ('tool,time\nA,"1,234.5"\nB,"2,000"', [1234.5, 2000]),
        ("time\n1.5\n2", [1.5, 2]),
    ],
)
def test_numbers_as_spreadsheets_save_them(tmp_path, content, expected):
    assert times(tmp_path, content) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("tool;time\nA;999\nB;1.000", "line 3.*thousands"),
        ('tool,time\nA,999\nB,"1,000"', "line 3.*thousands"),
        ('tool,time\nA,"1,000"', "line 2.*thousands"),
        ("tool;time\nA;0,5\nB;1.725", "line 3.*thousands"),
        ("tool,time\nA,1,5", "line 2: more cells"),
        ("tool,time,\nA,1,5", "line 2: more cells"),
        ("tool,time\nA,5 min", "not a number"),
        ("tool;time\nA;01.02.2024", "not a number"),
        ("tool;time\nA;1,2.3", "not a number"),
        ("tool,time\nA,inf", "not a number"),
        ('tool,time,note\nA,1,"open\nB,2,x', "not valid CSV"),
        ("tool,time,Time\nA,1,2", "two columns"),
        ("tool,minutes\nA,1", "no header"),
        ("tool,time\nFräser,1".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, content, cause):
    with pytest.raises(UserError, match=rf"t\.csv.*{cause}"):
        times(tmp_path, content)


@given(
    st.lists(st.tuples(st.text('aä刀 ,;"=\n', max_size=6), st.integers(0, 10**6)), min_size=1),
    st.sampled_from([",.", ";,", ";.", "\t,", "\t."]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_table_survives_any_dialect(rows, marks, newline):
    content = io.StringIO()
    writer = csv.writer(content, delimiter=marks[0], lineterminator=newline)
    writer.writerow(["Note", "Time"])
    writer.writerows([note, f"{n / 100:.2f}".replace(".", marks[1])] for note, n in rows)
    with tempfile.TemporaryDirectory() as folder:
        table = read_table(save(Path(folder, "t.csv"), content.getvalue()))
    found = [(row.cells["note"], table.number(row, "time")) for row in table.rows]
    assert found == [(note.strip(), n / 100) for note, n in rows]
