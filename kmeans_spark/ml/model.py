"""What every model does in Spark: label a DataFrame, describe its features, save and load."""

from __future__ import annotations

import copy
import json
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from pyspark.ml import Model
from typing_extensions import Self

from ..insight.drift import SIZES
from ..model.groups.fitted import Member, restored
from ..model.kinds.centres import Centres
from . import hints
from .data.outputs import unseen, with_outputs
from .insights import Insights
from .params import InputOptions
from .saving.mllib import to_mllib
from .saving.storage import Storable
from .summary import Summary, of_group

D = TypeVar("D")


class ClusterModel(Model, Insights, InputOptions, Storable, hints.ClusterModel):
    """A `pyspark.ml` stage around `fitted`. A subclass names the `kind` of that, if it has more."""

    kind: ClassVar[type[Centres]] = Centres

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self.notes = {}
        self._summary: Summary | None = None

    @classmethod
    def of(cls, source: InputOptions, fitted: Centres, summary: Summary | None = None) -> Self:
        """A model with the options of an estimator, or of another model."""
        model = source._copyValues(cls()._resetUid(source.uid))
        model.fitted, model._summary = fitted, summary
        return model

    def __repr__(self) -> str:
        return f"{type(self).__name__}: uid={self.uid}, {self._size()}"

    def _alone(self, member: Member) -> Self:
        assert member.fitted
        that = self.of(self, member.fitted, of_group(member, self.values()))
        that.notes[SIZES] = member.sizes
        return that.setParams(groupCol=None)

    @property
    def hasSummary(self) -> bool:
        return self._summary is not None

    @property
    def summary(self) -> Summary:
        """The result of the fit. As in MLlib, it is not saved with the model."""
        if self._summary is None:
            raise RuntimeError(f"No training summary available for this {type(self).__name__}")
        return self._summary

    def unseenCategories(self, dataset: Any) -> dict[str, int]:
        """For each category column with values that training did not have: in how many rows."""
        return unseen(self.features(), dataset)

    def toMLlib(self, path: str | None = None, pipeline: bool = False) -> Any:
        """MLlib's `KMeansModel` with these centres, saved at `path` if given (as Connect needs).

        With `pipeline`, and for any scaled model, it is a `PipelineModel` that prepares the rows.
        """
        self._require_one("toMLlib")
        return to_mllib(self.predictor(), type(self).__name__, self.uid, path, pipeline)

    if TYPE_CHECKING:  # MLlib's takes only Spark's frames.

        def transform(self, dataset: D, params: Any = None) -> D: ...

    def _transform(self, dataset: Any) -> Any:
        return self._named(with_outputs(self.predictor(), dataset))

    def _facts(self) -> dict[str, list[Any]]:
        sizes = {"rows": self.summary.clusterSizes} if self.hasSummary else {}
        return {"name": self.clusterNames} | sizes

    def copy(self, extra: Any = None) -> Self:
        that = super().copy(extra)
        that.notes = copy.deepcopy(self.notes)
        return that

    def _state(self) -> dict[str, Any]:
        return self.fitted.state() | {"notes": json.dumps(self.notes)}

    def _restore(self, state: dict[str, Any]) -> None:
        self.fitted = restored(self.kind, state, self.values())
        self.notes = json.loads(state["notes"])
