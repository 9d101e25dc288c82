import os
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import dxlab
from dxlab.cli import main
from tests.browser.driving import APP, Server, open_page, upload_file, wait_for_script_run
from tests.browser.provider import Provider
from tests.simulated import make_clinic_table

PASSWORD = "for the partners"


def sign_in(tab, password=PASSWORD):
    tab.get_by_label("Password").fill(password)
    tab.get_by_role("button", name="Sign in").click()


def assert_shut(tab, server, *paths):
    """Whatever the browser claims to be."""
    claim = {"x-dxlab-visitor": "owner"}
    for path in ("/", "/studies", "/_stcore/host-config", "/app/static/x", "/_stcore/metrics", *paths):
        assert tab.request.get(server.url + path, headers=claim).status in (401, 403), path
    assert tab.request.put(f"{server.url}/_stcore/upload_file/a/b", data="x").status in (401, 403)
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws://127.0.0.1:{server.port}/_stcore/stream", additional_headers=claim, proxy=None)


# 127.1 stands in for a public address: it is loopback, in a spelling that dxlab does not know as such.
@pytest.mark.parametrize(
    "command",
    [["dxlab", "serve", "--address=127.0.0.1"], ["streamlit", "run", APP, "--server.address=127.1", "--server.port=0"]],
    ids=["serve", "streamlit"],
)
def test_server_refuses_remote_access_without_authentication(command, tmp_path):
    environment = {name: value for name, value in os.environ.items() if "DXLAB_" not in name or "WORKSPACE" in name}
    ended = subprocess.run(
        [sys.executable, "-m", *command], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
    )
    assert ended.returncode == 2 and "only behind a login" in ended.stderr and "Traceback" not in ended.stderr


def test_users_see_only_own_and_published_studies(new_browser, study, workspace, tmp_path):
    for name in ("shown", "private"):
        dxlab.open_study(shutil.copytree(study.folder, workspace / name)).set_name(f"The owner's {name} study")
    assert main(["publish", str(workspace / "shown")]) == 0
    make_clinic_table(20).to_csv(tmp_path / "first.csv", index=False)
    first, second = new_browser(), new_browser()
    second.set_extra_http_headers({"x-dxlab-visitor": "owner"})
    with Server(tmp_path, DXLAB_PASSWORD=PASSWORD, DXLAB_OWNER_PASSWORD="for the owner") as server:
        first.goto(f"{server.url}/threshold?study=shown")  # the cold server's first request
        sign_in(first, "a guess")
        expect(first.get_by_text("That is not the password")).to_be_visible()
        assert_shut(first, server)
        sign_in(first)
        expect(first.get_by_text("Published study, read-only")).to_be_visible()
        expect(first.get_by_role("button", name="with the model")).to_be_disabled()
        open_page(first, "Train")
        expect(first.get_by_role("button", name="Train 14 models")).to_be_disabled()

        open_page(first, "Data")
        first.get_by_role("button", name="Load other data").click()
        first.get_by_text("Images in a folder").click()
        expect(first.get_by_text("Upload a folder")).to_be_visible()
        expect(first.get_by_text("type the path")).to_have_count(0)
        upload_file(first, tmp_path / "first.csv")
        first.get_by_role("button", name="Train with defaults").click()
        expect(first.get_by_role("button", name="See the results")).to_be_visible()
        own = first.url.partition("study=")[2]
        open_page(first, "Studies")
        expect(first.get_by_text("2 studies are")).to_be_visible()
        with first.expect_download() as started:
            first.get_by_role("button", name="Download predictions").click()
        assert_shut(second, server, started.value.url.removeprefix(server.url))

        second.goto(f"{server.url}/studies")
        sign_in(second)
        expect(second.get_by_text("One study is")).to_be_visible()
        wait_for_script_run(second)
        assert not any(second.get_by_role("button", name=name).count() for name in ("Rename", "Delete", "ublish"))
        assert "first.csv" not in second.content() and str(workspace) not in second.content()
        for name in (own, "private", "../../private"):
            second.goto(f"{server.url}/results?study={name}")
            expect(second.get_by_text("not in this workspace")).to_be_visible()

        server.restart()
        first.goto(f"{server.url}/results?study={own}")
        expect(first.get_by_text("expect an AUC of")).to_be_visible()
        first.get_by_role("link", name="Sign out").click()
        (study_path,) = workspace.glob(".visitors/*/*/study.json")
        assert list(study_path.parents[1].glob(".setups/upload-*"))
        first.get_by_role("button", name="Delete them and sign out").click()
        first.get_by_label("Password").wait_for()
        assert not study_path.parents[1].exists()

        sign_in(first, "for the owner")
        open_page(first, "Studies")
        expect(first.get_by_text("2 studies are saved")).to_be_visible()
        stranger = new_browser().request
        assert [stranger.post(server.url, form={"password": "a guess"}).status for _ in range(11)] == [401] * 10 + [429]


def test_oidc_admits_only_allowlisted_users(new_browser, tmp_path):
    server = Server(tmp_path, DXLAB_ALLOW="*@clinic.example")
    with Provider() as provider:
        (tmp_path / ".streamlit").mkdir()
        (tmp_path / ".streamlit" / "secrets.toml").write_text(
            f'[auth]\nredirect_uri = "{server.url}/oauth2callback"\ncookie_secret = "{"x" * 40}"\nclient_id = "dxlab"\n'
            f'client_secret = "unused"\nserver_metadata_url = "{provider.url}/metadata"\n'
        )
        with server:
            for email, sight in {
                "visitor@other.example": "not among those",
                "visitor@clinic.example": "Drop in",
            }.items():
                tab, provider.email = new_browser(), email
                tab.goto(f"{server.url}/studies")
                assert_shut(tab, server)
                tab.get_by_role("link", name="Sign in").click()
                expect(tab.get_by_text(sight)).to_be_visible()
                if "other" in email:
                    assert_shut(tab, server)
            expect(tab.get_by_text("other visitors cannot see it")).to_be_visible()
            old_cookies = tab.context.cookies()
            tab.get_by_role("link", name="Sign out").click()
            expect(tab.get_by_role("link", name="Sign in")).to_be_visible()
            tab.context.add_cookies(old_cookies)
            assert_shut(tab, server)
            tab.get_by_role("link", name="Sign in").click()
            expect(tab.get_by_text("Drop in")).to_be_visible()
