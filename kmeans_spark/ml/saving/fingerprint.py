"""What a checkpoint is kept under: a digest of the rows and of the options that it depends on."""

from __future__ import annotations

from typing import Any

from ...algorithms.checkpoints import CHECKPOINT_FORMAT
from ...model.saved import Saved, digest

# The defaults that are part of a format 1 fingerprint. Any other option counts only where it is
# set, so a new one leaves the fingerprints of saved checkpoints as they are.
_FORMAT_1 = frozenset(
    """
    bandwidth coef0 decayFactor degree distanceMeasure featuresCol handleInvalid initMode initSteps
    k kMax kMin kernel m maxBlockSizeInMB maxIter maxRounds maxStd maxSymbols membershipCol
    mergeDistance minClusterSize minDivisibleClusterSize movedTol nInit normalized numCells
    numLandmarks numNearest numStates outlierCol oversampling p perturbation predictionCol
    probabilityCol pruning refine scaling seed solver splitBy timeUnit tol trim
    """.split()  # noqa: SIM905
)


def fingerprint(estimator: Saved, rows: list[Any]) -> str:
    document, arrays = estimator.encoded()
    _without_later_defaults(document)
    identity = {"format": CHECKPOINT_FORMAT, "class": document["class"], "rows": rows}
    return digest(identity | document["defaultParamMap"] | document["paramMap"], arrays)


def _without_later_defaults(document: dict[str, Any]) -> None:
    defaults = document["defaultParamMap"]
    document["defaultParamMap"] = {name: defaults[name] for name in defaults.keys() & _FORMAT_1}
    for value in document["paramMap"].values():
        if isinstance(value, dict) and "$stage" in value:  # the model of a warm start
            _without_later_defaults(value["$stage"])
