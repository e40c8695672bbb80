import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from command_line import run_command
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

import glancelab as gl
from glancelab.analysis.results import AnalysisBuilder
from glancelab.errors import format_count
from glancelab.report.analysis import make_analysis_page
from glancelab.report.page import Page, Section, Table, Text
from glancelab.report.table_layout import format_text_table
from glancelab.report.table_text import format_table_cells


def make_trials(duration_count=2):
    durations = np.repeat(10 * np.arange(1, duration_count + 1), 4)
    correct = np.resize([True, True, True, False], len(durations))
    return pd.DataFrame({"observer": "p1", "duration_ms": durations, "correct": correct})


def test_an_estimate_shares_its_cell_with_its_interval():
    table = pd.DataFrame(
        {
            "mask_delay_ms": [12.5, 100],
            "accuracy": [0.5, 1],
            "low": [0.25, np.nan],
            "high": [0.75, np.nan],
            "draws_undefined": [1200, 0],
            "p": [0.00001, 0.5],
        }
    )
    assert format_table_cells(table) == (
        ["Mask delay (ms)", "Accuracy [95% CI]", "Undefined bootstrap draws", "p"],
        [["12.5", "50.0% [25.0%, 75.0%]", "1,200", "< 0.001"], ["100", "100.0%", "0", "0.500"]],
        1,
    )


def test_a_column_has_one_number_of_decimals():
    table = pd.DataFrame({"observer": list("abc"), "threshold": [0.5, 0.04321, 2]})
    assert [row[1] for row in format_table_cells(table)[1]] == ["0.500", "0.043", "2.000"]


@given(
    rows=st.lists(
        st.lists(st.text("ab猫 1.", max_size=40), min_size=6, max_size=6), min_size=1, max_size=4
    ),
    key_count=st.integers(1, 6),
    width=st.integers(20, 100),
)
def test_a_text_table_fits_its_width_and_keeps_every_distinct_value(rows, key_count, width):
    text = format_text_table(list("UVWXYZ"), rows, key_count, width)
    assert max(map(cell_len, text.splitlines())) <= width
    values = "".join(value for column in zip(*rows, strict=True) for value in set(column))
    assert Counter(values.replace(" ", "")) <= Counter(text)


def test_a_narrow_terminal_gets_every_number_of_a_wide_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_trials().to_csv("trials.csv", index=False)
    tables = {}
    for width in (200, 40):
        monkeypatch.setenv("COLUMNS", str(width))
        output = run_command("analyze", "trials.csv", "-o", f"out{width}").stdout
        tables[width] = output.partition("Accuracy by condition\n")[2].partition("Threshold")[0]
    assert max(map(len, tables[40].splitlines())) <= 40 < max(map(len, tables[200].splitlines()))
    numbers = {width: set(re.findall(r"\d+(?:\.\d+)?", text)) for width, text in tables.items()}
    assert numbers[200] <= numbers[40]


def test_a_page_has_every_row_of_a_long_table():
    builder = AnalysisBuilder("Long")
    builder.add_table("rows", pd.DataFrame({"item": [f"row-{n}" for n in range(300)]}), "All.")
    html = make_analysis_page(builder.build()).render_html()
    assert len(set(re.findall(r"<td>row-\d+</td>", html))) == 300


def test_the_summary_has_the_estimate_and_only_caveats_precede_the_tables():
    trials = make_trials(1).assign(response=["a", "a", "a", None], phase="test")
    page = make_analysis_page(gl.analyze(pd.concat([trials, trials[:1].assign(phase="practice")])))
    assert page.summary.startswith("Accuracy is 75.0% (95% CI 30.1% to 95.4%).")
    assert page.lead[0] == Text("1 trial had no response, and counts as wrong.", is_note=True)
    assert [section.title for section in page.sections[-2:]] == ["Notes", "How the data were read"]
    assert "practice" in page.sections[-2].blocks[0].text


def test_a_description_without_attributes_gives_no_unnamed_row():
    attributes = ["animate", ""]
    scores = pd.DataFrame({"described": attributes, "accurate": attributes}).assign(
        observer="p1",
        task="score",
        scorer="s1",
        matched=True,
        duration_ms=33,
        source_image=["a", "b"],
    )
    assert set(gl.analysis.attribute_curves(scores)["attribute"]) == {"animate", "any object"}


def test_quoted_names_become_code_and_markup_stays_text():
    table = Table(["<i>"], [["`<b>`"]])
    html = Page("", "Set `a<b`.", [Section("", [table])]).render_html()
    assert "<code>a&lt;b</code>" in html and "<code>&lt;b&gt;</code>" in html
    assert "<i>" not in html and "`" not in html


@pytest.mark.parametrize(
    ("noun", "expected"),
    [("person", "people"), ("query", "queries"), ("day", "days"), ("class", "classes")],
)
def test_counts_have_correct_plurals(noun, expected):
    assert (format_count(1, noun), format_count(2, noun)) == (f"1 {noun}", f"2 {expected}")
