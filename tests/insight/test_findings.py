"""Profiles, rules and names, against pandas and with no JVM."""

import operator

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu
from sklearn.metrics import f1_score, precision_score, recall_score

from kmeans_spark import InputError, KMeans
from kmeans_spark.insight.table import contrasts
from kmeans_spark.insight.wording import rounded, roundest, written

SIGNS = {">": operator.gt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
SIGNS |= {"<": operator.lt, ">=": operator.ge}


def shoppers(rows, seed=0):
    random = np.random.default_rng(seed)
    group = random.choice(3, rows, p=[0.6, 0.3, 0.1])
    return pd.DataFrame(
        {
            "spend": random.lognormal(np.array([4, 4, 7])[group], 0.4),
            "visits": random.normal(np.array([2, 12, 7])[group], 1),
            "bought": random.random(rows) < np.array([0.05, 0.2, 0.7])[group],
            "margin": random.lognormal(group, 2),
            "region": random.choice(["north", "south"], rows),
        }
    )


def fit(table, **options):
    options = {"k": 3, "featuresCols": ["spend", "visits"], "scaling": "standard"} | options
    return KMeans(**options).fit(table)


@pytest.mark.parametrize(("rows", "error"), [(900, 1e-9), (40_000, 0.08)])
@pytest.mark.parametrize("trim", [0.0, 0.05])
def test_the_profile_describes_all_the_rows_of_each_cluster(rows, error, trim):
    table = shoppers(rows)
    model = fit(table, trim=trim)
    profile = model.profile(table, ["bought", "margin", "region"])
    groups = table.groupby(model.predict(table))
    assert profile["rows"].tolist() == groups.size().tolist()
    for name, level in ("median", 0.5), ("low", 0.1), ("high", 0.9):
        np.testing.assert_allclose(profile["spend"][name], groups.spend.quantile(level), error)
    np.testing.assert_allclose(profile["spend"]["mean"], groups.spend.mean())
    np.testing.assert_allclose(profile["bought"]["rate"], groups.bought.mean())
    shares = groups.margin.sum() / table.margin.sum()
    np.testing.assert_allclose(profile["margin"]["share_of_total"], shares)
    north = groups.region.agg(lambda values: (values == "north").mean())
    np.testing.assert_allclose(profile["region: north"]["rate"], north, error)


def test_rules_are_short_and_as_good_as_they_say():
    table = shoppers(3000)
    table["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.index * 7, "h")
    model = fit(table, k=7, featuresCols=["spend", "visits", "joined"], categoricalCols=["region"])
    labels, rules = model.predict(table), model.rules(table)
    assert rules.index.tolist() == list(range(7)) and rules.agreement.min() > 0.85
    for cluster, rule in rules.iterrows():
        assert 1 <= len(rule.conditions) <= 4
        met = np.all([SIGNS[sign](table[name], value) for name, sign, value in rule.conditions], 0)
        scores = [f(labels == cluster, met) for f in (precision_score, recall_score, f1_score)]
        assert [rule.precision, rule.recall, rule.agreement] == pytest.approx(scores)


def test_a_cluster_in_the_middle_gets_two_round_bounds():
    table = pd.DataFrame({"x": np.r_[1:8, 23:28, 61:69] + 0.123})
    model = KMeans(k=3, featuresCols=["x"]).fit(table)
    rule = model.rules(table).loc[model.predict([25])]
    assert (sorted(rule.conditions), rule.agreement) == ([("x", "<=", 40), ("x", ">", 20)], 1)


def test_contrast_is_cliffs_delta():
    random = np.random.default_rng(0)
    values, clusters = random.integers(0, 6, (200, 1)).astype(float), random.integers(0, 3, 200)
    inside, others = values[clusters == 1, 0], values[clusters != 1, 0]
    expected = 2 * mannwhitneyu(inside, others).statistic / len(inside) / len(others) - 1
    assert contrasts(values, clusters, np.ones(200), 3)[1, 0] == pytest.approx(expected)


def test_names_are_suggested_set_and_carried_through_a_warm_start():
    table = shoppers(1000)
    model = fit(table)
    rich, frequent = (model.predict(row) for row in ([1100, 7], [55, 12]))
    assert model.clusterNames[rich].count("high spend")
    assert model.clusterNames[frequent].count("high visits")
    assert "prediction_name" not in model.transform(table)
    names = model.setClusterNames({rich: "whales"}).clusterNames
    labelled = model.transform(table)
    assert labelled.prediction_name.tolist() == [names[each] for each in labelled.prediction]
    later = KMeans(initialCenters=model).fit(shoppers(1000, 1))
    assert later.clusterNames == names and later.clusterNames[later.predict([1100, 7])] == "whales"
    assert len(set(fit(table, k=30).clusterNames)) == 30


@pytest.mark.parametrize("names", [{3: "a"}, {-1: "a"}, {0: " "}, {0: 5}, ["a", "a"], "abc"])
def test_bad_names_are_refused(names):
    with pytest.raises(InputError, match="name"):
        fit(shoppers(30)).setClusterNames(names)


def test_numbers_are_written_as_a_person_would():
    values = [0.012345, 3.14159, 99.97, 1957, 58138.4, 2_345_678, -0.0]
    expected = ["0.0123", "3.14", "100", "1,957", "58,138", "2.35 million", "0"]
    assert [rounded(value) for value in values] == expected
    assert written(1957, "number", 35) == "1957"
    assert written(np.float64(51.50735), "number", np.float64(0.2)) == "51.51"
    assert [roundest(*pair) for pair in [(987, 1203), (-3, 2), (3, 4)]] == [1000, 0, 3]


@pytest.mark.parametrize("options", [{}, {"weightCol": "margin"}])
def test_what_a_model_remembers_does_not_depend_on_the_order_of_the_rows(options):
    table = shoppers(30_000).round({"spend": -1, "visits": 0})
    shuffled = table.sample(frac=1, random_state=1)
    first, second = (fit(each, refine=False, **options).notes for each in (table, shuffled))
    assert first == second
    # Every row counts once, whatever its weight and however often it is repeated.
    assert first["columns"]["visits"]["median"] == table.visits.median()
