"""The simplest `Labelled`, for a modality whose source gives each sample's class and perhaps its patient."""

import numpy as np
import pyarrow as pa

from dxlab.checks.relations import DuplicatePolicy
from dxlab.datasets.schema import Samples, Schema
from dxlab.grouping.candidate import Candidate, Hint
from dxlab.grouping.patients import assign_patients
from dxlab.grouping.resemblance import Profiles
from dxlab.grouping.selection import GroupingSearch
from dxlab.grouping.tokens import encode_part
from dxlab.io.tables.table import to_categorical
from dxlab.modalities.labelled import Labelled


class LabelledSamples(Labelled):
    """Groups the samples by `patient_ids`, or else by their `descriptors`, and keeps duplicates in one fold.

    `classes`, `sample_names` and `patient_ids` hold a string for each sample. `descriptors` has the shape
    (samples, values), and holds numbers in which one patient's samples are similar.
    """

    def __init__(
        self,
        name: str,
        schema: Schema,
        inputs: Samples,
        *,
        classes: np.ndarray,
        sample_names: np.ndarray,
        descriptors: np.ndarray,
        patient_ids: np.ndarray | None = None,
        remedies: DuplicatePolicy,
    ) -> None:
        values = to_categorical(classes.tolist())
        features = ((str(index), column) for index, column in enumerate(descriptors.T))
        candidates = []
        if patient_ids is not None:
            ids = pa.array(patient_ids.tolist(), pa.string())
            candidates.append(Candidate("patient", *encode_part(ids), hint=Hint.PERSON))
        self.search = GroupingSearch(candidates, Profiles.from_features(features, values.codes.astype(np.intp)), {})
        self.selection = self.search.automatic
        points = (descriptors.astype(np.float32), np.zeros(len(descriptors)))
        patients = assign_patients(
            self.search,
            self.selection,
            sample_names,
            schema.find_duplicates(inputs),
            points,
            remedies,
            modality=schema.modality,
        )
        kept = np.flatnonzero(patients.relations.reasons == "")
        self.name = name
        self.target = "class"
        self.schema = schema
        self.inputs = inputs[kept]
        self.values = values[kept].remove_unused_categories()
        self.samples = sample_names[kept]
        self.patients = patients.ids[kept]
        self.groups = patients.groups[kept]
        self.duplicate_group_ids = patients.fold_groups[kept]
        self.patient_grouping = patients.summary
        self.metadata = {}
        self.findings = patients.findings
        self.origin = remedies.get_overrides()
