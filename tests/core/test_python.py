"""From Python: outputs in the inputs' kind, and the scikit-learn adapter."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lrframe


def ladder(**options):
    return lrframe.Estimator("Ladder", hidden=[8], learning_rate=0.02, steps=40, **options)


def few_labels(y, blank=-1):
    return np.where(np.arange(len(y)) < 9, y, blank)


def test_outputs_come_in_the_inputs_kind(blobs):
    x, y = blobs(60)
    frame = pd.DataFrame(x, columns=list("abcd"), index=range(200, 140, -1))
    model = ladder().fit(frame, np.array(["lo", "mid", "top"])[y]).model_
    arrays = model.predict(x)

    tensors = model.predict(torch.from_numpy(x))
    assert torch.equal(tensors["probabilities"], torch.from_numpy(arrays["probabilities"]))
    assert tensors["prediction"].tolist() == arrays["prediction"].tolist()

    frames = model.predict(frame[list("dcba")].assign(note="unused"))
    assert frames["prediction"].to_dict() == dict(
        zip(frame.index, arrays["prediction"], strict=True)
    )
    assert frames["probabilities"].columns.tolist() == ["lo", "mid", "top"]
    np.testing.assert_array_equal(frames["probabilities"], arrays["probabilities"])


def test_a_classifier_in_a_pipeline_and_a_search(blobs):
    (x, y), (new_x, new_y) = blobs(60), blobs(30, seed=1)
    pipeline = make_pipeline(StandardScaler(), ladder())
    assert is_classifier(pipeline)
    pipeline.fit(x, few_labels(y + 5))
    assert pipeline.classes_.tolist() == [5, 6, 7]
    assert pipeline.predict(new_x).tolist() == (new_y + 5).tolist()
    assert pipeline.score(new_x, few_labels(new_y + 5)) == 1
    copy = pickle.loads(pickle.dumps(pipeline))
    np.testing.assert_array_equal(copy.predict_proba(new_x), pipeline.predict_proba(new_x))

    search = GridSearchCV(pipeline, {"estimator__learning_rate": [0.0, 0.02]}, cv=2).fit(x, y)
    assert search.best_params_ == {"estimator__learning_rate": 0.02}


@pytest.mark.parametrize("blank", [-1, None, np.nan, pd.NA])
def test_every_mark_of_an_unlabelled_row(blobs, blank):
    x, y = blobs(30)
    names = np.array(["None", "b", "c"], object)[y]
    names[9:] = blank
    estimator = ladder(trainer={"max_steps": 1}).fit(x, names)
    assert estimator.classes_.tolist() == ["None", "b", "c"]
    assert estimator.model_.spec.counts == {"labeled": 9, "unlabeled": 30}


def test_the_seed_decides_the_model_and_leaves_torchs_alone(blobs):
    x, y = blobs(30)
    before, estimator = torch.get_rng_state(), ladder(trainer={"max_steps": 3})
    first, again, other = (
        clone(estimator).set_params(random_state=seed).fit_transform(x, y) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(torch.get_rng_state(), before)


def test_mistakes(blobs):
    x, y = blobs(30)
    with pytest.raises(NotFittedError):
        ladder().predict(x)
    with pytest.raises(lrframe.UserError, match="Did you mean 'noise'"):
        ladder(noize=1).fit(x, y)
    with pytest.raises(lrframe.UserError, match="needs y"):
        ladder().fit(x)
    with pytest.raises(lrframe.UserError, match="NaN for the target rows"):
        lrframe.SourceTargetDataModule.from_arrays(x, y)


def test_rows_that_were_read_before_can_be_predicted(blobs):
    x, y = blobs(30)
    model = lrframe.Estimator("Ladder", steps=2).fit(x, y).model_
    expected = model.predict(x)["probabilities"]
    np.testing.assert_array_equal(model.predict(lrframe.read(x))["probabilities"], expected)
