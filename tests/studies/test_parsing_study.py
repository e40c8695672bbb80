from report_pages import read_captions

import glancelab as gl
from glancelab.compute.seeds import make_rng
from glancelab.stimuli.composites import make_composite


def test_verification_raises_precision_and_the_report_shows_the_parses(tmp_path):
    findings = gl.reproduce("parsing", settings={"images": 2}, report=tmp_path / "a.html")
    values = {row.measure.partition(" (")[0]: row.measured for row in findings.rows}
    assert values["Pixel accuracy"] > 0.85
    assert values["Precision after"] > values["Precision before verification"]
    assert values["Recall before verification"] >= values["Recall after"] > 0.5

    composites = [make_composite(make_rng(0, "composite", index)) for index in range(2)]
    object_count = sum(len(truth.objects) for truth in composites)
    assert f"Recall after ({object_count})" in [row.measure for row in findings.rows]

    captions = read_captions(tmp_path / "a.html")
    better, worse = (float(caption.partition("%")[0]) / 100 for caption in captions)
    assert worse <= values["Pixel accuracy"] <= better
