"""The OIDC login against the mock provider, without a browser."""

import time
from urllib.parse import parse_qsl, urlsplit

import pytest
from joserfc.jwk import RSAKey
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from pages.server import auth_middleware, oidc, visitors
from pages.server.access import Access
from tests.browser.provider import Provider

ORIGIN = "https://localhost"  # handled in this process


@pytest.fixture(scope="module")
def running_provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def provider(running_provider):
    running_provider.email = "owner@clinic.example"
    running_provider.extra_claims = {}
    running_provider.extra_metadata = {}
    running_provider.signing_key = running_provider.key
    return running_provider


@pytest.fixture
def create_client(provider, monkeypatch, tmp_path):
    """Each client has its own cookies and a newly started server, which answers with the visitor's id."""
    monkeypatch.setenv("DXLAB_WORKSPACE", str(tmp_path))

    async def echo_visitor(scope, receive, send):
        await PlainTextResponse(Request(scope).headers[visitors.HEADER])(scope, receive, send)

    def create_test_client(cookie_secret="secret"):
        settings = {
            "redirect_uri": f"{ORIGIN}/oauth2callback",
            "cookie_secret": cookie_secret,
            "client_id": "dxlab",
            "client_secret": "unused",
            "server_metadata_url": f"{provider.url}/metadata",
        }
        login = oidc.OidcLogin(Access(allowed=("*@clinic.example",), owners=("owner@clinic.example",)), settings, 443)
        monkeypatch.setattr(auth_middleware, "get_login", lambda: login)
        return TestClient(auth_middleware.require_authentication(echo_visitor), ORIGIN, follow_redirects=False)

    return create_test_client


def get_redirect_query(response):
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


def start_login(client):
    """Return the callback's parameters. The mock provider takes the nonce as its code."""
    query = get_redirect_query(client.get("/auth/login"))
    return {"code": query["nonce"], "state": query["state"]}


def log_in(client):
    return client.get("/oauth2callback", params=start_login(client))


@pytest.mark.parametrize(("value", "expected"), [(None, 403), (False, 403), ("false", 403), (True, 200), ("true", 200)])
def test_oidc_admits_only_verified_addresses(create_client, provider, value, expected):
    provider.extra_claims = {"email_verified": value}
    client = create_client()
    log_in(client)
    response = client.get("/")
    assert response.status_code == expected
    assert (response.text == visitors.OWNER) == (expected == 200)


@pytest.mark.parametrize(
    "claims",
    [{"nonce": "other"}, {"nonce": None}, {"iss": "other"}, {"aud": "other"}, {"exp": 1}, {"sub": None}],
    ids=str,
)
def test_oidc_refuses_invalid_id_token_claims(create_client, provider, claims):
    provider.extra_claims = claims
    client = create_client()
    assert log_in(client).status_code == 401
    assert client.get("/").status_code == 401


def test_oidc_refuses_id_token_signed_with_another_key(create_client, provider):
    provider.signing_key = RSAKey.generate_key(2048, {"kid": "1"})
    client = create_client()
    assert log_in(client).status_code == 401
    assert client.get("/").status_code == 401


def test_oidc_state_is_valid_once_and_only_in_its_browser(create_client):
    client = create_client()
    parameters = start_login(client)
    assert create_client().get("/oauth2callback", params=parameters).status_code == 401
    assert client.get("/oauth2callback", params=parameters | {"state": "other"}).status_code == 401
    assert client.get("/oauth2callback", params={"code": parameters["code"]}).status_code == 401
    assert client.get("/oauth2callback", params=parameters).status_code == 303
    assert client.get("/oauth2callback", params=parameters).status_code == 401


def test_oidc_cookie_ends_with_logout_expiry_or_new_secret(create_client, monkeypatch):
    client = create_client()
    cookie = log_in(client).headers.get_list("set-cookie")[0]
    assert "HttpOnly" in cookie and "Secure" in cookie
    headers = {"Cookie": cookie.partition(";")[0]}
    assert create_client().get("/", headers=headers).status_code == 200
    assert create_client("another secret").get("/", headers=headers).status_code == 401
    with monkeypatch.context() as patch:
        later = time.time() + 31 * 86_400
        patch.setattr(time, "time", lambda: later)
        assert create_client().get("/", headers=headers).status_code == 401
    client.get("/auth/logout")
    assert client.get("/", headers=headers).status_code == 401
    assert create_client().get("/", headers=headers).status_code == 401


def test_oidc_uses_pkce_and_provider_logout_where_offered(create_client, provider):
    provider.extra_metadata = {
        "code_challenge_methods_supported": ["S256"],
        "end_session_endpoint": f"{provider.url}/end",
    }
    client = create_client()
    assert get_redirect_query(client.get("/auth/login"))["code_challenge_method"] == "S256"
    log_in(client)
    assert provider.token_request["code_verifier"]
    query = get_redirect_query(client.get("/auth/logout"))
    assert query["id_token_hint"]
    assert client.get(query["post_logout_redirect_uri"]).headers["location"] == "/"
