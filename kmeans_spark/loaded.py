"""`kmeans_spark.load`: any saved model, with neither pyspark nor Java."""

from __future__ import annotations

import copy
import json
import os
from typing import Any

from typing_extensions import Self

from .errors import InputError
from .insight.drift import SIZES
from .insight.methods import Insights
from .model import files
from .model.groups.fitted import Member, member_keys, restored
from .model.kinds.balanced import OffsetCentres
from .model.kinds.bisected import Bisected
from .model.kinds.centres import Centres, Means, Medoids
from .model.kinds.kernel import KernelCentres
from .model.kinds.linked import LinkedCells
from .model.kinds.sequence import MarkovModels
from .model.kinds.soft import FuzzyCentres, MixtureCentres
from .model.kinds.stream import RunningMeans
from .model.local.folders import LocalFolder, local_path
from .model.local.labelling import transformed
from .model.parts import Direct
from .model.saved import Saved
from .model.versions import current

# A kind is known by a key that it alone saves, or by an option that it alone has. The class's name
# would not do, since users' subclasses have their own.
_BY_STATE: dict[str, type[Centres]] = {
    "tree.splits": Bisected,
    "offsets": OffsetCentres,
    "landmarks": KernelCentres,
    "merges": LinkedCells,
    "progress": RunningMeans,
    "stiffness": MixtureCentres,
    "rows": Medoids,
}
_BY_OPTION: dict[str, type[Centres]] = {
    "numStates": MarkovModels,
    "membershipCol": FuzzyCentres,
    "trim": Means,
}


class LoadedModel(Insights):
    """A saved model that labels rows in memory. For a Spark stage, use its own class's `load`."""

    def __init__(self, saved: Saved) -> None:
        if "centres" not in (keys := member_keys(saved.state)):
            raise InputError(f"This is a saved {saved.kind}, not a fitted model.")
        self.className, self.uid = saved.kind.rpartition(".")[2], saved.uid
        self._options = saved.defaults | saved.given
        kinds = [kind for key, kind in _BY_STATE.items() if key in keys]
        kinds += [kind for name, kind in _BY_OPTION.items() if name in self._options]
        self.fitted = restored(kinds[0] if kinds else Centres, saved.state, self._options)
        self.notes = json.loads(saved.state["notes"])
        if saved.state.keys() - self.fitted.state().keys() - {"notes"}:
            raise InputError(f"A {saved.kind} has parts that only its own class can load.")

    def __repr__(self) -> str:
        return f"{self.className} (loaded): uid={self.uid}, {self._size()}"

    def _alone(self, member: Member) -> Self:
        assert member.fitted
        that = copy.copy(self)
        that._options = {name: value for name, value in self._options.items() if name != "groupCol"}
        that.fitted, that.notes = member.fitted, {SIZES: member.sizes}
        return that

    def values(self) -> dict[str, Any]:
        return dict(self._options)

    def _facts(self) -> dict[str, list[Any]]:
        return {"name": self.clusterNames}

    def transform(self, dataset: Any) -> Any:
        """A pandas frame with the model's output columns added; for an array, the ids."""
        return self._named(transformed(self.predictor(), dataset))


def load(path: str | os.PathLike[str]) -> LoadedModel:
    """Open a saved model, or the model in a command's output folder or a stream's folder."""
    if (local := local_path(path)) is None:
        raise InputError(
            "kmeans_spark.load reads local folders. Copy the model here, or open it in Spark with "
            "its class, as in KMeansModel.load(path)."
        )
    folder = LocalFolder(local)
    places = [current(folder), current(folder / "model")]
    return files.read(Direct(next(filter(files.is_at, places), folder)), LoadedModel)
