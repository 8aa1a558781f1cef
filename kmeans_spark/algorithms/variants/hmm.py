"""Clusters of sequences: a centre is a hidden Markov model, a cost a negative log-likelihood."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...distances.family import Family, Step, Tally
from ...kernels.hmm import Models, expected_counts, log_likelihoods
from ...rows import Array, Block, Matrix, Rows, State, slices

# This share of every distribution is spread evenly, so that no sequence is impossible.
SMOOTHING = 1e-6
_TABLE_CELLS = 1 << 20


def as_rows(codes: Array, lengths: Array, width: int | None = None) -> Matrix:
    """Sequences as a CSR matrix from position to code. `codes` are theirs end to end, from 1."""
    from scipy.sparse import csr_array

    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    positions = np.arange(len(codes), dtype=np.int32) - np.repeat(offsets[:-1], lengths)
    shape = (len(lengths), width or int(lengths.max(initial=1)))
    return csr_array((codes.astype(np.float64), positions, offsets), shape)


@dataclass(frozen=True)
class HiddenMarkov(Family):
    """A centre is the start, transition and emission probabilities, flattened in that order.

    Codes 1 to `symbols` are the alphabet. The next stands for any other symbol: it is equally
    unlikely in every state of every model, so it favours none.
    """

    states: int
    symbols: int

    @property
    def parameters(self) -> int:
        """The free ones of one model."""
        return self.states * (self.states + self.symbols - 1) - 1

    def parts(self, centres: Array) -> tuple[Array, Array, Array]:
        """Shaped (k, states), (k, states, states) and (k, states, symbols)."""
        k, s = len(centres), self.states
        end = s + s * s  # of the transitions
        start, transitions, emissions = centres[:, :s], centres[:, s:end], centres[:, end:]
        return start, transitions.reshape(k, s, s), emissions.reshape(k, s, self.symbols)

    def normalised(self, counts: Array) -> Array:
        """The models that make these expected counts most likely, smoothed."""
        shares = []
        for part in self.parts(counts):
            totals, even = part.sum(axis=-1, keepdims=True), 1 / part.shape[-1]
            share = np.divide(part, totals, out=np.full(part.shape, even), where=totals > 0)
            shares.append(share * (1 - SMOOTHING) + SMOOTHING * even)
        return _flat(*shares)

    def random(self, frequencies: Array, generator: np.random.Generator) -> Array:
        """One model to start from: states that differ, around the symbols' overall frequencies."""
        s = self.states
        transitions = generator.exponential(size=(s, s)) + generator.choice([0, s]) * np.eye(s)
        emissions = frequencies * generator.exponential(size=(s, self.symbols))
        return self.normalised(_flat(np.ones((1, s)), transitions[None], emissions[None]))

    def frequencies(self, rows: Matrix) -> Array:
        return np.bincount(rows.data.astype(np.intp), minlength=self.symbols + 2)[1:-1]

    def tables(self, rows: Matrix, centres: Array) -> Iterator[Array]:
        """Log-likelihoods under every model, a bounded slice of rows at a time."""
        models, size = self._models(centres), max(256, _TABLE_CELLS // len(centres))
        return (log_likelihoods(rows, part, models) for part in slices(rows.shape[0], size))

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        if len(centres) == 1:
            return np.zeros(len(block), np.int32)
        best = [table.argmax(axis=1) for table in self.tables(block.rows, centres)]
        return np.concatenate(best).astype(np.int32)

    def costs(self, block: Block, centres: Array, labels: Array) -> Array:
        costs = np.empty(len(block))
        for c in np.unique(labels):
            own = np.flatnonzero(labels == c)
            costs[own] = -np.concatenate(list(self.tables(block.rows[own], centres[[c]])))[:, 0]
        return costs

    def gather(self, block: Block, centres: Array, state: State) -> tuple[Tally, Array]:
        labels = self.assign(block, centres, state)
        counts, likelihoods = expected_counts(
            block.rows, block.weights, labels, self._models(centres)
        )
        sums = _flat(counts.start, counts.transitions, counts.emissions[:, 1:-1].swapaxes(1, 2))
        return Tally.of(block, labels, -likelihoods, sums), labels

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        return self.normalised(tally.sums)

    def shift(self, old: Array, new: Array, tally: Tally) -> float:
        """The most that any model gains, in nats a symbol, by Baum-Welch's own lower bound."""
        gains = (tally.sums * np.log(new / old)).sum(axis=1)
        symbols = self.parts(tally.sums)[2].sum(axis=(1, 2))
        return float(np.divide(gains, symbols, out=np.zeros(len(old)), where=symbols > 0).max())

    def as_centres(self, rows: Matrix) -> Array:
        """For each sequence, a model fitted to it alone."""
        centres = []
        for block in Block.of(rows).pieces(1):
            centre = self.random(self.frequencies(block.rows), np.random.default_rng(0))
            for _ in range(20):
                centre = self.normalised(self.gather(block, centre, {})[0].sums)
            centres.append(centre)
        return np.concatenate(centres)

    def _models(self, centres: Array) -> Models:
        start, transitions, emissions = self.parts(centres)
        by_code = np.empty((len(centres), self.symbols + 2, self.states))
        by_code[:, 0], by_code[:, -1] = 1.0, SMOOTHING / self.symbols
        by_code[:, 1:-1] = emissions.swapaxes(1, 2)
        return Models(start.copy(), transitions.copy(), by_code)


def _flat(*parts: Array) -> Array:
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)
