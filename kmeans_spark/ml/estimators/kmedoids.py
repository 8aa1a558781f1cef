"""K-medoids: every centre is a row of the input."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ...algorithms.per_cluster import closest
from ...algorithms.variants.kmedoids import fit_medoids
from ...distances import Distance
from ...engine.failures import CHANGED
from ...errors import EngineError
from ...kernels.hashing import row_hashes
from ...model.scaling import Scaling
from ...model.space import to_points
from ...rows import Array, Block, Matrix, dense
from ..data.columns import column, field
from ..data.labelling import OUTPUTS
from ..data.training import Training
from ..nearest import NearestOptions, RankingModel
from ..summary import Summary
from ..warm_start import CentreClusterer, CentreOptions


class KMedoidsOptions(CentreOptions, NearestOptions):
    """Medoids jump from row to row, so the loop ends when none moves, whatever `tol` is."""


@dataclass
class MedoidSummary(Summary):
    medoidIds: list[Any] | None = None


class KMedoidsModel(RankingModel, KMedoidsOptions):
    """The rows that `KMedoids` chose."""

    _rows: Array = np.empty((0, 0))
    _ids: list[Any] | None = None

    def clusterCenters(self) -> list[Array]:
        """The medoids, exactly as they were in the input."""
        return list(self._rows.copy())

    @property
    def medoidIds(self) -> list[Any] | None:
        """Each medoid's value in `idCol`: a whole number, or else text. None without `idCol`."""
        return None if self._ids is None else list(self._ids)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"rows": self._rows, "ids": self._ids}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._rows, self._ids = state["rows"], state["ids"]


class KMedoids(CentreClusterer[KMedoidsModel], KMedoidsOptions):
    """K-medoids under any distance. The training cost is the sum of distances, not of squares."""

    def _train(self, data: Training) -> KMedoidsModel:
        given, distance = self._given(data), self._distance()
        run = fit_medoids(data.rows, distance, self._plan(given), given, self._watch(data))
        model = self._centre_model(KMedoidsModel, data, run, given)
        # Scaling rounds and normalising forgets, so the rows are looked up rather than mapped back.
        place = partial(_place, data.space.scaling, distance, run.centres)
        found = closest(data.source or data.rows, place, len(run.centres), 1)
        model._rows = data.space.scaling.invert(run.centres.copy())
        model._rows[found.labels] = dense(found.block.rows)
        if data.df is not None and (name := self.value(self.idCol)):
            model._ids = self._look_up(data.df, name, model)
        model._summary = MedoidSummary(**vars(model.summary), medoidIds=model.medoidIds)
        return model

    def _look_up(self, df: DataFrame, name: str, model: KMedoidsModel) -> list[Any]:
        """The lowest id among the rows that equal each medoid."""
        if weight := self.value(self.weightCol):
            df = df.where(
                (column(weight).cast("double") > 0) & ~F.isnan(column(weight).cast("double"))
            )
        match = partial(_match, row_hashes(model._rows))
        labeller = replace(model._labeller({"medoid": "int"}), score=match, strict=False)
        whole = isinstance(field(df, name).dataType, T.IntegralType)
        key = column(name) if whole else column(name).cast("string")
        ids = labeller.applied(df).select(F.col(OUTPUTS)["medoid"], key)
        grouped = ids.toDF("medoid", "id").groupBy("medoid").agg(F.min("id").alias("id"))
        lowest = {row["medoid"]: row["id"] for row in grouped.collect()}
        if not lowest.keys() >= set(range(model.numClusters)):
            raise EngineError(CHANGED)
        return [lowest[c] for c in range(model.numClusters)]


def _place(
    scaling: Scaling, distance: Distance, centres: Array, block: Block
) -> tuple[Array, Array]:
    return distance.nearest(Block.of(to_points(block.rows, (scaling, distance))), centres)


def _match(medoids: Array, rows: Matrix) -> dict[str, Array]:
    order, hashes = np.argsort(medoids), row_hashes(rows)
    nearest = order[np.minimum(np.searchsorted(medoids[order], hashes), len(order) - 1)]
    return {"medoid": np.where(medoids[nearest] == hashes, nearest, -1).astype(np.int32)}
