"""The login that a shared server is configured with."""

import ipaddress
import os
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from dxlab.cli.commands.serve import SHARED_SERVER_VARIABLE
from dxlab.utils.errors import InputError

_MIN_PASSWORD_LENGTH = 8


@dataclass(frozen=True)
class Access:
    password: str = field(default="", repr=False)
    owner_password: str = field(default="", repr=False)
    allowed: tuple[str, ...] = ()  # patterns of e-mail addresses, for OIDC
    owners: tuple[str, ...] = ()

    @classmethod
    def from_environment(cls, has_oidc: bool) -> "Access":
        """Read the `DXLAB_*` variables. Raises `InputError` unless exactly one login method is configured."""
        access = cls(
            _read_secret("DXLAB_PASSWORD"),
            _read_secret("DXLAB_OWNER_PASSWORD"),
            *map(_read_patterns, ("ALLOW", "OWNERS")),
        )
        if access.password and access.allowed:
            raise InputError("Both DXLAB_PASSWORD and DXLAB_ALLOW are set. Keep one, for a password or for OIDC.")
        if access.password and access.password == access.owner_password:
            raise InputError("DXLAB_OWNER_PASSWORD is the visitors' password. Choose another.")
        if not access.password and not (access.allowed and has_oidc):
            raise InputError(
                "dxlab serves other machines only behind a login. Set DXLAB_PASSWORD; or, for OIDC, fill in [auth] in "
                "Streamlit's secrets.toml and list who may enter in DXLAB_ALLOW, as in *@clinic.example."
            )
        return access

    def is_allowed(self, email: str) -> bool:
        return any(fnmatchcase(email, pattern) for pattern in self.allowed) or email in self.owners


def is_shared(address: str | None) -> bool:
    try:
        is_local = address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        is_local = False
    return SHARED_SERVER_VARIABLE in os.environ or not is_local


def _read_secret(name: str) -> str:
    """Read the file at `$<name>_FILE`, which is how Docker passes secrets, or otherwise the variable `name`."""
    path = os.environ.get(f"{name}_FILE")
    value = Path(path).read_text().strip() if path else os.environ.get(name, "")
    if 0 < len(value) < _MIN_PASSWORD_LENGTH:
        raise InputError(f"{name} has {len(value)} characters, and needs at least {_MIN_PASSWORD_LENGTH}.")
    return value


def _read_patterns(name: str) -> tuple[str, ...]:
    return tuple(os.environ.get(f"DXLAB_{name}", "").lower().replace(",", " ").split())
