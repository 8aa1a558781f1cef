PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST := .venv-oldest
AIRFLOW := .venv-airflow
# Spark's workers must run the same Python as the driver.
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: run test lint test-slow test-cluster test-connect test-deploy test-hadoop test-oldest
.PHONY: test-oldest-core environments bench clean

run: $(VENV)/.run
	$(BIN)/kmeans-spark train --config conf/penguins.toml --overwrite

test: $(VENV)/.test
	$(BIN)/pytest -q

test-slow test-cluster test-connect: test-%: $(VENV)/.test $(VENV)/.connect
	$(BIN)/pytest -q -m $*

# Airflow has an environment of its own, as it has where it is deployed.
test-deploy: $(VENV)/.test $(VENV)/.mlflow
	$(PYTHON) -m venv $(AIRFLOW)
	$(AIRFLOW)/bin/pip install -q "apache-airflow>=3,<4" apache-airflow-providers-apache-spark
	PATH="$$PATH:$(abspath $(AIRFLOW))/bin" $(BIN)/pytest -q -m deploy

# Iceberg has no runtime for the newest Spark, so its tests run on the oldest.
test-hadoop: $(VENV)/.test $(OLDEST)/.ready .hadoop/.fetched
	$(BIN)/pytest -q -m "hadoop and not matrix" tests/hadoop
	PATH="$(abspath $(OLDEST))/bin:$$PATH" $(OLDEST)/bin/pytest -q -m iceberg tests/hadoop

.hadoop/.fetched: tests/hadoop/pom.xml
	rm -rf .hadoop
	mvn -B -q -f tests/hadoop/pom.xml
	micromamba create -q -y -p $(abspath .hadoop/seaweedfs) -c conda-forge seaweedfs=4.18
	touch $@

# The default tests on Spark 3.5 and the oldest libraries that pyproject.toml allows.
# Those have no builds for Python 3.13 and later.
test-oldest: $(OLDEST)/.ready
	PATH="$(abspath $(OLDEST))/bin:$$PATH" $(OLDEST)/bin/pytest -q $(ONLY)

# CI's share of those: what is closest to Spark, Arrow and numba, and each estimator once.
test-oldest-core: ONLY := $(addprefix tests/, engine kernels model ml/data ml/groups ml/saving \
	ml/test_conformance.py pipeline/input pipeline/output pipeline/commands/test_train.py)
test-oldest-core: test-oldest

$(OLDEST)/.ready: pyproject.toml tests/oldest.txt
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/pip install -q -e ".[test]" -c tests/oldest.txt
	touch $@

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench $(VENV)/.vectors-bench environments
	$(BIN)/python -m benchmarks

# All that CI's tiers install, so that they can then run side by side.
environments: $(VENV)/.test $(VENV)/.connect $(OLDEST)/.ready .hadoop/.fetched

$(VENV)/.run: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

EXTRAS := test lint bench vectors-bench connect mlflow
$(EXTRAS:%=$(VENV)/.%): $(VENV)/.%: $(VENV)/.run
	$(BIN)/pip install -q -e ".[$*]"
	touch $@

clean:
	rm -rf $(VENV) $(OLDEST) $(AIRFLOW) .hadoop out benchmarks/.work
