"""How a table's rows are named and related."""

import numpy as np

from dxlab.checks.relations import RelationRules
from dxlab.grouping.patients import UNNAMED_PREFIX


class TableRelationRules(RelationRules):
    noun = "row"
    pair_format = "data rows {} and {}"
    reports_paired_classes = False
    duplicate_tolerance = 0  # rows of a few columns come close by chance

    def name_patients(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        numbers = samples.astype(f"U{len(str(samples.max()))}")
        return numbers, np.char.add(UNNAMED_PREFIX, numbers)

    def find_mislabelled(self, exact: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.zeros(len(labels), bool)  # two patients can have equal rows


ADAPTER = TableRelationRules()
