"""Neither the order of inputs nor the order of rows changes an identity or a statistic."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import glancelab as gl

SEEDS = st.integers(0, 2**32 - 1)
CLASSES = np.array(["cat", "dog", "car", "boat"])
TRIAL_COUNT = 48


def make_observer(rng, observer, prefix="", **columns):
    index = np.arange(TRIAL_COUNT)
    truth = CLASSES[index % 4]
    response = np.where(rng.random(TRIAL_COUNT) < 0.6, truth, rng.choice(CLASSES, TRIAL_COUNT))
    return pd.DataFrame(
        {
            "observer": observer,
            "trial": rng.permutation(TRIAL_COUNT) + 1,
            "stimulus": [f"{prefix}{name}{i}.png" for i, name in enumerate(truth)],
            "condition": np.where(index < TRIAL_COUNT // 2, "easy", "hard"),
            "truth": truth,
            "response": response,
            "correct": truth == response,
            "rt": rng.uniform(0.3, 0.9, TRIAL_COUNT).round(3),
        }
    ).assign(**columns)


def make_tables(seed):
    """Two sites with equal ids, an earlier copy, and two models with one name and full paths."""
    rng = np.random.default_rng(seed)
    first_site = pd.concat([make_observer(rng, f"p{n}", session=1) for n in range(3)])
    second_site = pd.concat([make_observer(rng, f"P{n}", session=1) for n in range(2)])
    second_site["condition"] = second_site["condition"].str.upper()
    models = [
        make_observer(rng, "net", prefix, observer_kind="model").drop(columns="rt")
        for prefix in ("/data/images/", "C:\\images\\")
    ]
    return [first_site, second_site, first_site[:70], *models]


def shuffle_rows(tables, seed):
    return [table.sample(frac=1, random_state=seed) for table in tables]


def assert_same_tables(first, second):
    assert list(first.tables) == list(second.tables)
    for name, table in first.tables.items():
        pd.testing.assert_frame_equal(table, second.tables[name], rtol=1e-6, obj=name)
    assert first.methods == second.methods


@settings(max_examples=5)
@given(SEEDS, SEEDS, st.permutations(range(5)))
def test_order_changes_no_identity_in_files(tmp_path_factory, data_seed, row_seed, order):
    directory = tmp_path_factory.mktemp("trials")
    paths = [directory / f"{name}.csv" for name in "abcde"]

    def read_sorted(tables, order):
        for path, table in zip(paths, tables, strict=True):
            table.to_csv(path, index=False)
        trials = gl.read_trials([paths[index] for index in order])
        return trials.sort_values(["observer", "trial"], ignore_index=True)

    tables = make_tables(data_seed)
    expected = read_sorted(tables, range(5))
    actual = read_sorted(shuffle_rows(tables, row_seed), order)
    pd.testing.assert_frame_equal(actual, expected)
    assert actual.attrs == expected.attrs
    assert actual["observer"].value_counts().tolist() == [TRIAL_COUNT] * 7
    assert actual["stimulus"].nunique() == TRIAL_COUNT


@pytest.mark.slow
@settings(max_examples=3)
@given(SEEDS, st.integers(1, 1000), st.permutations(range(5)))
def test_order_changes_no_statistic(data_seed, row_seed, order):
    tables = make_tables(data_seed)
    shuffled = shuffle_rows([tables[index] for index in order], row_seed)
    assert_same_tables(gl.analyze(tables, by="condition"), gl.analyze(shuffled, by="condition"))
    assert_same_tables(gl.compare(tables, draws=100), gl.compare(shuffled, draws=100))
