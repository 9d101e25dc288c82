"""The middleware that every request passes, and the workers' lifetime."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dxlab.execution.executor import get_shared_pool
from dxlab.execution.job import shut_down
from dxlab.services.example_studies import build_examples_in_background
from dxlab.utils.errors import InputError
from pages.server.auth_middleware import get_login, require_authentication

# The browser itself then refuses to contact another host, whatever a library or a file's text asks for.
_CONTENT_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'self'"
_WORKER_LIBRARIES = ("dxlab.services.training.runner", "sklearn.linear_model", "xgboost", "lightgbm", "catboost")


def _require_known_host(app: ASGIApp) -> ASGIApp:
    """Streamlit checks the Host header of its WebSocket alone; this covers downloads and uploads too."""
    return TrustedHostMiddleware(app, st.get_option("server.allowedHosts"), www_redirect=False)


def _require_same_origin(app: ASGIApp) -> ASGIApp:
    """Reject cross-origin requests before Streamlit, whose check would look up this machine's public IP address."""

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("Content-Security-Policy", _CONTENT_POLICY)
            await send(message)

        headers = Headers(scope=scope) if scope["type"] != "lifespan" else Headers()
        if "origin" not in headers or urlsplit(headers["origin"]).netloc == headers.get("host"):
            await app(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await PlainTextResponse("Requests from other sites are refused.", 403)(scope, receive, send)

    return handle_request


MIDDLEWARE = [Middleware(_require_known_host), Middleware(_require_same_origin), Middleware(require_authentication)]


def require_login_if_shared() -> None:
    """Before any request is answered, and however the server was started."""
    try:
        get_login()
    except (InputError, OSError) as error:
        print(f"dxlab: {error}", file=sys.stderr)
        raise SystemExit(2) from None


@asynccontextmanager
async def run_lifespan(_: st.App) -> AsyncIterator[None]:
    get_shared_pool().warm_up(*_WORKER_LIBRARIES)
    with build_examples_in_background():
        yield
    shut_down()
