"""The names, profile and rules of some labelled rows, each worked out when first needed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from . import names, profile, rules
from .digest import Digest
from .profile import Profile
from .sample import Sample


@dataclass
class Findings:
    sample: Sample
    counts: Digest
    notes: names.Notes  # the model's

    @property
    def k(self) -> int:
        return len(self.counts.sizes)

    @cached_property
    def by_size(self) -> list[int]:
        return np.argsort([-size for size in self.counts.sizes], kind="stable").tolist()

    @cached_property
    def names(self) -> list[str]:
        """The model's. If its fit suggested none, they are suggested from these rows."""
        sample, notes = self.sample, dict(self.notes)
        if names.SUGGESTED not in notes:
            table, weights = sample.features, sample.weights
            notes[names.SUGGESTED] = names.suggested(table, sample.clusters, weights, self.k, notes)
        return names.listed(notes, self.k)

    @cached_property
    def features(self) -> Profile:
        return Profile.of(self.sample.features, self.sample, self.counts)

    @cached_property
    def outcomes(self) -> Profile:
        return Profile.of(self.sample.others(self.sample.outcomes), self.sample, self.counts)

    @cached_property
    def rules(self) -> dict[int, rules.Rule]:
        sample, wanted = self.sample, sorted(self.by_size[: names.MOST_CLUSTERS])
        return rules.find(sample.features, sample.clusters, sample.weights, self.k, wanted)

    def profile_frame(self) -> Any:
        return profile.as_frame(self.features, self.outcomes, self.counts, self.names)

    def rules_frame(self) -> Any:
        import pandas as pd

        keys = ["cluster", "name", "rule", "agreement", "precision", "recall", "conditions"]
        return pd.DataFrame(self.rule_records(), columns=keys).set_index("cluster")

    def rule_records(self) -> list[dict[str, Any]]:
        return [
            {"cluster": cluster, "name": self.names[cluster], "rule": rule.text}
            | {"agreement": rule.agreement, "precision": rule.precision, "recall": rule.recall}
            | {"conditions": rule.conditions}
            for cluster, rule in self.rules.items()
        ]
