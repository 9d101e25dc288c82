"""Cells of different donors look alike, and one donor has cells of several classes."""

import numpy as np

from dxlab.checks.relations import RelationRules


class CellRelationRules(RelationRules):
    def select_visits(self, pairs: np.ndarray) -> np.ndarray:
        return pairs[:0]

    def find_mixed_patients(self, patients: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.zeros(len(labels), bool)


ADAPTER = CellRelationRules()
