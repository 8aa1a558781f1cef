"""Clusters of sequences of symbols, each described by a hidden Markov model."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from ...algorithms.variants.hmm import HiddenMarkov
from ...algorithms.variants.hmm_fit import fit_sequences
from ...errors import InputError
from ...model.space import Space
from ...rows import Array, Matrix
from ..base import Clusterer
from ..data.labelling import Labeller
from ..data.symbols import Symbols
from ..data.training import Training
from ..model import ClusterModel, Output, Score
from ..options import Option, option
from ..params import InputOptions, LoopOptions

MAX_PARAMETERS = 10**7


class SequenceOptions(LoopOptions, InputOptions):
    k: Option[int] = option(default=2, at_least=1, at_most=1000, doc="The number of models.")
    numStates: Option[int] = option(
        default=4, at_least=1, at_most=256, doc="The hidden states of each model."
    )
    symbolSeparator: Option[str | None] = option(
        default=None,
        kind=str,
        doc="What separates the symbols in a text column. Without it, each character is a symbol.",
    )
    maxSymbols: Option[int] = option(
        default=10_000,
        at_least=1,
        at_most=10**6,
        doc="The alphabet keeps this many of the commonest symbols; the others count as unseen.",
    )
    nInit: Option[int] = option(
        default=4, at_least=1, doc="The first partitions to try on a sample; the best is kept."
    )
    tol: Option[float] = option(
        default=1e-5,
        at_least=0,
        doc="Stop when no model's refit gains more log-likelihood than this, per symbol.",
    )
    handleInvalid: Option[str] = option(
        default="error",
        choices=("error", "skip"),
        doc="For null and empty sequences: fail, or leave them unlabelled.",
    )
    scaling: Option[str] = option(default="none", choices=("none",), doc="Symbols have no scale.")
    logLikelihoodCol: Option[str | None] = option(
        default=None, kind=str, doc="An output column for the log-likelihood under every model."
    )

    def _symbols(self) -> Symbols:
        names = self.value(self.featuresCols) or [self.value(self.featuresCol)]
        if len(names) > 1 or self.value(self.categoricalCols):
            raise InputError("Sequences come from one column: name it in featuresCol.")
        return Symbols(
            names[0],
            separator=self.value(self.symbolSeparator),
            most=self.value(self.maxSymbols),
            weight=self.value(self.weightCol),
        )


class SequenceKMeansModel(ClusterModel, SequenceOptions):
    """A hidden Markov model for each cluster. A distance is -log-likelihood per symbol."""

    @property
    def alphabet(self) -> list[Any]:
        """The symbols, in the order of the emission probabilities."""
        return list(self._space.levels[0])

    @property
    def startProbabilities(self) -> Array:
        """Shaped (k, states)."""
        return self._family().parts(self._centres)[0].copy()

    @property
    def transitionProbabilities(self) -> Array:
        """Shaped (k, from, to)."""
        return self._family().parts(self._centres)[1].copy()

    @property
    def emissionProbabilities(self) -> Array:
        """Shaped (k, states, symbols)."""
        return self._family().parts(self._centres)[2].copy()

    def clusterCenters(self) -> list[Array]:
        raise InputError(
            "The centres are hidden Markov models; see startProbabilities, "
            "transitionProbabilities and emissionProbabilities."
        )

    def predict(self, value: Any) -> int | None:
        """The cluster of one string or list of symbols; None if it is empty and skipped."""
        return self._one(value, "prediction", "int")

    def logLikelihoods(self, value: Any) -> list[float] | None:
        """Of one sequence, under every model."""
        return self._one(value, "logLikelihood", "array<double>")

    def _one(self, value: Any, key: str, kind: str) -> Any:
        symbols = self._symbols().split(value) if isinstance(value, str) else value
        texts = None if symbols is None else [None if s is None else str(s) for s in symbols]
        column = pa.array([texts], pa.list_(pa.string()))
        return self._labeller({key: kind})(column).field(key)[0].as_py()

    def _family(self) -> HiddenMarkov:
        # From the centres' own width, s + s * s + s * symbols, whatever numStates is set to later.
        line = len(self.alphabet) + 1
        states = round(((line**2 + 4 * self._centres.shape[1]) ** 0.5 - line) / 2)
        return HiddenMarkov(states, line - 1)

    def _outputs(self) -> dict[str, Output]:
        extra = Output(self.value(self.logLikelihoodCol), "array<double>")
        return super()._outputs() | {"logLikelihood": extra}

    def _scorer(self, wanted: frozenset[str]) -> Score:
        return partial(_score, self._family(), self._centres, wanted)

    def _labeller(self, outputs: dict[str, str]) -> Labeller:
        features = replace(self._symbols(), levels=(tuple(self.alphabet),))
        strict, score = self.value(self.handleInvalid) == "error", self._scorer(frozenset(outputs))
        return Labeller(features, features.decoder(), strict, "", score, outputs)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return self._labelled(dataset)


def _score(
    family: HiddenMarkov, centres: Array, wanted: frozenset[str], rows: Matrix
) -> dict[str, Array]:
    labels, best, tables = [], [], []
    for table in family.tables(rows, centres):
        labels.append(table.argmax(axis=1))
        best.append(table.max(axis=1))
        tables.append(table if "logLikelihood" in wanted else table[:0].copy())
    return {
        "prediction": np.concatenate(labels).astype(np.int32),
        "distance": -np.concatenate(best) / np.diff(rows.indptr),
        "logLikelihood": np.concatenate(tables),
    }


class SequenceKMeans(Clusterer[SequenceKMeansModel], SequenceOptions):
    """K-means for sequences: each goes to the hidden Markov model most likely to have made it."""

    def _features(self) -> Symbols:
        return self._symbols()

    def _fitted(self, data: Training) -> SequenceKMeansModel:
        return self._train(data)  # Columns are positions here.

    def _train(self, data: Training) -> SequenceKMeansModel:
        k, alphabet = self.value(self.k), list(data.space.levels[0])
        family = HiddenMarkov(self.value(self.numStates), len(alphabet))
        if (size := k * family.states * (family.states + family.symbols)) > MAX_PARAMETERS:
            raise InputError(
                f"The models would have {size:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
                "Lower k, numStates or maxSymbols."
            )
        seed, tries = self.value(self.seed), self.value(self.nInit)
        run = fit_sequences(data.rows, family, k, seed, tries, self._stop(), self._watch(data))
        # Statistics by position mean nothing here, and can be very long.
        space = Space(data.space.names[:1], np.zeros(1), np.zeros(1), levels=[alphabet])
        model = self._model(SequenceKMeansModel, replace(data, space=space), run)
        model.summary._note_shortfall(k, "no sequence chose another")
        remarks = model.summary.messages
        if len(alphabet) == self.value(self.maxSymbols):
            remarks.append(f"Only the {len(alphabet):,} commonest symbols are used (maxSymbols).")
        marks = sorted(set(alphabet) & set(" ,;|>"))
        if marks and not self.value(self.symbolSeparator):
            remarks.append(
                f"{marks[0]!r} was read as a symbol. If it separates them, set symbolSeparator."
            )
        return model
