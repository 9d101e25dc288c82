"""Authentication on a shared server, for every page, static file, upload and download."""

import asyncio
from functools import cache

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dxlab.utils.workspace import set_workspace_resolver
from pages.server import visitors
from pages.server.access import Access, is_shared
from pages.server.logins import SIGN_OUT_PATH, Login, PasswordLogin

_HEALTH_PATH = "/_stcore/health"  # responds only with "ok"
_SIGNED_IN_PATH = "/signed-in"  # polled by assets/login-watch.js
_RECHECK_SECONDS = 1.0


@cache
def get_login() -> Login | None:
    """Return None if the server is not shared."""
    if not is_shared(st.get_option("server.address")):
        return None
    settings = st.secrets.get("auth", {}) if st.secrets.load_if_toml_exists() else {}
    needed = {"redirect_uri", "cookie_secret", "client_id", "client_secret", "server_metadata_url"}
    access = Access.from_environment(has_oidc=needed <= set(settings))
    set_workspace_resolver(visitors.get_current_workspace)
    if access.password:
        return PasswordLogin(access)
    from pages.server.oidc import OidcLogin  # here, so that other servers do not load Authlib

    return OidcLogin(access, settings, st.get_option("server.port"))


def _receive_while_signed_in(login: Login, connection: HTTPConnection, receive: Receive) -> Receive:
    """Reruns, fragments, callbacks and downloads all begin as WebSocket messages, so each message is checked."""

    async def receive_checked() -> Message:
        pending = asyncio.ensure_future(receive())
        try:
            while True:
                await asyncio.wait([pending], timeout=_RECHECK_SECONDS)
                if login.identify_visitor(connection) is None:
                    return {"type": "websocket.disconnect", "code": 1008}
                if pending.done():
                    return pending.result()
        finally:
            pending.cancel()

    return receive_checked


def require_authentication(app: ASGIApp) -> ASGIApp:
    login = get_login()
    if login is None:
        return app

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or (scope["type"] == "http" and scope["path"] == _HEALTH_PATH):
            return await app(scope, receive, send)
        if scope["type"] == "http" and scope["path"] in login.open_routes:
            return await login.open_routes[scope["path"]](scope, receive, send)
        visitor = login.identify_visitor(HTTPConnection(scope))
        if visitor is None and scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008})
        if visitor is None:
            responder: ASGIApp = await login.handle_unauthenticated(Request(scope, receive))
        elif scope["path"] == SIGN_OUT_PATH:
            responder = await login.sign_out(Request(scope, receive), visitor)
        elif scope["path"] == _SIGNED_IN_PATH:
            responder = Response(status_code=204)
        else:
            MutableHeaders(scope=scope)[visitors.HEADER] = visitor
            responder = app
            if scope["type"] == "websocket":
                receive = _receive_while_signed_in(login, HTTPConnection(scope), receive)
        await responder(scope, receive, send)

    return handle_request
