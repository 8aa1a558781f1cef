from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from kmeans_spark import SequenceKMeans, SequenceKMeansModel
from kmeans_spark.engine.spark_compat import through_pandas
from kmeans_spark.errors import InputError
from kmeans_spark.memory import MemoryRows
from kmeans_spark.ml.data.columns import expression
from kmeans_spark.ml.data.training import Training
from kmeans_spark.model.symbols import Symbols
from tests.sequences import coded, peer, planted, random_models
from tests.support import score


def fit_sequences(estimator, sequences, symbols, weights=None):
    data = Training.of(MemoryRows.of(coded(sequences), weights, 3), estimator, ["features"])
    return estimator.train(replace(data, space=replace(data.space, levels=[range(symbols)])))


def peers_of(model):
    parts = model.startProbabilities, model.transitionProbabilities, model.emissionProbabilities
    return [peer(*each) for each in zip(*parts, strict=True)]


@pytest.mark.parametrize(
    ("symbols", "seed", "only_order_differs"), [(6, 0, False), (6, 1, True), (200, 2, False)]
)
def test_three_planted_models_are_recovered(symbols, seed, only_order_differs):
    sequences, truth = planted(random_models(3, 3, symbols, seed, only_order_differs), 240, 50, 200)
    model = fit_sequences(SequenceKMeans(k=3), sequences, symbols)
    labels, table = score(model, coded(sequences), "prediction", "logLikelihood")
    assert ari(truth, labels) >= 0.95
    assert model.summary.clusterSizes == np.bincount(labels).tolist()
    assert model.summary.trainingCost == pytest.approx(-table.max(axis=1).sum())


def test_models_that_settled_on_a_larger_sample_finish_on_all_rows(monkeypatch):
    monkeypatch.setattr("kmeans_spark.algorithms.variants.hmm_fit._SYMBOLS", 3000)
    monkeypatch.setattr("kmeans_spark.algorithms.variants.hmm_fit._SETTLING_SCORES", 300_000)
    models = random_models(3, 3, 6, 0)
    sequences, truth = planted(models, 1500, 50, 150)
    model = fit_sequences(SequenceKMeans(k=3, numStates=3), sequences, 6)
    assert ari(truth, score(model, coded(sequences))) >= 0.95
    makers = [peer(*each) for each in zip(*models, strict=True)]
    true_cost = -sum(makers[c].score(s[:, None]) for s, c in zip(sequences, truth, strict=True))
    assert model.summary.trainingCost == pytest.approx(true_cost, rel=1e-3)


def test_one_state_gives_the_weighted_frequencies():
    sequences = [np.array([0, 0, 1]), np.array([2]), np.array([3, 3])]
    model = fit_sequences(SequenceKMeans(k=1, numStates=1), sequences, 4, [1, 5, 0])
    np.testing.assert_allclose(
        model.emissionProbabilities[0, 0], [0.25, 0.125, 0.625, 0], atol=1e-6
    )


@pytest.mark.parametrize(
    ("sequences", "k", "sizes"),
    [([[0]], 3, [1]), ([[0, 1]] * 9, 2, [9]), ([[0] * 5] * 4 + [[1] * 5] * 3, 4, [4, 3])],
)
def test_few_distinct_sequences_give_as_many_clusters(sequences, k, sizes):
    summary = fit_sequences(SequenceKMeans(k=k), list(map(np.array, sequences)), 2).summary
    assert summary.clusterSizes == sizes and f"not {k}" in summary.messages[0]


def test_on_spark_it_fits_saves_and_scores_as_hmmlearn_does(spark, tmp_path):
    sequences, truth = planted(random_models(3, 3, 6, 0), 150, 80, 200)
    rows = [(i, (10 * each - 20).tolist(), 1.0 + i % 2) for i, each in enumerate(sequences)]
    df = spark.createDataFrame([*rows, (150, [77], 0.0)], "row int, features array<int>, w double")
    estimator = SequenceKMeans(k=3, numStates=3, weightCol="w", maxIter=4, logLikelihoodCol="ll")
    model = estimator.setDistanceCol("distance").fit(df.repartition(3))
    assert model.alphabet == [-20, -10, 0, 10, 20, 30]
    local = fit_sequences(estimator, sequences, 6, [row[2] for row in rows])
    assert model.summary.trainingCost == pytest.approx(local.summary.trainingCost, rel=1e-3)

    model.save(str(tmp_path / "model"))
    loaded = SequenceKMeansModel.load(str(tmp_path / "model"))
    *found, unseen = sorted(loaded.transform(df).collect())
    assert ari(truth, [row.prediction for row in found]) >= 0.95
    cost = sum(row.w * row.distance * len(row.features) for row in found)
    assert cost == pytest.approx(model.summary.trainingCost)
    expected = [[one.score(each[:, None]) for one in peers_of(model)] for each in sequences[:9]]
    np.testing.assert_allclose([row.ll for row in found[:9]], expected, rtol=1e-11)
    assert np.isfinite(unseen.ll).all()
    assert loaded.logLikelihoods(rows[0][1]) == found[0].ll
    assert loaded.predict(10 * sequences[0] - 20) == found[0].prediction


def test_text_is_split_and_bad_rows_are_counted_or_skipped(spark):
    texts = ["home | cart|pay ", "home|cart|pay", "é😀|é😀", " é😀 ||é😀|rare", "", None]
    df = spark.createDataFrame(list(enumerate(texts)), "row int, `page.s` string")
    estimator = SequenceKMeans(featuresCol="page.s", symbolSeparator="|", maxSymbols=4, maxIter=1)
    with pytest.raises(InputError, match=r"1 row has null in .* 1 row has an empty sequence in"):
        estimator.fit(df)
    model = estimator.setHandleInvalid("skip").fit(df)
    assert model.alphabet == ["cart", "home", "pay", "é😀"] and model.summary.numInvalid == 2
    labels = [row.prediction for row in sorted(model.transform(df).collect())]
    assert labels == [model.predict(text) for text in texts]
    assert labels[0] == labels[1] != labels[2] == labels[3] and labels[4:] == [None, None]
    assert model.predict(["home", None, "never seen", "pay"]) == labels[0]


@pytest.mark.parametrize(
    ("separator", "symbols"),
    [(None, list(" a.b 😀")), (" ", ["a.b", "😀"]), (".", ["a", "b 😀"]), ("b", ["a.", "😀"])],
)
def test_spark_and_python_split_text_alike(spark, separator, symbols):
    df, features = spark.sql("select ' a.b 😀' as text"), Symbols("text", separator=separator)
    assert df.select(expression(features, df)).first()[0] == features.split(" a.b 😀") == symbols


def test_batches_that_come_through_pandas_are_labelled_alike():
    sequences = [np.array([0, 0, 0]), np.array([1, 1]), np.array([1, 1, 1])]
    model = fit_sequences(SequenceKMeans(handleInvalid="skip"), sequences, 2)
    convert = partial(through_pandas, partial(model.predictor().label, keys=["prediction"]))
    whole, text = pa.list_(pa.int64()), pa.list_(pa.string())
    for kind, first in ((whole, [0, 0]), (whole, [0.0, np.nan]), (text, ["0", None])):
        found = convert(kind, pd.Series([np.array(first), None])).prediction
        assert found[0] == 1 and pd.isna(found[1])
    assert convert(whole, pd.Series([None], dtype=object)).prediction.isna().all()


def test_what_is_no_sequence_is_refused(spark):
    df = spark.sql("select array(1.5d) as features, '' as blank, 1 as n")
    with pytest.raises(InputError, match="holds array<double>, not sequences"):
        SequenceKMeans().fit(df)
    with pytest.raises(InputError, match="one column"):
        SequenceKMeans(featuresCols=["blank", "n"]).fit(df)
    with pytest.raises(InputError, match="no rows to cluster: 1 row has an empty sequence"):
        SequenceKMeans(featuresCol="blank", handleInvalid="skip").fit(df)
    with pytest.raises(InputError, match="parameters"):
        fit_sequences(SequenceKMeans(k=1000, numStates=200), [np.array([0])], 2)


@pytest.mark.parametrize("seed", [1, 4, 12])
def test_spare_states_do_not_hide_two_plain_kinds_of_sequence(seed):
    random, kinds = np.random.default_rng(seed), ([0.4, 0.1, 0.1, 0.4], [0.1, 0.4, 0.4, 0.1])
    sequences = [random.choice(4, 2000, p=kinds[i // 20]) for i in range(40)]
    model = fit_sequences(SequenceKMeans(k=2), sequences, 4)
    assert ari(np.arange(40) // 20, score(model, coded(sequences))) == 1
