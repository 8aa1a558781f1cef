"""Staging a DataFrame's valid rows, under the policy for the others."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...engine.ingest import Report
from ...errors import InputError, NoRows
from ...model.decoding import Census, Decoder
from ...model.features import Features
from ...rows import Array, Rows
from ..params import InputOptions
from .source import Source


class Reading:
    """Holds the staged rows until it is closed."""

    def __init__(
        self,
        source: Source,
        options: InputOptions,
        features: Features,
        tag: Any,
        small_bytes: int,
    ) -> None:
        self._source, self._options, self._features = source, options, features
        self._weight, self._small_bytes = options.value(options.weightCol) or None, small_bytes
        self._rows: Rows | None = None
        self.gaps: dict[int, int] = {}  # missing cells by coordinate, before any were filled
        self.fill: Array | None = None
        self._stage = source.stager(features, self._weight, options.value(options.idCol), tag)

    def valid_rows(self, plain: Decoder) -> tuple[Rows, Census]:
        """Rare cases read the input again, once the first reading has shown how."""
        policy = self._options.value(self._options.handleInvalid)
        plain = replace(plain, survey=policy == "impute" and plain.fill is None)
        decoder = self._features.decoder(plain)
        rows, report = self._staged(decoder)
        width = plain.width or report.census.commonest_width()
        if len(report.census.widths) > 1 and decoder.width is None:
            decoder = replace(decoder, width=width)
            rows, report = self._staged(decoder)
        self.gaps, self.fill = dict(report.census.cells), plain.fill
        gaps = report.census.incomplete or report.census.problems["null"]
        if decoder.survey and width and gaps:
            self.fill = _means(report, self._source.coordinate_names(self._features, width))
            rows, report = self._staged(replace(decoder, width=width, fill=self.fill))
        self._require_usable(report, width, policy)
        return rows, report.census

    def _staged(self, decoder: Decoder) -> tuple[Rows, Report]:
        self.close()
        self._rows, report = self._stage(decoder, self._small_bytes)
        return self._rows, report

    def _require_usable(self, report: Report, width: int | None, policy: str) -> None:
        census, weight = report.census, self._weight
        complaint = self._features.complaint(census, width, weight, self._options.distance().domain)
        if census.invalid and policy == "error":
            raise InputError(f'{complaint}. Fix the data, or set handleInvalid="skip" or "impute".')
        if report.info is None:
            reason = complaint or (f"all have weight 0 in column {weight!r}" if census.rows else "")
            raise NoRows(f"There are no rows to cluster{': ' * bool(reason)}{reason}.")

    def close(self) -> None:
        rows, self._rows = self._rows, None
        if rows is not None:
            rows.close()


def _means(report: Report, names: list[str]) -> Array:
    """Each column's mean over all its good values, in complete rows or not."""
    census, info = report.census, report.info
    sums, weights = (
        np.array([totals[j] for j in range(len(names))], np.float64)
        for totals in (census.good_sums, census.good_weights)
    )
    if info:
        sums, weights = sums + info.mean * info.weight, weights + info.weight
    if len(empty := np.flatnonzero(weights <= 1e-12 * weights.max())):
        raise InputError(
            f"Column {names[empty[0]]!r} has no value to impute from in its {census.rows:,} rows."
        )
    return sums / weights
