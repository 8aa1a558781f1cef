"""What a model does with or without Spark: describe itself, and label rows in memory."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import InputError
from ...rows import Array
from ..features import Features
from ..kinds.centres import Centres
from ..predictor import Predictor
from .display import model_html
from .labelling import predicted

if TYPE_CHECKING:
    import pandas as pd


class FittedModel:
    """The base of Spark's models, and of those that `kmeans_spark.load` gives."""

    fitted: Centres
    notes: dict[str, Any]  # any JSON values, saved with the model
    _predictor: Predictor | None = None

    if TYPE_CHECKING:  # A subclass has it: every option that has a value, by name.

        def values(self) -> dict[str, Any]: ...

    @property
    def numClusters(self) -> int:
        return self.fitted.count

    def clusterCenters(self) -> list[Array]:
        """The centres, in the input's units."""
        return list(self.fitted.in_input_units())

    def centers(self) -> pd.DataFrame:
        """The centres in the input's units: a row for each cluster, and a named column each."""
        import pandas as pd

        centres = pd.DataFrame(self.fitted.in_input_units(), columns=self.featureNames)
        for name, kind in self.fitted.space.dates.items():
            times = pd.to_datetime(centres[name], unit="D", utc=kind == "timestamp")
            centres[name] = times.dt.round("D" if kind == "date" else "s")
        return centres.rename_axis("cluster")

    def _facts(self) -> dict[str, list[Any]]:
        """What is known of each cluster beside its centre, by a heading."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        import pandas as pd

        space, scores = self.fitted.space, None
        table = pd.DataFrame(self._facts(), pd.RangeIndex(self.numClusters, name="cluster"))
        with suppress(InputError):  # The model has no centres in the input's units.
            table = pd.concat([table, self.centers()], axis=1)
            scores = (self.fitted.in_input_units() - space.mean) / np.where(space.std, space.std, 1)
        return model_html(repr(self), table, space.names, scores)

    @property
    def numFeatures(self) -> int:
        return len(self.fitted.space.names)

    @property
    def featureNames(self) -> list[str]:
        return list(self.fitted.space.names)

    @property
    def featureMeans(self) -> Array:
        """Of the training rows, in the input's units."""
        return self.fitted.space.mean.copy()

    @property
    def featureStds(self) -> Array:
        return self.fitted.space.std.copy()

    def features(self) -> Features:
        return self.fitted.features(self.values())

    def predictor(self) -> Predictor:
        """The model as it is now, as a value that needs no Spark."""
        last, options = self._predictor, self.values()
        if last is None or last.fitted is not self.fitted or last.options != options:
            last = self._predictor = Predictor(self.fitted, options)
        return last

    def predict(self, value: Any) -> Any:
        """The cluster of one row, or an array with those of many.

        A mapping, Row, Series or pandas frame is read by name, and a Vector, sequence or 2-D array
        by position. Under handleInvalid="skip", an invalid row gets None, or -1 in an array.
        """
        return predicted(self.predictor(), value)

    def toSQL(self, dialect: str = "spark") -> str:
        """One SQL expression for the cluster id, with the model's preparation of its columns."""
        from ..sql import to_sql

        return to_sql(self.predictor(), dialect)
