"""K-medoids: every centre is a row of the input."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ...algorithms.per_cluster import closest
from ...algorithms.variants.kmedoids import fit_medoids
from ...distances import Distance
from ...engine.failures import CHANGED
from ...errors import EngineError
from ...model.kinds.centres import Medoids
from ...model.local.labelling import answers
from ...model.local.table import table_of
from ...model.scaling import Scaling
from ...model.space import to_points
from ...rows import Array, Block, dense
from .. import hints
from ..data.columns import column, field
from ..data.labelling import labelled
from ..data.training import Training
from ..model import ClusterModel
from ..params import NearestOptions
from ..summary import Summary
from ..warm_start import CentreClusterer, CentreOptions


class KMedoidsOptions(CentreOptions, NearestOptions):
    """Medoids jump from row to row, so the loop ends when none moves, whatever `tol` is."""


@dataclass
class MedoidSummary(Summary):
    medoidIds: list[Any] | None = None


class KMedoidsModel(hints.KMedoidsModel, ClusterModel, KMedoidsOptions):
    """The rows that `KMedoids` chose. `clusterCenters` gives them exactly as they were."""

    kind = Medoids
    fitted: Medoids

    @property
    def medoidIds(self) -> list[Any] | None:
        """Each medoid's value in `idCol`: a whole number, or else text. None without `idCol`."""
        return None if self.fitted.ids is None else list(self.fitted.ids)


class KMedoids(hints.KMedoids, CentreClusterer[KMedoidsModel], KMedoidsOptions):
    """K-medoids under any distance. The training cost is the sum of distances, not of squares."""

    def train(self, data: Training) -> KMedoidsModel:
        given, distance = self.start(data), self.distance()
        run = fit_medoids(data.rows, distance, self.plan(given), given, self.watcher(data))
        # Scaling rounds and normalising forgets, so the rows are looked up rather than mapped back.
        place = partial(_place, data.space.scaling, distance, run.centres)
        found = closest(data.source, place, len(run.centres), 1)
        rows = data.space.scaling.invert(run.centres.copy())
        rows[found.labels] = dense(found.block.rows)
        model = self.centre_model(KMedoidsModel, data, run, given, rows=rows)
        ids = None
        if data.given is not None and (name := self.value(self.idCol)):
            lowest = (
                self._ids_in_memory(data.given, name, model)
                if data.df is None
                else self._ids_in_spark(data.df, name, model)
            )
            if not lowest.keys() >= set(range(model.numClusters)):
                raise EngineError(CHANGED)
            ids = [lowest[c] for c in range(model.numClusters)]
        summary = MedoidSummary(**vars(model.summary), medoidIds=ids)
        return model.of(model, replace(model.fitted, ids=ids), summary)

    def _ids_in_memory(self, data: Any, name: str, model: KMedoidsModel) -> dict[int, Any]:
        table = table_of(data, model.features())
        found, valid = answers(model.predictor().lenient(), table, ["medoid"])
        if weight := self.value(self.weightCol):
            valid &= table.numbers(weight) > 0
        whole = pd.api.types.is_integer_dtype(table[name])
        keys = pa.array(table[name], from_pandas=True) if whole else table.texts(name)
        rows = pa.table({"medoid": found["medoid"], "id": keys}).filter(valid)
        lowest = rows.group_by("medoid").aggregate([("id", "min")]).to_pylist()
        return {row["medoid"]: row["id_min"] for row in lowest}

    def _ids_in_spark(self, df: DataFrame, name: str, model: KMedoidsModel) -> dict[int, Any]:
        """The lowest id among the rows that equal each medoid."""
        if weight := self.value(self.weightCol):
            df = df.where(
                (column(weight).cast("double") > 0) & ~F.isnan(column(weight).cast("double"))
            )
        whole = isinstance(field(df, name).dataType, T.IntegralType)
        key = column(name) if whole else column(name).cast("string")
        ids = labelled(model.predictor().lenient(), df, {"medoid": "__kmeans_medoid"})
        grouped = (
            ids.select("__kmeans_medoid", key)
            .toDF("medoid", "id")
            .groupBy("medoid")
            .agg(F.min("id").alias("id"))
        )
        return {row["medoid"]: row["id"] for row in grouped.collect()}


def _place(
    scaling: Scaling, distance: Distance, centres: Array, block: Block
) -> tuple[Array, Array]:
    return distance.nearest(Block.of(to_points(block.rows, (scaling, distance))), centres)
