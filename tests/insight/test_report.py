"""The page, from models fitted in memory."""

import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA

from kmeans_spark import KMeans
from kmeans_spark.insight.report import scatter

MARKUP = "<script>x</script><img src=a>"


def page_of(k, width):
    random = np.random.default_rng(0)
    labels = np.arange(max(2 * k, 40)) % k
    centers = random.normal(size=(k, width))
    centers[0, -1] = 500
    names = [f"{MARKUP}{number}" for number in range(width)]
    table = pd.DataFrame(centers[labels] + random.normal(size=(len(labels), width)) / 100)
    table = table.set_axis(names, axis=1).assign(kind=np.where(labels, MARKUP, "first"))
    model = KMeans(featuresCols=names, initialCenters=centers, maxIter=1).fit(table)
    return model.setClusterNames([MARKUP]).report(table, outcomes=names[:1])


@pytest.mark.parametrize(("k", "width"), [(1, 1), (2, 2), (2, 1000), (1000, 2), (300, 100)])
def test_the_page_is_small_self_contained_and_keeps_markup_as_text(k, width):
    html = page_of(k, width)
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.feed(html)
    assert not {"script", "img", "link", "src", "href"} & set(tags)
    assert html.count('class="axis"') == (4 if width > 2 else 2)
    assert len(set(re.findall(r"</i><b>(\d+)<", html))) == k
    assert not re.search(r"\b(nan|None)\b(?!:)", html)
    assert len(html) < 700_000


def test_a_card_gives_its_rows_median_their_mix_and_a_rule(tmp_path):
    table = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, 500, 510, 580], "kind": [*"aaaaaabbb"]})
    KMeans(k=2, featuresCols=["x"]).fit(table).report(table, tmp_path / "page.html")
    card = (tmp_path / "page.html").read_text("utf-8").split('class="card"')[2]
    text = " ".join(re.sub("<[^>]*>", " ", card).split())
    for words in "high x", "x 510 5 much higher", "kind: b 100%", "x &gt; 300":
        assert words in text


@pytest.mark.parametrize("rows", [30, 2000])
def test_one_far_row_does_not_squeeze_the_picture(rows):
    values = np.append(np.random.default_rng(0).normal(size=rows), 1e9)
    axis = scatter.Axis.of(values, may_bend=True)
    shares = axis.shares(values)
    assert np.ptp(shares[:-1]) > 0.7 and shares[-1] == 1 and len(axis.ticks()) >= 2


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_picture_shows_the_principal_components(form):
    values = 5 + np.random.default_rng(0).normal(size=(200, 30)) * 0.7 ** np.arange(30)
    reference = PCA(2).fit(values)
    plane, kept = scatter.principal_plane(form(values))
    np.testing.assert_allclose(abs(plane), abs(reference.transform(values)), atol=1e-6)
    assert kept == pytest.approx(reference.explained_variance_ratio_.sum())
