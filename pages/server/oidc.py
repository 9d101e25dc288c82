"""The OIDC login, by Authlib's Starlette client. Its settings are `[auth]` in Streamlit's secrets.toml."""

import hashlib
import hmac
import logging
import secrets
import time
from collections.abc import Mapping
from typing import Any

from authlib.integrations.starlette_client import OAuth
from itsdangerous import BadData, URLSafeSerializer
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import URL
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import request_response
from starlette.types import ASGIApp

from pages.server import visitors
from pages.server.access import Access
from pages.server.logins import load_signing_key, open_revocation_list, render_login_page

_LOGIN_PATH = "/auth/login"
_LOGOUT_PATH = "/auth/logout"
_CALLBACK_PATH = "/oauth2callback"
_ACCOUNT_COOKIE = "dxlab_account"
_STATE_COOKIE = "dxlab_oidc_state"
_ID_TOKEN_COOKIE = "dxlab_id_token"  # separate, since a browser drops a cookie of over 4 kB
_LOGIN_LIFETIME_SECONDS = 30 * 86_400
_STATE_LIFETIME_SECONDS = 3_600
_log = logging.getLogger(__name__)


class OidcLogin:
    """Each account is a visitor. `st.login` would guard the pages alone, and not uploads and downloads."""

    def __init__(self, access: Access, settings: Mapping[str, Any], port: int) -> None:
        self._access = access
        self._revocations = open_revocation_list()
        self._redirect_uri = settings["redirect_uri"].replace("{port}", str(port))
        self._is_https = self._redirect_uri.startswith("https:")
        # Changing `cookie_secret` signs everyone out.
        key = hmac.new(load_signing_key(), f"oidc {settings['cookie_secret']}".encode(), hashlib.sha256).hexdigest()
        self._signer = URLSafeSerializer(key, _ACCOUNT_COOKIE, signer_kwargs={"digest_method": hashlib.sha256})
        self._client: Any = OAuth().register(
            "provider",
            client_id=settings["client_id"],
            client_secret=settings["client_secret"],
            server_metadata_url=settings["server_metadata_url"],
            client_kwargs={
                "scope": "openid email profile",
                "prompt": "select_account",
                **settings.get("client_kwargs", {}),
            },
        )
        handlers = {_LOGIN_PATH: self._start_login, _CALLBACK_PATH: self._finish_login, _LOGOUT_PATH: self._log_out}
        # Authlib keeps the state, the nonce and the PKCE verifier in this session.
        self.open_routes: Mapping[str, ASGIApp] = {
            path: SessionMiddleware(
                request_response(handler), key, _STATE_COOKIE, _STATE_LIFETIME_SECONDS, https_only=self._is_https
            )
            for path, handler in handlers.items()
        }

    def identify_visitor(self, connection: HTTPConnection) -> str | None:
        claims = self._read_claims(connection)
        email = str(claims.get("email", "")).lower()
        if not claims.get("sub") or not _is_email_verified(claims) or not self._access.is_allowed(email):
            return None
        if email in self._access.owners:
            return visitors.OWNER
        return hashlib.sha256(repr((claims.get("iss"), claims["sub"])).encode()).hexdigest()[:32]

    async def handle_unauthenticated(self, request: Request) -> Response:
        if claims := self._read_claims(request):
            text = "This account is not among those invited. Ask the server's owner to add it."
            if not _is_email_verified(claims):
                text = "Your provider did not confirm this account's e-mail address (the claim email_verified)."
            return render_login_page(403, text, is_error=True, link=_LOGOUT_PATH, button="Sign out")
        return render_login_page(401, "Sign in with your organisation's account.", link=_LOGIN_PATH, button="Sign in")

    async def sign_out(self, request: Request, visitor: str) -> Response:
        return RedirectResponse(_LOGOUT_PATH, 303)

    async def _start_login(self, request: Request) -> Response:
        try:
            await self._enable_pkce()
            return await self._client.authorize_redirect(request, self._redirect_uri)
        except Exception as error:  # the provider's answer can fail in the transport, the JSON or the protocol
            return _report_failure(502, error)

    async def _finish_login(self, request: Request) -> Response:
        response = RedirectResponse("/", 303)
        if not request.query_params:  # the provider's redirect after a logout
            return response
        try:
            # Authlib checks the state, and sets `userinfo` only from an ID token whose signature, issuer, audience,
            # expiry and nonce are valid.
            token = await self._client.authorize_access_token(request)
            id_token = token["id_token"]
            verified_claims = token["userinfo"]
        except Exception as error:
            return _report_failure(401, error)
        claims = {
            name: verified_claims[name] for name in ("iss", "sub", "email", "email_verified") if name in verified_claims
        }
        claims |= {"login_id": secrets.token_hex(16), "until": time.time() + _LOGIN_LIFETIME_SECONDS}
        options: dict[str, Any] = {"max_age": _LOGIN_LIFETIME_SECONDS, "httponly": True, "secure": self._is_https}
        response.set_cookie(_ACCOUNT_COOKIE, self._signer.dumps(claims), **options)
        response.set_cookie(_ID_TOKEN_COOKIE, id_token, path=_LOGOUT_PATH, **options)
        return response

    async def _log_out(self, request: Request) -> Response:
        url = "/"
        if claims := self._read_claims(request):
            await run_in_threadpool(self._revocations.revoke_claims, claims, claims["until"])
            url = await self._build_provider_logout_url(request.cookies.get(_ID_TOKEN_COOKIE)) or url
        response = RedirectResponse(url, 303)
        response.delete_cookie(_ACCOUNT_COOKIE)
        response.delete_cookie(_ID_TOKEN_COOKIE, _LOGOUT_PATH)
        return response

    async def _enable_pkce(self) -> None:
        metadata = await self._client.load_server_metadata()
        if "S256" in (metadata.get("code_challenge_methods_supported") or ()):
            self._client.client_kwargs["code_challenge_method"] = "S256"

    async def _build_provider_logout_url(self, id_token: str | None) -> str | None:
        """Return None if the provider has no `end_session_endpoint` or cannot be reached."""
        try:
            endpoint = (await self._client.load_server_metadata()).get("end_session_endpoint")
        except Exception as error:
            _log.warning("The OIDC provider's session was not ended: %r", error)
            return None
        parameters = {"client_id": self._client.client_id, "post_logout_redirect_uri": self._redirect_uri}
        if id_token:
            parameters["id_token_hint"] = id_token
        return str(URL(endpoint).include_query_params(**parameters)) if endpoint else None

    def _read_claims(self, connection: HTTPConnection) -> dict[str, Any]:
        """Return the claims in the cookie; empty if it is absent, invalid, expired or revoked."""
        try:
            claims = self._signer.loads(connection.cookies.get(_ACCOUNT_COOKIE, ""))
        except BadData:
            return {}
        return {} if claims["until"] < time.time() or self._revocations.is_revoked(claims) else claims


def _report_failure(status_code: int, error: Exception) -> Response:
    _log.warning("The OIDC login failed: %r", error)
    text = "The sign-in with your provider failed. Try again, or tell the server's owner."
    return render_login_page(status_code, text, is_error=True, link=_LOGIN_PATH, button="Sign in")


def _is_email_verified(claims: Mapping[str, Any]) -> bool:
    return claims.get("email_verified") in (True, "true")
