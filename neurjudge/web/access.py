"""Who may ask: this machine alone, or whoever holds the API key."""

import hashlib
import hmac
import ipaddress
import os
from dataclasses import dataclass
from typing import Self

from fastapi import HTTPException, Request

from neurjudge.errors import NeurJudgeError

KEY_VARIABLE = "NEURJUDGE_API_KEY"
_SHORTEST_KEY = 16


@dataclass(frozen=True)
class Access:
    digest: bytes | None = None  # of the key, which itself never travels through Ray

    @classmethod
    def from_environment(cls) -> Self:
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if key and (len(key) < _SHORTEST_KEY or not (key.isascii() and key.isprintable())):
            raise NeurJudgeError(
                f"{KEY_VARIABLE} needs at least {_SHORTEST_KEY} ASCII characters. "
                "Make one with: openssl rand -hex 24"
            )
        return cls(_digest(key) if key else None)

    def check_host(self, host: str) -> None:
        if self.digest is None and not _is_loopback(host):
            raise NeurJudgeError(
                f"Serving on {host or 'every address'} needs an API key. "
                f"Set {KEY_VARIABLE}, or serve on 127.0.0.1."
            )

    def admit(self, request: Request) -> None:
        if self.digest is None:
            # Another name means a proxy, or a web page that has pointed its own name at this machine.
            if not _is_loopback(request.url.hostname or ""):
                raise HTTPException(403, f"Without {KEY_VARIABLE}, only 127.0.0.1 and localhost are served.")
            return
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(_digest(key.strip()), self.digest):
            message = "Send the API key as `Authorization: Bearer KEY`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
