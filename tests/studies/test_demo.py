import pandas as pd
import pytest
from report_pages import read_captions

import glancelab as gl


@pytest.mark.slow
def test_the_demo_learns_the_tiles_and_identifies_the_generating_model(tmp_path):
    results = gl.demo(tmp_path).results
    assert max(result.accuracy for result in results if result.model == "fisher") > 0.75
    captions = read_captions(tmp_path / "report.html")
    assert captions.count("Where fisher finds its evidence in a test tile.") == 2
    assert "compare identifies spectrum" in (tmp_path / "report.html").read_text("utf-8")
    assert set(pd.read_csv(tmp_path / "simulated.csv")["observer_kind"]) == {"simulated"}
