"""The page, from made-up runs and without Spark."""

import re
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA

from kmeans_spark.insight.digest import Digest
from kmeans_spark.insight.report import charts, clusters, page
from kmeans_spark.insight.report.run import Run
from kmeans_spark.insight.sample import DISTANCE, PREDICTION, REASON, Sample
from kmeans_spark.model.features import Features

MARKUP = "<script>x</script><img src=a>"


def make_run(k, width, has_centers=True):
    random = np.random.default_rng(0)
    labels = np.arange(max(2 * k, 40)) % k
    centers = random.normal(size=(k, width)) / 100
    centers[0, -1] = 500
    values = centers[labels] + random.normal(size=(len(labels), width))
    names = [f"{MARKUP}{number}" for number in range(width)]
    rows = [
        dict(zip(names, row, strict=True))
        | {"kind": MARKUP if label else "first", PREDICTION: label, DISTANCE: 1.0, REASON: None}
        for row, label in zip(values.tolist(), labels.tolist(), strict=True)
    ]
    summary = {
        **{"k": k, "rows": len(rows), "rows_used": len(rows), "rows_invalid": 0, "cost": 1.0},
        **{"converged": True, "iterations": 2, "history": [{"cost": 2.0}, {"cost": 1.0}]},
        **{"messages": [MARKUP], "warnings": [], "input": {"name": MARKUP}, "started": ""},
        **{"versions": {"kmeans_spark": ""}, "algorithm": "kmeans"},
        "columns_left_out": {MARKUP: "text"},
    }
    return Run(
        summary=summary,
        features=Features(numeric=names),
        identifiers=[],
        columns=["kind", *names],
        names=names,
        centers=centers if has_centers else None,
        means=values.mean(axis=0),
        stds=values.std(axis=0),
        directions=False,
        scaled=False,
        counts=Digest(np.bincount(labels).tolist(), [1.0] * k, [None] * k),
        sample=Sample(rows, random.random(len(rows)), labels, values, rows[:3], [], True),
    )


@pytest.mark.parametrize(("k", "width"), [(1, 1), (2, 2), (2, 1000), (1000, 2), (1000, 100)])
def test_the_page_is_small_self_contained_and_keeps_markup_as_text(k, width):
    html = page.render(make_run(k, width))
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.feed(html)
    assert not {"script", "img", "link", "src", "href"} & set(tags)
    assert tags.count("svg") == 2
    assert len(set(re.findall(r"Cluster (\d+)<", html))) == k
    assert not re.search(r"\b(nan|None)\b(?!:)", html)
    assert len(html) < 700_000


@pytest.mark.parametrize("has_centers", [True, False])
def test_a_card_leads_with_the_column_that_differs_most_and_gives_the_mix(has_centers):
    run = make_run(4, 30, has_centers)
    card = clusters.portraits(run)["cards"][0]
    trait = card["traits"][0]
    assert (trait["name"], trait["verdict"]) == (f"{MARKUP}29", "much higher")
    assert float(trait["value"]) == pytest.approx(500, abs=1)
    assert float(trait["overall"]) == pytest.approx(125, abs=1)
    assert card["mixes"] == [("kind", [("first", 1.0)])]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_picture_shows_the_principal_components(form):
    values = 5 + np.random.default_rng(0).normal(size=(200, 30)) * 0.7 ** np.arange(30)
    reference = PCA(2).fit(values)
    plane, kept = charts._principal_plane(form(values))
    np.testing.assert_allclose(abs(plane), abs(reference.transform(values)), atol=1e-6)
    assert kept == pytest.approx(reference.explained_variance_ratio_.sum())
