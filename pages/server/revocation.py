"""The logins that have signed out. A cookie's signature stays valid, so the server must remember them."""

import hashlib
import json
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dxlab.utils.files import read_json, write_json


class RevocationList:
    """Identifies a login by the claims in its cookie, and keeps the list in `path` across restarts."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._expiry_times: dict[str, float] = read_json(path) if path.exists() else {}

    def is_revoked(self, claims: Mapping[str, Any]) -> bool:
        return _hash_claims(claims) in self._expiry_times

    def revoke_claims(self, claims: Mapping[str, Any], expiry_time: float) -> None:
        """`expiry_time` is the Unix time after which the cookie is refused anyway."""
        with self._lock:
            now = time.time()
            current = {digest: expiry for digest, expiry in self._expiry_times.items() if expiry > now}
            self._expiry_times = current | {_hash_claims(claims): expiry_time}
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_json(self._path, self._expiry_times)


def _hash_claims(claims: Mapping[str, Any]) -> str:
    # Not the cookie's text, since several encodings can have the same valid signature.
    return hashlib.sha256(json.dumps(claims, sort_keys=True).encode()).hexdigest()
