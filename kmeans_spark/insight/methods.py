"""What every model can say about a table. This is for pandas; `ml.insights` adds Spark."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from typing_extensions import Self

from ..errors import InputError
from ..model.local.base import FittedModel
from . import frames, names
from .column_drift import THRESHOLD
from .digest import Digest
from .drift import Drift
from .findings import Findings
from .sample import Sample

Outcomes = Sequence[str] | str


class Insights(FittedModel):
    @property
    def clusterNames(self) -> list[str]:
        """By id: the name that was set, or else the one that the fit suggested."""
        return names.listed(self.notes, self.numClusters)

    def setClusterNames(self, value: Mapping[int, str] | Sequence[str]) -> Self:
        """Name clusters, by id or in order. `transform` then adds `<predictionCol>_name`."""
        self.notes[names.GIVEN] = names.checked(value, self.numClusters, self.notes)
        return self

    def profile(self, dataset: Any, outcomes: Outcomes = ()) -> Any:
        """A pandas frame of clusters by columns. `outcomes` also get their totals and shares."""
        return self._findings(dataset, outcomes).profile_frame()

    def rules(self, dataset: Any) -> Any:
        """A pandas frame with a few conditions for each cluster, and how well they match it."""
        return self._findings(dataset).rules_frame()

    def drift(self, dataset: Any, threshold: float = THRESHOLD) -> Drift:
        """How these rows differ from those of training, column by column."""
        self._require_one("drift")
        if not 0 <= threshold <= 1:
            raise InputError(f"threshold must be a share from 0 to 1; got {threshold!r}.")
        counts, sample = self._observe(dataset, (), False)
        if not counts.rows:
            raise InputError("There are no rows to compare.")
        return Drift.of(sample, counts, self, threshold)

    def report(
        self, dataset: Any, path: str | os.PathLike[str] | None = None, outcomes: Outcomes = ()
    ) -> str | None:
        """Write one self-contained HTML page to a local file; with no path, return its text."""
        from .report import page, run

        if path is not None and "://" in str(path):
            raise InputError("report writes a local file. Leave the path out to get the text.")
        found = self._findings(dataset, outcomes, quotes=True)
        facts = self._fit_facts() | {"choice": self.notes.get("choice")}
        drift = Drift.of(found.sample, found.counts, self, THRESHOLD)
        text = page.render(run.Run(found, facts | {"warnings": drift.messages()}))
        if path is None:
            return text
        Path(path).write_text(text, encoding="utf-8", errors="replace")
        return None

    def _findings(self, dataset: Any, outcomes: Outcomes = (), quotes: bool = False) -> Findings:
        self._require_one("A description of the clusters")
        outcomes = [outcomes] if isinstance(outcomes, str) else list(dict.fromkeys(outcomes))
        if (vector := self.features().vector) in outcomes:
            raise InputError(f"An outcome is a column of numbers or categories, unlike {vector!r}.")
        counts, sample = self._observe(dataset, outcomes, quotes)
        if not counts.placed:
            raise InputError(f"None of the {counts.rows:,} rows can be given a cluster.")
        return Findings(sample, counts, self.notes)

    def _observe(self, data: Any, outcomes: Sequence[str], quotes: bool) -> tuple[Digest, Sample]:
        return frames.observe(self.predictor().lenient(), data, outcomes, quotes)

    def _fit_facts(self) -> dict[str, Any]:
        return {}

    def _name_column(self, columns: Sequence[str]) -> tuple[str, str] | None:
        """The column of ids and that of names, if `transform` adds the second."""
        ids = self.predictor().columns().get("prediction")
        if not (ids and self.notes.get(names.GIVEN)):
            return None
        if (added := ids + names.SUFFIX) in columns:
            raise InputError(f"Column {added!r} already exists: name the output otherwise.")
        return ids, added

    def _named(self, labelled: Any) -> Any:
        """The result of `transform`, with the names if any were set."""
        if hasattr(labelled, "columns") and (pair := self._name_column(labelled.columns)):
            labelled[pair[1]] = labelled[pair[0]].map(dict(enumerate(self.clusterNames)))
        return labelled
