"""Who may call the API: whoever has the token or, with no token set, programs on this computer."""

import base64
import hmac
import ipaddress
from collections.abc import Callable, Mapping
from urllib.parse import urlsplit

from tagwatch.errors import TagwatchError

Token = str | Callable[[], str] | None


class Unauthorized(TagwatchError):
    reason = "Unauthorized"
    status = 401


class Forbidden(TagwatchError):
    reason = "Forbidden"
    status = 403


def check_access(headers: Mapping[bytes, bytes], token: Token) -> None:
    if token is None:
        # A web site can point its own name at 127.0.0.1, and then read us through the user's browser.
        if not _names_loopback(headers.get(b"host", b"localhost").decode("latin-1")):
            raise Forbidden(
                "this server has no token, so it answers only as localhost; use that name, or set a token"
            )
        return
    expected = (token() if callable(token) else token).strip().encode()
    if not (expected and hmac.compare_digest(_presented(headers.get(b"authorization", b"")), expected)):
        raise Unauthorized(
            "the Fleet's token is missing or wrong; send it as `Authorization: Bearer TOKEN`, "
            "or give it to a browser as the password, with any user name"
        )


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _names_loopback(header: str) -> bool:
    if header.partition(":")[0] in ("127.0.0.1", "localhost"):
        return True
    try:
        return is_loopback(urlsplit(f"//{header}").hostname or "")
    except ValueError:
        return False


def _presented(header: bytes) -> bytes:
    scheme, _, value = header.partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return base64.b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip() if scheme.lower() == b"bearer" else b""
