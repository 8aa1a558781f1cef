"""Clusters of sequences of symbols, each described by a hidden Markov model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...algorithms.variants.hmm import HiddenMarkov
from ...algorithms.variants.hmm_fit import fit_sequences
from ...errors import InputError
from ...model.features import Features
from ...model.kinds.sequence import MarkovModels
from ...model.local.labelling import one
from ...model.space import Space
from ...model.symbols import Symbols
from ...rows import Array
from .. import hints
from ..base import Clusterer
from ..data.training import Training
from ..model import ClusterModel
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
        default=None, doc="An output column for the log-likelihood under every model."
    )

    def features(self) -> Features:
        return Symbols.of(self.values())


class SequenceKMeansModel(hints.SequenceKMeansModel, ClusterModel, SequenceOptions):
    """A hidden Markov model for each cluster. A distance is -log-likelihood per symbol."""

    kind = MarkovModels
    fitted: MarkovModels

    @property
    def alphabet(self) -> list[Any]:
        """The symbols, in the order of the emission probabilities."""
        return list(self.fitted.space.levels[0])

    @property
    def startProbabilities(self) -> Array:
        """Shaped (k, states)."""
        return self.fitted.family.parts(self.fitted.centres)[0].copy()

    @property
    def transitionProbabilities(self) -> Array:
        """Shaped (k, from, to)."""
        return self.fitted.family.parts(self.fitted.centres)[1].copy()

    @property
    def emissionProbabilities(self) -> Array:
        """Shaped (k, states, symbols)."""
        return self.fitted.family.parts(self.fitted.centres)[2].copy()

    def logLikelihoods(self, value: Any) -> list[float] | None:
        """Of one string or list of symbols, under every model."""
        return one(self.predictor(), value, "logLikelihood")


class SequenceKMeans(hints.SequenceKMeans, Clusterer[SequenceKMeansModel], SequenceOptions):
    """K-means for sequences: each goes to the hidden Markov model most likely to have made it."""

    example = """
        model = {name}(k=2, featuresCol="pages", symbolSeparator=" ").fit(df)
        model.predict("home search cart")
    """

    def prepared(self, data: Training) -> Training:
        return data  # Columns are positions here, so none is left out.

    def train(self, data: Training) -> SequenceKMeansModel:
        k, alphabet = self.value(self.k), list(data.space.levels[0])
        family = HiddenMarkov(self.value(self.numStates), len(alphabet))
        if (size := k * family.states * (family.states + family.symbols)) > MAX_PARAMETERS:
            raise InputError(
                f"The models would have {size:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
                "Lower k, numStates or maxSymbols."
            )
        seed, tries = self.value(self.seed), self.value(self.nInit)
        run = fit_sequences(data.rows, family, k, seed, tries, self.stop_rule(), self.watcher(data))
        # Statistics by position mean nothing here, and can be very long.
        space = Space(data.space.names[:1], np.zeros(1), np.zeros(1), levels=[alphabet])
        model = self.model(
            SequenceKMeansModel, replace(data, space=space), run, states=family.states
        )
        model.summary.note_shortfall(k, "no sequence chose another")
        remarks = model.summary.messages
        if len(alphabet) == self.value(self.maxSymbols):
            remarks.append(f"Only the {len(alphabet):,} commonest symbols are used (maxSymbols).")
        marks = sorted(set(alphabet) & set(" ,;|>"))
        if marks and not self.value(self.symbolSeparator):
            remarks.append(
                f"{marks[0]!r} was read as a symbol. If it separates them, set symbolSeparator."
            )
        return model
