"""Samplers, labels and the three data modules."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lrframe
from lrframe import UserError
from lrframe.data.sampling import Balanced, Shuffled


def ready(data):
    data.setup("fit")
    return data


def numbered(rows):
    return np.arange(rows, dtype=float)[:, None]


@given(st.integers(1, 60), st.integers(1, 20), st.integers(0, 5))
def test_a_pass_repeats_no_row_and_any_step_can_be_drawn_alone(rows, size, lap):
    sampler, batches = Shuffled(rows, [0]), max(rows // size, 1)
    steps = range(lap * batches, (lap + 1) * batches)
    drawn = np.concatenate([sampler(step, size) for step in steps])
    assert len(set(drawn)) == len(drawn) == batches * min(size, rows)
    np.testing.assert_array_equal(Shuffled(rows, [0])(steps[-1], size), drawn[-min(size, rows) :])


def test_passes_and_seeds_differ():
    orders = {tuple(Shuffled(50, [seed])(step, 25)) for seed in (0, 1) for step in (0, 2)}
    assert len(orders) == 4


@given(st.lists(st.integers(1, 12), min_size=2, max_size=6), st.integers(1, 25))
def test_batches_are_full_and_balanced_and_reach_every_row(counts, size):
    labels = np.random.default_rng(0).permutation([-1, *np.repeat(range(len(counts)), counts)])
    sampler = Balanced(labels, [0])
    batches = [sampler(step, size) for step in range(-(-max(counts) * len(counts) // size))]
    for batch in batches:
        assert len(batch) == size
        assert np.ptp(np.bincount(labels[batch], minlength=len(counts))) <= 1
    assert set(np.concatenate(batches)) == set(np.flatnonzero(labels >= 0))


def test_n_labels_draws_equally_and_by_the_seed(monkeypatch):
    draws = []
    for seed in "01":
        monkeypatch.setenv("PL_GLOBAL_SEED", seed)
        pair = numbered(90), np.arange(90) // 40
        data = ready(lrframe.SemiSupervisedDataModule(pair, n_labels=12))
        labeled = data.rows["labeled"]
        assert np.bincount(labeled.y).tolist() == [4, 4, 4]
        np.testing.assert_array_equal(labeled.x[:, 0] // 40, labeled.y)
        assert data.spec.counts == {"labeled": 12, "unlabeled": 90}
        draws.append(set(labeled.x[:, 0]))
    assert len(draws[0]) == 12
    assert draws[0] != draws[1]


def test_blank_labels_are_unlabelled_and_the_pool_holds_every_row():
    labeled = numbered(4), ["b", None, "a", ""]
    data = ready(lrframe.SemiSupervisedDataModule(labeled, numbered(3) + 4))
    assert data.spec.classes == ("a", "b")
    batch = data.draw(0, 100)
    assert batch["unlabeled"]["x"].flatten().tolist() == list(range(7))
    assert batch["labeled"]["x"].flatten().tolist() == [2, 0, 2, 0, 2, 0, 2]
    assert batch["labeled"]["y"].tolist() == [0, 1, 0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("cls", "hidden"),
    [
        (lrframe.UnlabeledDataModule, "train"),
        (lrframe.SemiSupervisedDataModule, "unlabeled"),
        (lrframe.SourceTargetDataModule, "target"),
    ],
)
def test_labels_that_only_score_are_in_no_batch(cls, hidden):
    pair = numbered(8), np.arange(8) % 2
    data = ready(cls(**dict.fromkeys([*cls.required, hidden, "test"], pair)))
    assert data.rows[hidden].y is None
    assert "y" not in data.draw(0, 4)[hidden]
    assert "test" not in data.rows
    assert set(data.scoring_splits()) == {hidden, "test"}


def test_source_and_target_are_drawn_independently():
    data = ready(lrframe.SourceTargetDataModule((numbered(40), numbered(40) * 2), numbered(40)))
    batch = data.draw(3, 10)
    assert batch["source"]["id"].tolist() != batch["target"]["id"].tolist()
    np.testing.assert_array_equal(batch["source"]["y"], batch["source"]["x"] * 2)


def test_clean_parts_follow_their_rows():
    data = ready(lrframe.UnlabeledDataModule(numbered(9), clean=-numbered(9)))
    data.hold(np.array([2, 4, 6, 8]))
    part = data.draw(0, 3)["train"]
    np.testing.assert_array_equal(part["x"][:, 0], 2 + 2 * part["id"])
    np.testing.assert_array_equal(part["clean"], -part["x"])
    with pytest.raises(UserError, match="one for each training row"):
        ready(lrframe.UnlabeledDataModule(numbered(9), clean=numbered(8)))


def test_columns_and_categories_are_matched_across_splits():
    source = pd.DataFrame({"a": [1.0, 2], "kind": ["x", "y"], "assay": [5.0, 6]})
    Path("target.csv").write_text("Kind, A\nz,3\n X ,4\n,5\n")
    data = ready(lrframe.SourceTargetDataModule(source, "target.csv", label="assay"))
    assert data.spec.feature_names == ("a", "kind=x", "kind=y", "kind=z")
    assert data.spec.targets == ("assay",)
    assert data.rows["target"].x.tolist() == [[3, 0, 0, 1], [4, 1, 0, 0], [5, 0, 0, 0]]


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        ("a,b,y\n1,2,3\n", "a\n1\n", "target.csv lacks the columns 'b' of source.csv"),
        ("a,y\n1,3\n", "a,c\n1,2\n", "source.csv lacks the columns 'c' of target.csv"),
        ("a,y\n1,3\n2,\n", "a\n1\n", "row 2 has no value for the label 'y'"),
        ("a,y\n1,3\n2,high\n", "a\n1\n", "in row 2 is 'high', not a number"),
        ("a,y\n1,3\n", "a\nred\n", "column 'a' holds numbers, but text"),
    ],
)
def test_mismatched_tables_are_refused(source, target, cause):
    Path("source.csv").write_text(source)
    Path("target.csv").write_text(target)
    with pytest.raises(UserError, match=cause):
        ready(lrframe.SourceTargetDataModule("source.csv", "target.csv", label="y"))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [("10 9 9", (9, 10)), ("007 12 12", ("007", "12")), ("1.0 2.0 1.0", ("1.0", "2.0"))],
)
def test_classes_keep_their_spelling(labels, classes):
    Path("t.csv").write_text("a,y\n" + "".join(f"1,{label}\n" for label in labels.split()))
    test = np.zeros((1, 1)), [float(classes[1])]
    data = ready(lrframe.SemiSupervisedDataModule("t.csv", test=test, label="y"))
    assert data.spec.classes == classes
    assert data.scoring_splits()["test"].y.tolist() == [1]


@pytest.mark.parametrize(
    ("label", "cause"),
    [("cAt", "may mean one thing or several"), ("N/A", "may mean that there is none")],
)
def test_ambiguous_labels_are_refused(label, cause):
    Path("t.csv").write_text(f"a,y\n1,cat\n2,dog\n3,{label}\n")
    with pytest.raises(UserError, match=cause):
        ready(lrframe.SemiSupervisedDataModule("t.csv", label="y"))


def test_a_misspelt_label_is_never_learnt_from():
    Path("t.csv").write_text("a,group\n1,2\n3,4\n")
    with pytest.raises(UserError, match="Did you mean 'group'"):
        ready(lrframe.UnlabeledDataModule("t.csv", label="grup"))


def test_case_is_ignored_in_words_but_not_guessed_in_codes():
    Path("t.csv").write_text("a,y\nRed,GOOD\nred,Good\nRED.,Good\nblue,no\nblue,No\nblue,no\n")
    data = ready(lrframe.SemiSupervisedDataModule("t.csv", label="y"))
    assert (data.spec.classes, data.spec.feature_names) == (("Good", "no"), ("a=blue", "a=red"))
    assert data.rows["labeled"].y.tolist() == [0, 0, 0, 1, 1, 1]
    Path("t.csv").write_text("genotype,y\nAA,x\nAa,y\n")
    with pytest.raises(UserError, match="categories 'AA', 'Aa' may mean one thing or several"):
        ready(lrframe.SemiSupervisedDataModule("t.csv", label="y"))
