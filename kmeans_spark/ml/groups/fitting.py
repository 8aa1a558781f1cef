"""`fit` with a `groupCol`."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...algorithms.group_fit import GroupFit
from ...algorithms.progress import progress_bar
from ...errors import InputError, NoRows
from ...model.decoding import Decoder
from ...model.groups.fitted import Groups
from ...model.groups.keys import shown
from ...model.groups.predictor import GroupPredictor
from ...model.preparation.learning import dominance
from ...text import count, excerpt, listing
from ..data.limits import SizeLimits
from ..data.source import source_of, with_default_features
from ..summary import Summary
from .in_memory import MemoryGroups
from .on_spark import SparkGroups
from .pieces import Packer
from .trainer import NO_ROWS, Trainer

if TYPE_CHECKING:
    from ..base import Clusterer, M

_NOTES_TOLD, _GROUPS_NAMED = 5, 3


def fit_groups(estimator: Clusterer[M], dataset: Any, kind: type[M]) -> M:
    names = estimator.values()["groupCol"]
    _check(estimator)
    source = source_of(dataset)
    groups = MemoryGroups(dataset, names) if source.df is None else SparkGroups(source.df, names)
    estimator = with_default_features(estimator, dataset, *names)
    options, distance = estimator.values(), estimator.distance()
    features = source.learnt(estimator.features(), options)
    if not (width := source.declared_width(features) or groups.width(features)):
        raise NoRows("There are no rows to cluster.")
    limits = SizeLimits.of(source.df, estimator.centres_asked())
    limits.check(width)

    plain = Decoder(width, None, distance.outside)
    if (policy := options["handleInvalid"]) == "impute":  # Each group fills its own gaps.
        plain = Decoder(width, np.full(width, np.nan))
    weight = options.get("weightCol") or None
    packer = Packer(features, features.decoder(plain), weight, distance.domain, policy == "error")
    quick = GroupFit.of(distance, estimator.plain_plan())
    one = estimator.copy().setParams(groupCol=None).watch()
    coordinates = source.coordinate_names(features, width)
    trainer = Trainer(one, features, coordinates, kind.kind, quick, limits)
    with progress_bar():
        tables = groups.tables(packer, trainer)

    if not any("centres" in table.column_names for table in tables):
        notes = {note for table in tables for note in table["note"].to_pylist()} - {NO_ROWS}
        if notes:
            raise InputError(f"No group could be fitted. {min(notes)}")
        raise NoRows("There are no rows to cluster.")
    fitted = Groups.of(tables, coordinates, features, groups.kinds, kind.kind)
    return kind.of(estimator, fitted, _summary(GroupPredictor(fitted, options), dataset))


def _check(estimator: Clusterer[Any]) -> None:
    options = estimator.values()
    if estimator.earlier():
        raise InputError(
            "With groupCol, a fit does not continue an earlier model. Every group can start from "
            "the same centres, if initialCenters lists them."
        )
    for name in ("nearestCol", "nearestDistancesCol"):
        if options.get(name):
            raise InputError(f"{name} is for one model: set it on model.group(key).")


def _summary(predictor: GroupPredictor, dataset: Any) -> Summary:
    """Of all the groups together. Sizes are by cluster id."""
    fitted, options = predictor.fitted, predictor.options
    table, modelled = fitted.table, fitted.counts > 0
    stops = set(table["stop"].to_pylist())
    worst = ("maxIter", "costRose", "movedTol", "tol", "unchanged")
    return Summary(
        k=fitted.count,
        trainingCost=float(table["cost"].to_numpy().sum()),
        clusterSizes=np.bincount(fitted.ids, fitted.sizes).astype(int).tolist(),
        numIter=int(table["iterations"].to_numpy().max()),
        stopReason=next(filter(stops.__contains__, worst), max(stops)),
        history=[],
        numRows=int(table["rows"].to_numpy()[modelled].sum()),
        numInvalid=int(table["invalid"].to_numpy().sum()),
        featuresCol=options["featuresCol"],
        predictionCol=options["predictionCol"],
        messages=[*_notes(fitted), *_dominance(predictor)],
        dataset=dataset,
        predictor=predictor,
    )


def _notes(fitted: Groups) -> list[str]:
    """A sentence for the groups that share a note, the commonest first."""
    alike = defaultdict(list)
    for at, note in enumerate(fitted.table["note"].to_pylist()):
        if note:
            alike[note, bool(fitted.counts[at])].append(excerpt(shown(fitted.group_keys[at])))
    ranked = sorted(alike.items(), key=lambda item: -len(item[1]))
    told = [
        f"{'For' if modelled else 'No model for'} {count(len(keys), 'group')}"
        f" ({listing(keys, _GROUPS_NAMED)}): {note}"
        for (note, modelled), keys in ranked[:_NOTES_TOLD]
    ]
    more = sum(len(keys) for _, keys in ranked[_NOTES_TOLD:])
    return told + [f"{count(more, 'more group')} have a note in the model's groups()."] * (more > 0)


def _dominance(predictor: GroupPredictor) -> list[str]:
    """By the variance within groups, which is all that their models see."""
    fitted, options, stds = (
        predictor.fitted,
        predictor.options,
        predictor.fitted.by_column("std", 0),
    )
    if options["scaling"] != "none" or stds is None or not predictor.features.numeric:
        return []
    within = np.sqrt(np.average(stds**2, 0, fitted.table["weight"].to_numpy()))
    return dominance(replace(fitted.example.space, std=within), "auto")
