import pytest

from wearjax.studies.tables import (
    Cell,
    Line,
    ScoreTable,
    as_latex,
    as_markdown,
    as_rows,
    mark_best,
    over_folds,
)


def test_median_and_range_of_five_folds():
    cell = over_folds([0.9, 0.1, None, 0.5, 0.8, 0.4])
    assert (cell.value, cell.iqr) == pytest.approx((0.5, 0.8 - 0.4))
    assert str(cell) == "0.500 (0.400)"
    assert str(over_folds([None])) == "–"


def test_the_best_is_the_highest_or_the_lowest_and_never_all():
    columns = [(0.1, 0.2, None), (0.1, 0.2, 0.3), (1, 1, 1), (1, 2, 3)]
    lines = [Line((), tuple(map(Cell, values))) for values in zip(*columns, strict=True)]
    marks = [[cell.best for cell in cells] for _, cells in mark_best(lines, [1, -1, 1, 0])]
    assert marks == [[False, True, False, False], [True, False, False, False], [False] * 4]


def test_names_stay_text_in_every_format():
    cells = (Cell(0.5, 0.25, ".1%", best=True), Cell(None))
    table = ScoreTable(
        "t", "Scores", ["mode"], ["a_b", "c"], [Line(("<b>|\\input{x} & 5%",), cells)]
    )
    assert as_markdown(table).splitlines()[-1] == (
        r"| \<b\>\|\\input{x} \& 5% | **50.0% (25.0%)** | – |"
    )
    assert as_latex(table).splitlines()[5:8:2] == [
        r"mode & a\_b & c \\",
        r"\textless{}b\textgreater{}\textbar{}\textbackslash{}input\{x\} \& 5\% & "
        r"\textbf{50.0\% (25.0\%)} & -- \\",
    ]
    assert as_rows(table) == [
        {"mode": "<b>|\\input{x} & 5%", "a_b": 0.5, "a_b IQR": 0.25, "c": None}
    ]
