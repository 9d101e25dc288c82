"""Public tables to try, and how to recognise them when a user uploads one."""

import http.client
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass, field

from dxlab.datasets.classes import ClassGrouping
from dxlab.io.tables.limits import MAX_FILE_BYTES
from dxlab.io.tables.reading import convert_frame, parse_table
from dxlab.io.tables.table import Table
from dxlab.utils.errors import InputError


@dataclass(frozen=True)
class Example:
    title: str
    summary: str
    credit: str
    target: str
    positive: str
    class_counts: dict[str, int]
    identifying_columns: tuple[str, ...]
    file_name: str
    url: str | None = None
    class_titles: dict[str, str] = field(default_factory=dict)
    groupings: dict[str, ClassGrouping] = field(default_factory=dict)  # that its literature uses

    def fetch_table(self) -> Table:
        if self.url is None:
            return _load_wisconsin(self.file_name)
        try:
            with urllib.request.urlopen(self.url, timeout=20) as response:
                content = response.read(MAX_FILE_BYTES)
            table = parse_table(content, self.file_name)
            if not self.matches_table(table):
                raise InputError("the server sent another file")
        except (OSError, InputError, http.client.HTTPException) as error:
            raise InputError(
                f"{self.title} could not be downloaded ({getattr(error, 'reason', error)}). "
                f"Fetch {self.url} another way and upload {self.file_name}, or try the Wisconsin example."
            ) from error
        return table

    def matches_table(self, table: Table) -> bool:
        """Also compares class counts, since another cohort with the same columns may reverse the class coding."""
        if not all(table.find_column(name) for name in (self.target, *self.identifying_columns)):
            return False
        return table[self.target].categories.value_counts().to_dict() == self.class_counts


EXAMPLES = {
    "wisconsin": Example(
        title="Wisconsin biopsies",
        summary="569 fine-needle biopsies, with 30 measurements of the cell nuclei.",
        credit="Wolberg, Street and Mangasarian 1995, via UCI",
        target="diagnosis",
        positive="malignant",
        class_counts={"benign": 357, "malignant": 212},
        identifying_columns=("mean radius", "worst concavity"),
        file_name="Wisconsin biopsies",
    ),
    "coimbra": Example(
        title="Coimbra blood markers",
        summary="116 women, with age, BMI and seven markers from a routine blood test.",
        credit="Patrício et al. 2018, via UCI",
        target="Classification",
        positive="2",
        class_counts={"1": 52, "2": 64},
        identifying_columns=("Glucose", "HOMA", "Leptin", "Resistin"),
        file_name="dataR2.csv",
        url="https://archive.ics.uci.edu/static/public/451/breast+cancer+coimbra.zip",
        class_titles={"1": "healthy", "2": "cancer"},
    ),
    "tissue": Example(
        title="Breast tissue impedance",
        summary="106 tissue samples of six kinds, with nine features of their spectra.",
        credit="Jossinet 1996, via UCI",
        target="Class",
        positive="car",
        class_counts={"adi": 22, "car": 21, "con": 14, "fad": 15, "gla": 16, "mas": 18},
        identifying_columns=("I0", "PA500", "HFS", "Max IP"),
        file_name="BreastTissue.xls",
        url="https://archive.ics.uci.edu/ml/machine-learning-databases/00192/BreastTissue.xls",
        class_titles={
            "adi": "adipose",
            "car": "carcinoma",
            "con": "connective",
            "fad": "fibro-adenoma",
            "gla": "glandular",
            "mas": "mastopathy",
        },
        groupings={
            "car against the rest": ClassGrouping(("car",)),
            "car and fad against the rest": ClassGrouping(("car", "fad")),
            "car against fad, mas and gla": ClassGrouping(("car",), drop=("adi", "con")),
            "Three classes": ClassGrouping(merge=(("fad", "gla", "mas"), ("adi", "con"))),
            "All six classes": ClassGrouping(),
        },
    ),
}


def get_known_groupings(classes: Sequence[str]) -> dict[str, ClassGrouping]:
    """Return the published groupings of the example that has exactly these `classes`, if any."""
    return next((each.groupings for each in EXAMPLES.values() if set(each.class_counts) == set(classes)), {})


def identify_example(table: Table) -> Example | None:
    return next((example for example in EXAMPLES.values() if example.matches_table(table)), None)


def _load_wisconsin(name: str) -> Table:
    from sklearn.datasets import load_breast_cancer

    bunch = load_breast_cancer(as_frame=True)
    return convert_frame(bunch.data.assign(diagnosis=bunch.target_names[bunch.target]), name)
