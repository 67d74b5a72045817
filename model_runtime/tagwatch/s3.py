"""One way to reach a bucket, for files sources and for the model store."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from obstore import exceptions
from obstore.store import S3Store

from tagwatch.errors import TagwatchError

_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
# What a cluster sets for a pod that has a cloud role of its own.
_ROLE_VARIABLES = ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI")
_REMEDIES = {
    "NoSuchBucket": "there is no such bucket; create it, or correct the url",
    "AccessDenied|InvalidAccessKeyId|SignatureDoesNotMatch|403 Forbidden|401 Unauth": (
        "access is denied; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the Secret, and their rights"
    ),
    "[Cc]ertificate": "the server's certificate is not trusted; put its CA in the Secret as ca.crt",
    "timed? ?out|TimedOut": "the server did not answer in time",
    "ConnectionRefused|dns error|error sending request": "the server cannot be reached; check the endpoint",
}


class Connection:
    def __init__(
        self,
        url: str,
        endpoint: str | None,
        region: str,
        secret: Callable[[str], str | None],
        timeout: float,
        error: type[TagwatchError],
    ) -> None:
        self._url, self._endpoint, self._region = url, endpoint, region
        self._secret, self._timeout, self._error = secret, timedelta(seconds=timeout), error
        self._opened: tuple[list[str | None], S3Store] | None = None

    @contextmanager
    def use(self, purpose: str) -> Iterator[S3Store]:
        """A failure within becomes this connection's error, in words that hold no credential."""
        try:
            yield self._store()
        except (exceptions.BaseError, OSError, ValueError) as error:
            # The server's own words may quote the access key, so only its error code is passed on.
            code = re.search(r"<Code>(\w+)</Code>|\b[45]\d\d [A-Z][A-Za-z ]+", str(error))
            fallback = f"the server answered {code[1] or code[0]}" if code else type(error).__name__
            cause = next(
                (words for sign, words in _REMEDIES.items() if re.search(sign, str(error))), fallback
            )
            raise self._error(f"cannot {purpose} in {self._url}: {cause}") from None

    def _store(self) -> S3Store:
        """Opened anew when the Secret has changed."""
        secrets = [self._secret(key) or os.environ.get(key) for key in _KEYS] + [self._secret("ca.crt")]
        if self._opened is None or self._opened[0] != secrets:
            self._opened = secrets, self._open(*secrets)
        return self._opened[1]

    def _open(self, key_id: str | None, key: str | None, token: str | None, authority: str | None) -> S3Store:
        given = {
            "endpoint": self._endpoint,
            "access_key_id": key_id,
            "secret_access_key": key,
            "session_token": token,
        }
        config: Any = {name: value for name, value in given.items() if value} | {"region": self._region}
        if not key_id and not any(name in os.environ for name in _ROLE_VARIABLES):
            config["skip_signature"] = True  # or the client would try to borrow the node's own role
        client: Any = {"connect_timeout": min(self._timeout, timedelta(seconds=10)), "timeout": self._timeout}
        client["allow_http"] = (self._endpoint or "").startswith("http:")
        if authority:
            client["root_certificate"] = authority
        retries: Any = {"max_retries": 2, "retry_timeout": self._timeout}
        bucket, _, prefix = self._url.removeprefix("s3://").partition("/")
        return S3Store(
            bucket,
            prefix=prefix.strip("/") or None,
            config=config,
            client_options=client,
            retry_config=retries,
        )
