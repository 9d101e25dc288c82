"""Double-clicks, second tabs and proxies, against one shared server."""

import http.client
import shutil
import sys
from contextlib import closing

import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import dxlab
from dxlab.services.publishing import set_published
from tests.browser.driving import Server, wait_for_script_run
from tests.browser.test_sharing import PASSWORD, sign_in

OWNER_PASSWORD = "for the owner"
PROXY_ADDRESS = "127.0.0.2"


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("shared")
    environment = {
        "DXLAB_PASSWORD": PASSWORD,
        "DXLAB_OWNER_PASSWORD": OWNER_PASSWORD,
        "DXLAB_TRUSTED_PROXIES": PROXY_ADDRESS,
        "DXLAB_WORKSPACE": str(directory / "workspace"),
    }
    with Server(directory, **environment) as server:
        yield server


@pytest.fixture
def studies(shared_server, audited, monkeypatch):
    workspace = shared_server.folder / "workspace"
    monkeypatch.setenv("DXLAB_WORKSPACE", str(workspace))
    directories = [shutil.copytree(audited.folder, workspace / f"study-{index}") for index in range(3)]
    for directory in directories:
        dxlab.open_study(directory).set_name(directory.name)
    yield [dxlab.open_study(directory) for directory in directories]
    for directory in directories:
        shutil.rmtree(directory, ignore_errors=True)


def send_request(server, method, path, *, source="127.0.0.1", body=None, headers=None):
    """Returns the status of a request from the loopback address `source`."""
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, source_address=(source, 0))) as connection:
        connection.request(method, path, body, headers or {})
        return connection.getresponse().status


def test_double_click_deletes_only_the_confirmed_study(shared_server, studies, page):
    page.goto(f"{shared_server.url}/studies?study=study-1")
    sign_in(page, OWNER_PASSWORD)
    page.get_by_role("button", name="Delete").click()
    wait_for_script_run(page)
    page.get_by_role("button", name="Delete for good").dblclick(delay=80)
    expect(page.get_by_text("2 studies are saved")).to_be_visible()
    wait_for_script_run(page)
    assert [study.folder.exists() for study in studies] == [True, False, True]


def test_unpublishing_clears_an_open_tab(shared_server, studies, page):
    set_published(studies[0])
    page.goto(f"{shared_server.url}/threshold?study=study-0")
    sign_in(page)
    page.get_by_role("button", name="Export").click()
    expect(page.get_by_role("button", name="Download model")).to_be_visible()
    wait_for_script_run(page)
    set_published(studies[0], False)
    expect(page.get_by_text("not in this workspace")).to_be_visible()
    expect(page.get_by_role("button", name="Download model")).to_have_count(0)


def test_signing_out_ends_second_tab_and_old_cookie(shared_server, studies, page):
    page.goto(f"{shared_server.url}/studies")
    sign_in(page, OWNER_PASSWORD)
    expect(page.get_by_text("3 studies are saved")).to_be_visible()
    with page.expect_popup() as opened:
        page.evaluate("window.open(location.href)")
    second_tab = opened.value
    expect(second_tab.get_by_text("3 studies are saved")).to_be_visible()
    cookie = {"Cookie": "; ".join(f"{each['name']}={each['value']}" for each in page.context.cookies())}
    assert send_request(shared_server, "GET", "/studies", headers=cookie) == 200

    stream_url = f"ws://127.0.0.1:{shared_server.port}/_stcore/stream"
    with connect(stream_url, additional_headers=cookie, proxy=None) as stream:
        page.get_by_role("link", name="Sign out").click()
        page.get_by_role("button", name="Sign out").click()
        with pytest.raises(ConnectionClosed):
            stream.recv(60)
    expect(second_tab.get_by_label("Password")).to_be_visible()
    assert send_request(shared_server, "GET", "/studies", headers=cookie) == 401
    shared_server.restart()
    assert send_request(shared_server, "GET", "/studies", headers=cookie) == 401


@pytest.mark.skipif(sys.platform == "darwin", reason="only 127.0.0.1 is a loopback address there")
def test_lockout_trusts_forwarded_address_only_from_the_proxy(shared_server):
    def try_password(source, forwarded_for):
        headers = {"X-Forwarded-For": forwarded_for}
        return send_request(shared_server, "POST", "/", source=source, body="password=wrong", headers=headers)

    locked_out = [401] * 10 + [429]
    # The proxy appends the client's address to whatever the client sent.
    assert [try_password(PROXY_ADDRESS, f"127.0.1.{index}, 127.0.0.10") for index in range(11)] == locked_out
    assert try_password(PROXY_ADDRESS, "127.0.0.11") == 401
    assert [try_password("127.0.0.3", f"127.0.1.{index}") for index in range(11)] == locked_out
