"""The interface of a shared server's login, and the login with a password."""

import hashlib
import hmac
import secrets
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import parse_qs

from itsdangerous import BadData, URLSafeSerializer
from jinja2 import Template
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp

from dxlab.utils.files import write_atomically
from dxlab.utils.workspace import get_owner_workspace
from pages.server import visitors
from pages.server.access import Access
from pages.server.revocation import RevocationList

SIGN_OUT_PATH = "/sign-out"
_ASSETS = Path(__file__).parents[2] / "assets"
_COOKIE = "dxlab_visitor"
_SECONDS_PER_DAY = 86_400
_LOGIN_LIFETIME_SECONDS = 7 * _SECONDS_PER_DAY
_COOKIE_LIFETIME_SECONDS = 365 * _SECONDS_PER_DAY
_MAX_FAILURES = 10
_FAILURE_WINDOW_SECONDS = 300
_MAX_FORM_BYTES = 4096


class Login(Protocol):
    open_routes: Mapping[str, ASGIApp]  # by path; answered without a login

    def identify_visitor(self, connection: HTTPConnection) -> str | None: ...

    async def handle_unauthenticated(self, request: Request) -> Response:
        """Return the response to an unauthenticated `request`."""

    async def sign_out(self, request: Request, visitor: str) -> Response: ...


def render_login_page(status: int, text: str, **fields: Any) -> Response:
    template = Template((_ASSETS / "login.html").read_text("utf-8"), autoescape=True)
    content = template.render(text=text, logo=(_ASSETS / "logo.svg").read_text("utf-8"), **fields)
    return HTMLResponse(content, status, {"Cache-Control": "no-store"})


class PasswordLogin:
    """All visitors have the same password, so each browser is a visitor of its own."""

    def __init__(self, access: Access) -> None:
        self.access = access
        self.key = load_signing_key()
        self.signer = URLSafeSerializer(self.key, signer_kwargs={"digest_method": hashlib.sha256})
        self.open_routes: Mapping[str, ASGIApp] = {}
        self.revocations = open_revocation_list()
        self.failures: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_MAX_FAILURES))

    def identify_visitor(self, connection: HTTPConnection) -> str | None:
        claims = self._read_claims(connection)
        if claims.get("until", 0) < time.time():
            return None
        return self._verify_digest(claims["password"], claims["visitor"])

    async def handle_unauthenticated(self, request: Request) -> Response:
        form = {"asks_password": True, "button": "Sign in"}
        if request.method != "POST" or not 0 < int(request.headers.get("content-length", 0)) <= _MAX_FORM_BYTES:
            return render_login_page(401, "Enter the password that you were given.", **form)
        typed = parse_qs((await request.body()).decode(errors="replace")).get("password", [""])[0]
        failures = self.failures[request.client.host if request.client else ""]
        if len(failures) == _MAX_FAILURES and failures[0] > time.monotonic() - _FAILURE_WINDOW_SECONDS:
            return render_login_page(429, "Too many wrong passwords. Try again in five minutes.", is_error=True, **form)
        visitor = self._read_claims(request).get("visitor") or secrets.token_hex(16)
        if not self._verify_digest(self._hash_password(typed), visitor):
            failures.append(time.monotonic())
            return render_login_page(401, "That is not the password.", is_error=True, **form)
        response = RedirectResponse(f"/{request.url.path.lstrip('/')}?{request.url.query}".rstrip("?"), 303)
        claims = {
            "visitor": visitor,
            "password": self._hash_password(typed),
            "until": time.time() + _LOGIN_LIFETIME_SECONDS,
        }
        is_secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
        response.set_cookie(
            _COOKIE, self.signer.dumps(claims), _COOKIE_LIFETIME_SECONDS, httponly=True, secure=is_secure
        )
        return response

    async def sign_out(self, request: Request, visitor: str) -> Response:
        is_owner = visitor == visitors.OWNER
        if request.method != "POST":
            warning = (
                "Only this browser can reach your uploads and studies, so signing out deletes them from the server."
            )
            button = "Sign out" if is_owner else "Delete them and sign out"
            return render_login_page(
                200, "Your studies are kept." if is_owner else warning, button=button, can_go_back=True
            )
        await run_in_threadpool(self.revoke_login, request)
        if not is_owner:
            await run_in_threadpool(visitors.delete_visitor_data, visitor)
        response = RedirectResponse("/", 303)
        response.delete_cookie(_COOKIE)
        return response

    def revoke_login(self, connection: HTTPConnection) -> None:
        if claims := self._read_claims(connection):
            self.revocations.revoke_claims(claims, claims["until"])

    def _verify_digest(self, digest: str, visitor: str) -> str | None:
        """The cookie holds a digest of its password, so changing the password signs everyone out."""
        for password, person in ((self.access.owner_password, visitors.OWNER), (self.access.password, visitor)):
            if password and hmac.compare_digest(digest, self._hash_password(password)):
                return person
        return None

    def _hash_password(self, password: str) -> str:
        return hmac.new(self.key, b"password " + password.encode(), hashlib.sha256).hexdigest()

    def _read_claims(self, connection: HTTPConnection) -> dict[str, Any]:
        try:
            claims = self.signer.loads(connection.cookies.get(_COOKIE, ""))
        except BadData:
            return {}
        return {} if self.revocations.is_revoked(claims) else claims


def open_revocation_list() -> RevocationList:
    return RevocationList(get_owner_workspace() / ".visitors" / "revoked.json")


def load_signing_key() -> bytes:
    """The key is persisted, so that cookies stay valid after a restart."""
    path = get_owner_workspace() / ".visitors" / "key"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists() or not path.stat().st_size:
        write_atomically(path, secrets.token_bytes(32))
    return path.read_bytes()
