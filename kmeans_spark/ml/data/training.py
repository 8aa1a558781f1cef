"""From a DataFrame to checked, scaled rows that an algorithm can run on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from pyspark.sql import DataFrame

from ...algorithms.columns import UsedColumns
from ...algorithms.sampling import collect
from ...distances import Distance
from ...memory import MemoryRows
from ...model.decoding import Decoder
from ...model.features import Features
from ...model.kinds.centres import Centres
from ...model.predictor import Predictor
from ...model.preparation.learning import dominance, learn
from ...model.space import Space
from ...rows import Array, RowInfo, Rows
from ..params import InputOptions
from .limits import VALUES, SizeLimits, setting
from .reading import Reading
from .source import source_of

DRIVER_BYTES = "spark.kmeans.driverBytes"  # tables up to this size are fitted on the driver
_DRIVER_BYTES = 32 << 20


@dataclass(frozen=True)
class Training:
    """What `fit` works on."""

    rows: Rows  # the points: scaled, and prepared for the distance
    space: Space
    source: Rows  # the rows before that
    raw: RowInfo  # of those
    df: DataFrame | None = None  # None for rows in memory
    invalid: int = 0
    most_values: int = VALUES  # in all the centres that are held at once
    unseen: dict[str, int] = field(default_factory=dict)  # rows, by category column
    gaps: dict[int, int] = field(default_factory=dict)  # missing cells in the input, by coordinate
    fill: Array | None = None  # what was put into them
    messages: Sequence[str] = ()
    given: Any = None  # the input, of whatever kind

    @staticmethod
    def of(
        rows: Rows,
        options: InputOptions,
        names: list[str],
        earlier: Space | None = None,
        features: Features | None = None,
    ) -> Training:
        """Scale rows as the options say, or as an earlier model did."""
        distance, method = options.distance(), options.value(options.scaling)
        if earlier:
            space = replace(earlier.measured(rows.info), names=names)
        else:
            weights = options.value(options.columnWeights)
            space = learn(rows, features or options.features(), names, distance, method, weights)
        messages = []
        # A vector's positions are likely one measurement, unless an assembler has named them.
        if (
            method == "none"
            and features
            and (features.numeric or names != features.names(len(names)))
        ):
            messages = dominance(space, "standard" if features.vector else "auto")
        return Training(space.points(rows, distance), space, rows, rows.info, messages=messages)

    @property
    def most_centres(self) -> int:
        return max(1, self.most_values // self.raw.width)

    def narrowed(self, distance: Distance, start: Array | None = None) -> Training:
        """Without the columns that neither the points nor the starting centres use, if many."""
        columns = UsedColumns.of(self.raw, start)
        if not columns or self.space.scaling.shift is not None:
            return self
        space = replace(self.space, scaling=replace(self.space.scaling, columns=columns))
        return replace(self, rows=space.points(self.source, distance), space=space)

    def as_trained(self, fitted: Centres) -> Array:
        """A finished model's centres, in the columns that these rows have."""
        columns = self.space.scaling.columns
        return columns.narrowed(fitted.centres) if columns else fitted.centres


@contextmanager
def training(
    dataset: Any,
    options: InputOptions,
    earlier: Space | None = None,
    like: Predictor | None = None,
    asked: tuple[int, str] | None = None,
    tag: Any = None,
) -> Iterator[Training]:
    """Stage the rows, and release them on leaving, however that happens.

    An `earlier` model's categories and scaling are reused. With `like`, so are its columns and the
    means that it imputes. `asked` replaces the options' own count of centres, and `tag` is a whole
    number to keep beside each row.
    """
    source = source_of(dataset)
    earlier, features = (
        (like.fitted.space, like.features) if like else (earlier, options.features())
    )
    if earlier:
        features = replace(features, levels=earlier.levels, dates=earlier.dates)
    else:
        features = source.learnt(features, options.values())
    width = len(earlier.names) if earlier else None
    if asked:
        limits = SizeLimits.of(source.df, asked)
    else:
        limits = SizeLimits.of(source.df, options.centres_asked(), options.light_widths())
    limits.check(width or source.declared_width(features) or 0)
    decoder = Decoder(width, like.fill if like else None, options.distance().outside, limits.check)
    small, derived = setting(source.df, DRIVER_BYTES, _DRIVER_BYTES), options.derived_width()
    with closing(Reading(source, options, features, tag, 0 if derived else small)) as reading:
        rows, census = reading.valid_rows(decoder)
        if rows.info.nbytes + 8 * derived * rows.info.count <= small:
            rows = MemoryRows.split(collect(rows))
            reading.close()
        names = source.coordinate_names(features, rows.info.width)
        yield replace(
            Training.of(rows, options, names, earlier, features),
            df=source.df,
            given=dataset,
            invalid=census.invalid,
            most_values=limits.values,
            unseen=features.unseen(census),
            gaps=reading.gaps,
            fill=reading.fill,
        )
