import pytest

from tests.conformance import ENGINES, NAMES, check_estimator, write_table
from tests.support import configured


@pytest.fixture(scope="module")
def table(spark, tmp_path_factory):
    write_table(spark, folder := tmp_path_factory.mktemp("conformance") / "table")
    return folder


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "engine", [pytest.param(e, marks=[pytest.mark.slow] * (e != "files")) for e in ENGINES]
)
def test_every_estimator_conforms_on_every_engine(spark, table, tmp_path, engine, name):
    with configured(spark, ENGINES[engine]):
        check_estimator(spark, name, table, tmp_path / "model")
