from dataclasses import fields

import pytest

from glancelab.studies.findings import Findings, Row
from glancelab.studies.registry import STUDIES, get_study_class


@pytest.mark.parametrize(
    ("published", "interval", "expected"),
    [
        (0.3, (0.4, 0.6), "ours is higher"),
        (0.7, (0.4, 0.6), "ours is lower"),
        (0.5, (0.46, 0.54), "agrees"),
        (0.5, (0.4, 0.6), "inconclusive"),
        (0.47, (0.46, 0.54), "inconclusive"),
        (400, (385, 410), "agrees"),
        (400, (350, 410), "inconclusive"),
        (None, (0.4, 0.6), ""),
    ],
)
def test_only_an_interval_within_the_margin_agrees(published, interval, expected):
    assert Row("", published, sum(interval) / 2, interval).verdict == expected


def test_the_report_leads_with_the_estimates_and_the_count_of_each_verdict():
    rows = [Row("Faces", 0.82, 0.8, (0.6, 0.9)), Row("Cars", 0.5, 0.7, (0.6, 0.8))]
    page = Findings("study", "Title", "Protocol.", rows, [], list, is_quick=True).make_page()
    assert page.summary.startswith(
        "For “Faces” we measure 80.0% (95% CI 60.0% to 90.0%), against a published 82.0%"
    )
    assert page.summary.endswith("1 is higher, 1 is inconclusive.")
    assert "quick version" in page.lead[1].text


@pytest.mark.parametrize("name", STUDIES)
def test_a_registered_study_has_the_settings_of_its_quick_version(name):
    study_class = get_study_class(name)
    assert study_class.QUICK.keys() <= {field.name for field in fields(study_class)}
