"""Planted hidden Markov models, and hmmlearn as the oracle for them."""

import numpy as np
from hmmlearn.hmm import CategoricalHMM

from kmeans_spark.algorithms.variants.hmm import as_rows


def random_models(k, states, symbols, seed, shared_emissions=False):
    """Start, transition and emission probabilities. Shared emissions leave only order to go by."""
    random = np.random.default_rng(seed)
    emissions = random.dirichlet(np.full(symbols, 0.5), (k, states))
    transitions = random.dirichlet(np.full(states, 0.7), (k, states))
    if shared_emissions:
        emissions[:] = 0.3 * emissions[0] + 0.7 * np.eye(states, symbols)
        steps = [np.roll(np.eye(states), c, axis=1) for c in range(k)]
        transitions = 0.6 * np.array(steps) + 0.4 / states
    return random.dirichlet(np.full(states, 5.0), k), transitions, emissions


def planted(models, count, shortest, longest, seed=0):
    """Sequences of symbols from 0, and the model that made each."""
    start, transitions, emissions = (np.cumsum(part, axis=-1) for part in models)
    random = np.random.default_rng(seed)

    def draw(cumulative):
        return (random.random((count, 1)) > cumulative[:, :-1]).sum(axis=1)

    groups, symbols = random.integers(len(start), size=count), np.empty((count, longest), int)
    state = draw(start[groups])
    for t in range(longest):
        symbols[:, t], state = draw(emissions[groups, state]), draw(transitions[groups, state])
    lengths = random.integers(shortest, longest + 1, count)
    return [row[:length] for row, length in zip(symbols, lengths, strict=True)], groups


def coded(sequences):
    return as_rows(np.concatenate(sequences) + 1, np.array([len(each) for each in sequences]))


def peer(start, transitions, emissions, **options):
    model = CategoricalHMM(len(start), n_features=emissions.shape[1], init_params="", **options)
    model.startprob_, model.transmat_, model.emissionprob_ = start, transitions, emissions
    return model
