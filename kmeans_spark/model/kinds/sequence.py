"""A hidden Markov model for each cluster. A distance is -log-likelihood per symbol."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from typing_extensions import Self

from ...algorithms.variants.hmm import HiddenMarkov
from ...errors import InputError
from ...rows import Array, Matrix
from ..features import Features, Options
from ..symbols import Symbols
from .centres import Centres, Output, Question, Scores


@dataclass(frozen=True, eq=False)
class MarkovModels(Centres):
    states: int

    nearest_wins = False
    keys = ("states",)

    @property
    def family(self) -> HiddenMarkov:
        return HiddenMarkov(self.states, len(self.space.levels[0]))

    def in_input_units(self) -> Array:
        raise InputError(
            "The centres are hidden Markov models; see startProbabilities, "
            "transitionProbabilities and emissionProbabilities."
        )

    def features(self, options: Options) -> Features:
        return Symbols.of(options, self.space.levels)

    def outputs(self) -> dict[str, Output]:
        return super().outputs() | {"logLikelihood": Output("logLikelihoodCol", "array<double>")}

    def score(self, rows: Matrix, asked: Question) -> Scores:
        labels, best, tables = [], [], []
        for table in self.family.tables(rows, self.centres):
            labels.append(table.argmax(axis=1))
            best.append(table.max(axis=1))
            tables.append(table if "logLikelihood" in asked.wanted else table[:0].copy())
        return {
            "prediction": np.concatenate(labels).astype(np.int32),
            "distance": -np.concatenate(best) / np.diff(rows.indptr),
            "logLikelihood": np.concatenate(tables),
        }

    @classmethod
    def restored(cls, state: dict[str, Any], options: Options, **parts: Any) -> Self:
        return super().restored(state, options, states=options["numStates"])  # unless it is saved
