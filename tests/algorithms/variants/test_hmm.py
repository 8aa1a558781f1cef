import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kmeans_spark.algorithms.lloyd import Stop, lloyd
from kmeans_spark.algorithms.variants.hmm import SMOOTHING, HiddenMarkov
from kmeans_spark.memory import MemoryRows
from kmeans_spark.rows import Block
from tests.sequences import coded, peer, planted, random_models


def smoothed(family, models):
    return family.normalised(np.hstack([part.reshape(len(part), -1) for part in models]))


def table(family, sequences, centres):
    return np.concatenate(list(family.tables(coded(sequences), centres)))


@given(st.integers(1, 7), st.integers(1, 9), st.integers(1, 20), st.integers(0, 99))
def test_log_likelihoods_equal_hmmlearns(states, symbols, count, seed):
    family, models = HiddenMarkov(states, symbols), random_models(2, states, symbols, seed)
    sequences, centres = planted(models, count, 1, 30, seed)[0], smoothed(family, models)
    peers = [peer(*parts) for parts in zip(*family.parts(centres), strict=True)]
    expected = [[model.score(each[:, None]) for model in peers] for each in sequences[:3]]
    found = table(family, sequences, centres)[:3]
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-12)


def test_the_probabilities_of_all_sequences_of_one_length_add_up_to_one():
    family = HiddenMarkov(3, 3)
    everything = [np.array(each) for each in itertools.product(range(3), repeat=5)]
    found = table(family, everything, smoothed(family, random_models(2, 3, 3, 0)))
    np.testing.assert_allclose(np.exp(found).sum(axis=0), 1, rtol=1e-12)


# With four states a chunk is 512 steps.
@pytest.mark.parametrize(
    "lengths", [[1, 2, 3, 40] * 5, [511, 512, 513, 1024, 1, 1700], [30_000, 5]]
)
def test_a_refit_equals_one_step_of_hmmlearn_with_weights_as_repeats(lengths):
    family, random = HiddenMarkov(4, 5), np.random.default_rng(0)
    sequences = [random.integers(5, size=length) for length in lengths]
    weights = random.integers(1, 4, len(lengths))
    centre = smoothed(family, random_models(1, 4, 5, 1))
    tally = family.gather(Block.of(coded(sequences), weights.astype(float)), centre, {})[0]

    repeated = [each for each, times in zip(sequences, weights, strict=True) for _ in range(times)]
    model = peer(*(part[0] for part in family.parts(centre)), n_iter=1, implementation="scaling")
    model.fit(np.concatenate(repeated)[:, None], [len(each) for each in repeated])
    assert tally.cost == pytest.approx(-model.monitor_.history[0], rel=1e-11)
    expected = model.startprob_, model.transmat_, model.emissionprob_
    for mine, theirs in zip(family.parts(tally.sums), expected, strict=True):
        np.testing.assert_allclose(mine[0] / mine[0].sum(-1, keepdims=True), theirs, rtol=1e-8)


def test_several_models_count_their_own_sequences_as_each_would_alone():
    family, models = HiddenMarkov(3, 6), random_models(3, 3, 6, 0)
    block = Block.of(coded(planted(models, 70, 1, 90)[0]), np.linspace(1, 2, 70))
    centres = smoothed(family, models)[[0, 0, 1, 2]]  # The copy gets no sequence.
    tally, labels = family.gather(block, centres, {})
    assert not tally.sums[1].any()
    for c in (0, 2, 3):
        alone = family.gather(block[labels == c], centres[[c]], {})[0]
        np.testing.assert_allclose(tally.sums[c], alone.sums[0], rtol=1e-12)
    best = np.concatenate(list(family.tables(block.rows, centres))).max(axis=1)
    np.testing.assert_allclose(family.costs(block, centres, labels), -best, rtol=1e-12)


def test_a_million_symbols_do_not_underflow():
    family, sequence = HiddenMarkov(3, 6), np.random.default_rng(0).integers(6, size=10**6)
    centre = smoothed(family, random_models(1, 3, 6, 0))
    model = peer(*(part[0] for part in family.parts(centre)), implementation="scaling")
    assert table(family, [sequence], centre)[0, 0] == pytest.approx(
        model.score(sequence[:, None]), rel=1e-10
    )


def test_a_score_does_not_depend_on_the_sequences_beside_it():
    family, models = HiddenMarkov(3, 4), random_models(2, 3, 4, 0)
    sequences, centres = planted(models, 40, 1, 900)[0], smoothed(family, models)
    alone = np.concatenate([table(family, [each], centres) for each in sequences])
    np.testing.assert_array_equal(table(family, sequences, centres), alone)


def test_an_unseen_symbol_costs_every_model_the_same():
    family = HiddenMarkov(3, 4)
    centres = smoothed(family, random_models(3, 3, 4, 0))
    without, with_it = table(family, [np.array([0, 1, 2]), np.array([0, 1, 2, 4])], centres)
    np.testing.assert_allclose(with_it - without, np.log(SMOOTHING / 4))


def test_the_loop_fills_an_empty_cluster_and_never_raises_the_cost():
    family, models = HiddenMarkov(2, 6), random_models(3, 2, 6, 0)
    rows = MemoryRows.of(coded(planted(models, 90, 40, 80)[0]), parts=3)
    (run,) = lloyd(rows, family, [smoothed(family, models)[[0, 1, 1]]], Stop(max_iter=15))
    assert len(run.centres) == 3 and run.tally.counts.all() and run.reason != "costRose"
    assert (np.diff([record["cost"] for record in run.history]) <= 0).all()
