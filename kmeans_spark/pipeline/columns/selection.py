"""Which columns to cluster on, and why the others are left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kmeans_spark.errors import InputError
from kmeans_spark.model.features import Features
from kmeans_spark.pipeline.columns.screening import (
    earlier_results,
    may_hold_days,
    why_identifier,
    why_unfit,
)
from kmeans_spark.pipeline.config.settings import FeatureSettings
from kmeans_spark.pipeline.input.source import Field, Source
from kmeans_spark.text import excerpt, listing


@dataclass(frozen=True)
class Selection(Features):
    """The features among an input's columns, and the part that the others play."""

    id: str | None = None
    weight: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    identifiers: list[str] = field(default_factory=list)  # `id`, and those that look like one
    groups: Sequence[str] = ()

    def describe(self) -> list[str]:
        lines = [f"Features: {listing(self.columns, 40)}"]
        lines += [f"A model for each {' and '.join(self.groups)}"] if self.groups else []
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            if name not in self.groups:
                by_reason.setdefault(reason, []).append(name)
        return lines + [f"Left out {listing(names)}: {why}" for why, names in by_reason.items()]


def choose(
    source: Source, settings: FeatureSettings, weight: str | None, groups: Sequence[str] = ()
) -> Selection:
    def named(names: Sequence[str], flag: str) -> list[str]:
        return list(dict.fromkeys(source.find(name, flag).name for name in names))

    chosen = Selection(
        categorical=named(settings.categorical, "--categorical"),
        id=source.find(settings.id, "--id").name if settings.id else None,
        weight=source.find(weight, "--weight-col").name if weight else None,
        groups=named(groups, "--group-col"),
    )
    asked = named(settings.features, "--features")
    excluded = named(settings.exclude, "--exclude")
    roles = {chosen.id: "the identifier", chosen.weight: "the weight"}
    roles |= dict.fromkeys(chosen.groups, "the group")
    for name in (*asked, *chosen.categorical):
        if name in roles:
            raise InputError(f"{name} cannot be both a feature and {roles[name]}")
    chosen = replace(chosen, categorical=[n for n in chosen.categorical if n not in excluded])
    roles |= dict.fromkeys(excluded, "excluded")

    earlier = earlier_results(source.fields)
    for column in source.fields:
        key = why_identifier(column, source)
        if column.name == chosen.id or (key and column.name not in asked):
            chosen.identifiers.append(column.name)
        if column.name in chosen.categorical:
            continue
        if asked:
            reason = None if column.name in asked else "not among the features named"
        else:
            reason = key or why_unfit(column, source)
            reason = "the result of an earlier clustering" if column.name in earlier else reason
        if reason := roles.get(column.name, reason):
            chosen.left_out[column.name] = reason

    by_name = {each.name: each for each in source.fields}
    others = {*chosen.left_out, *chosen.categorical}
    taken = [by_name[name] for name in asked or by_name if name not in others]
    chosen = _with_features(chosen, taken, source, bool(asked))
    if chosen.weight:
        require_numbers(source.find(chosen.weight, "--weight-col"))
    return chosen


def _with_features(chosen: Selection, taken: list[Field], source: Source, asked: bool) -> Selection:
    """Sort the taken columns into scalars or one whole-row column."""
    vectors = [each.name for each in taken if each.kind == "vector"]
    if not asked and "features" in vectors:
        for each in taken:
            if each.name != "features":
                chosen.left_out[each.name] = "the vector features is used alone"
        taken = [each for each in taken if each.name == "features"]
    elif not asked and vectors and len(taken) + len(chosen.categorical) > 1:
        others = [each.name for each in taken if each.name != vectors[0]] + [*chosen.categorical]
        raise InputError(
            f"the column {vectors[0]} holds vectors, which cannot be clustered together with"
            f" {listing(others, 6)}; give --features {vectors[0]} or --exclude {vectors[0]}"
        )
    if len(taken) == 1 and not chosen.categorical and _is_whole_row(taken[0]):
        return replace(chosen, vector=taken[0].name)
    if not taken and not chosen.categorical:
        reasons = listing([f"{name} ({why})" for name, why in chosen.left_out.items()], 8)
        raise InputError(
            f"no numeric column to cluster on, among {reasons}; name some with --features or"
            f" --categorical, or check how the input was read ({source.how_read()})"
        )
    for column in taken:
        require_numbers(column)
    return replace(chosen, numeric=[each.name for each in taken])


def _is_whole_row(column: Field) -> bool:
    return column.only_words or (column.kind in ("vector", "other") and not column.is_date)


def require_numbers(column: Field) -> None:
    if column.doubt:
        raise InputError(column.doubt)
    if column.kind in ("vector", "other") and not column.is_date:
        raise InputError(
            f"the column {column.name} does not hold single numbers; a vector or an array can"
            " only be the one feature"
        )
    if column.only_words:
        raise InputError(
            f"the column {column.name} holds text, such as {excerpt(column.tally.word or '')};"
            " use it with --categorical"
        )


def cautions(source: Source, chosen: Selection) -> list[str]:
    """Remarks on features that were taken but may not be what they seem."""
    numeric = set(chosen.numeric)
    return [
        f"{each.name} may hold dates as a spreadsheet counts them; if so, --exclude it."
        for each in source.fields
        if each.name in numeric and may_hold_days(each)
    ]
