"""What a model does with or without Spark: describe itself, and label rows in memory."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from typing_extensions import Self

from ...errors import InputError
from ...rows import Array
from ..features import Features
from ..groups.fitted import Groups, Member
from ..groups.keys import shown
from ..groups.predictor import GroupPredictor, predictor_of
from ..kinds.centres import Centres
from ..predictor import Predictor
from . import groups as grouping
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
        """The centres in the input's units: a row for each cluster, and a named column each.

        A model of groups has them all, indexed by the group columns and the cluster.
        """
        import pandas as pd

        if isinstance(self.fitted, Groups):
            centres = grouping.centres(self._by_group())
        else:
            centres = pd.DataFrame(self.fitted.in_input_units(), columns=self.featureNames)
            centres = centres.rename_axis("cluster")
        for name, kind in self.fitted.space.dates.items():
            times = pd.to_datetime(centres[name], unit="D", utc=kind == "timestamp")
            centres[name] = times.dt.round("D" if kind == "date" else "s")
        return centres

    def groups(self) -> pd.DataFrame:
        """After a fit with `groupCol`, a row for each group: its rows, k, cost and any note."""
        return grouping.overview(self._by_group())

    def group(self, *key: Any) -> Self:
        """One group's model, as an ordinary one. Give the group's value in each group column."""
        predictor = self._by_group()
        place = grouping.place_of(predictor, key[0] if key and isinstance(key[0], tuple) else key)
        found = predictor.fitted.record(place, predictor.options)
        if found.fitted is None:
            raise InputError(f"The group {shown(found.key)!r} has no model. {found.note}")
        return self._alone(found)

    def _alone(self, member: Member) -> Self:
        """A model with these options, less `groupCol`, around what one group's fit found."""
        raise NotImplementedError

    def _by_group(self) -> GroupPredictor:
        if not isinstance(predictor := self.predictor(), GroupPredictor):
            raise InputError("This model has no groups: it was fitted without groupCol.")
        return predictor

    def _require_one(self, what: str) -> None:
        if isinstance(self.fitted, Groups):
            raise InputError(
                f"{what} is for one set of centres, and this model has one for each group. Take "
                "one group's model with group(key)."
            )

    def _size(self) -> str:
        groups = f"groups={len(self.fitted.table)}, " if isinstance(self.fitted, Groups) else ""
        return f"{groups}k={self.numClusters}, numFeatures={self.numFeatures}"

    def _facts(self) -> dict[str, list[Any]]:
        """What is known of each cluster beside its centre, by a heading."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        import pandas as pd

        space, scores = self.fitted.space, None
        if isinstance(self.fitted, Groups):
            return model_html(repr(self), self.groups(), space.names, None)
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
            last = self._predictor = predictor_of(self.fitted, options)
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

        self._require_one("SQL")
        return to_sql(self.predictor(), dialect)
