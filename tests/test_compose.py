import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from shmkit import (
    LifetimeRegressor,
    MinMaxWindower,
    Rowwise,
    SensorReconstructor,
    SpectralTranslator,
    predict_distribution,
    translate,
    translate_all,
)
from shmkit.datasets import make_grandstand

HISTORIES = [np.linspace(0, 1, n) for n in (80, 90, 100, 120)]


@pytest.fixture(scope="module")
def frames():
    recordings = make_grandstand(3, 3000, states=[0, 1, 2], dtype=float, random_state=0).recordings
    return [pd.DataFrame(x + 9.81, np.arange(3000) / 1024, list("abc")) for x in recordings]


def test_translate_undoes_the_steps_of_nested_pipelines(frames):
    y = ["sound", "left", "right"]
    scaling = Pipeline([("skip", "passthrough"), ("scale", Rowwise(StandardScaler()))])
    steps = scaling, MinMaxWindower(), SpectralTranslator(order=12)
    model, alone = make_pipeline(*steps).fit(frames, y), SpectralTranslator(order=12).fit(frames, y)
    expected = alone.transform(frames[:1], target="right")[0]
    for wrapped in (model, FrozenEstimator(model)):
        result = translate(wrapped, frames[:1], target="right")[0]
        pd.testing.assert_frame_equal(result, expected, atol=1e-6)
    pd.testing.assert_frame_equal(translate_all(model, frames[:1])["right"][0], result)


def test_a_model_that_cannot_translate_says_why(frames):
    with pytest.raises(TypeError, match="MinMaxWindower, which is no translator"):
        translate(MinMaxWindower().fit(frames), frames, target=0)
    model = make_pipeline(SensorReconstructor("a", reach=2), SpectralTranslator(order=4))
    with pytest.raises(TypeError, match="SensorReconstructor has no inverse_transform"):
        translate(model.fit(frames, [0, 1, 2]), frames, target=0)


def test_predict_distribution_reaches_through_a_search():
    pipeline = make_pipeline(Rowwise(StandardScaler()), LifetimeRegressor())
    search = GridSearchCV(pipeline, {}, cv=2).fit(HISTORIES)
    expected = LifetimeRegressor().fit(HISTORIES).predict(HISTORIES[:1])[0]
    np.testing.assert_allclose(predict_distribution(search, HISTORIES[:1])[0].mean(), expected)
    with pytest.raises(ValueError, match="refit"):
        predict_distribution(
            GridSearchCV(pipeline, {}, cv=2, refit=False).fit(HISTORIES), HISTORIES
        )
    with pytest.raises(TypeError, match="predicts no RUL distribution"):
        predict_distribution(search.best_estimator_[0], HISTORIES)
