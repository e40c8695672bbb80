"""The analysis registry, and the immutable result that its entries build."""

import pickle
from dataclasses import FrozenInstanceError
from pkgutil import resolve_name

import pandas as pd
import pytest

import glancelab as gl
from glancelab.analysis import one_experiment
from glancelab.analysis.entry import AnalysisEntry
from glancelab.analysis.registry import COMPARISON_ANALYSES, EXPERIMENT_ANALYSES
from glancelab.analysis.results import AnalysisBuilder, make_omitted_table

TRIALS = pd.DataFrame({"observer": list("aabb"), "correct": [True, True, True, False]})


def register_entry(monkeypatch, **fields):
    entry = AnalysisEntry(key="errors", caption="Errors by observer.", **fields)
    monkeypatch.setattr(one_experiment, "EXPERIMENT_ANALYSES", (*EXPERIMENT_ANALYSES, entry))


def count_errors(context):
    is_error = context.responses["correct"].eq(False)
    return is_error.groupby(context.responses["observer"]).sum().rename("count").reset_index()


@pytest.mark.parametrize("entries", [EXPERIMENT_ANALYSES, COMPARISON_ANALYSES])
def test_keys_are_distinct_and_references_name_functions(entries):
    assert len({entry.key for entry in entries}) == len(entries)
    for entry in entries:
        assert entry.figure is None or entry.figure in gl.plots.__all__
        assert entry.renderer is None or callable(resolve_name(entry.renderer))


def test_a_registered_entry_reaches_the_tables_the_methods_and_the_report(monkeypatch, tmp_path):
    register_entry(monkeypatch, compute=count_errors, methods="Errors were counted.")
    analysis = gl.analyze(TRIALS, report=tmp_path / "report.html")
    assert analysis["errors"]["count"].tolist() == [0, 1]
    assert analysis.methods.endswith("Errors were counted.")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    # "for R" is an appendix, so it follows the methods although its entry is earlier.
    assert page.index("Errors by observer.") < page.rindex("Errors were counted.")
    assert page.rindex("Errors were counted.") < page.index("glmer(")


def test_an_entry_whose_condition_fails_adds_nothing(monkeypatch):
    expected = gl.analyze(TRIALS).to_dict()
    register_entry(monkeypatch, compute=count_errors, condition=lambda _: False, methods="Unused.")
    assert gl.analyze(TRIALS).to_dict() == expected


def test_an_omitted_table_adds_its_note_but_no_methods(monkeypatch):
    register_entry(monkeypatch, compute=lambda _: make_omitted_table("No data."), methods="Unused.")
    analysis = gl.analyze(TRIALS)
    assert "errors" not in analysis.tables
    assert analysis.notes[-1] == "No data."
    assert "Unused." not in analysis.methods


def test_an_analysis_is_immutable():
    analysis = gl.analyze(TRIALS)
    with pytest.raises(FrozenInstanceError):
        analysis.methods = ""
    with pytest.raises(TypeError):
        analysis.tables["extra"] = TRIALS


def test_an_analysis_survives_pickling():
    analysis = gl.analyze(TRIALS)
    assert pickle.loads(pickle.dumps(analysis)).to_dict() == analysis.to_dict()


def test_extending_an_analysis_leaves_the_original_unchanged():
    analysis = gl.analyze(TRIALS)
    expected = analysis.to_dict()
    builder = AnalysisBuilder.from_analysis(analysis)
    builder.add_table("extra", TRIALS, "The trials.")
    builder.add_note("One more note.")
    extended = builder.build()
    assert list(extended.tables) == [*analysis.tables, "extra"]
    assert extended.methods == analysis.methods
    assert analysis.to_dict() == expected


def test_comparison_captions_are_plain_text():
    people = TRIALS.assign(stimulus=list("xyxy"))
    model = people[2:].assign(observer="model", observer_kind="model")
    captions = gl.compare([people, model], draws=100).captions
    assert {"error consistency", "disagreements"} <= set(captions)
    assert not any("`" in caption for caption in captions.values())
