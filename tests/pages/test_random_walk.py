from tests.pages.walking import run_random_walk, train_edge_case_studies, write_edge_case_files


def test_random_navigation_shows_no_traceback_markup_or_mixed_datasets(tmp_path):
    files = write_edge_case_files(tmp_path)
    run_random_walk(0, 20, files, train_edge_case_studies(files, tmp_path / "studies"))
