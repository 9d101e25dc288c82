import functools
import http.server
import threading
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from dxlab.io.tables.reading import read_table
from dxlab.services.examples import EXAMPLES, identify_example
from dxlab.utils.errors import InputError


@pytest.fixture
def server(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def look_alike(example):
    """Simulated values under the public table's column names and class counts."""
    labels = np.repeat(list(example.class_counts), list(example.class_counts.values()))
    values = np.random.default_rng(0).random((len(labels), len(example.identifying_columns)))
    return pd.DataFrame(values, columns=example.identifying_columns).assign(**{example.target: labels})


def test_wisconsin_example_loads_offline():
    assert identify_example(EXAMPLES["wisconsin"].fetch_table()) is EXAMPLES["wisconsin"]


def test_zipped_table_and_workbook_examples_download(server, tmp_path):
    with zipfile.ZipFile(tmp_path / "coimbra.zip", "w") as archive:
        archive.writestr("dataR2.csv", look_alike(EXAMPLES["coimbra"]).to_csv(index=False))
    look_alike(EXAMPLES["tissue"]).to_excel(tmp_path / "tissue.xlsx", index=False)
    assert len(replace(EXAMPLES["coimbra"], url=f"{server}/coimbra.zip").fetch_table()) == 116
    assert len(replace(EXAMPLES["tissue"], url=f"{server}/tissue.xlsx").fetch_table()) == 106


@pytest.mark.parametrize("path", ["absent.zip", "login.zip", "login.xls"])
def test_failed_download_error_suggests_remedy(server, tmp_path, path):
    for name in ("login.zip", "login.xls"):
        (tmp_path / name).write_text("<html>\nPlease sign in\n</html>")
    with pytest.raises(InputError, match=r"could not be downloaded.*upload dataR2\.csv"):
        replace(EXAMPLES["coimbra"], url=f"{server}/{path}").fetch_table()


def test_other_cohort_with_same_columns_is_not_recognised_as_example():
    assert identify_example(read_table(look_alike(EXAMPLES["coimbra"]).iloc[:100])) is None


@pytest.mark.parametrize(("file", "name"), [("dataR2.csv", "coimbra"), ("BreastTissue.xls", "tissue")])
def test_real_example_files_are_recognised(real_data, file, name):
    assert identify_example(read_table(real_data / "tables" / file)) is EXAMPLES[name]
