"""Asking a server over HTTP: credentials, a private CA, a time-out and a few retries."""

import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import httpx
import orjson

from tagwatch.data.source import ATTEMPTS, Source, Unreachable
from tagwatch.errors import SourceError

_MAY_PASS = (429, 500, 502, 503, 504)


class Server:
    def __init__(self, url: str, source: Source, token_scheme: str) -> None:
        self._url, self._source, self._token_scheme = url.rstrip("/"), source, token_scheme
        self._opened: tuple[str | None, httpx.Client] | None = None

    @contextmanager
    def post(self, path: str, form: Mapping[str, str]) -> Iterator[httpx.Response]:
        """A successful answer, as a stream."""
        try:
            response = self._send(path, form)
            try:
                if not response.is_success:
                    raise self._refusal(response)
                yield response
            finally:
                response.close()
        except httpx.TimeoutException:
            raise self._unreachable(
                "it did not answer in time; see to it, or raise the source's timeout"
            ) from None
        except httpx.LocalProtocolError:  # its text would quote the header
            raise self._unreachable("the token in the Secret has a character that HTTP forbids") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            remedy = "put its CA in the Secret as ca.crt" if "CERTIFICATE" in str(error) else "check the url"
            raise self._unreachable(f"{error}; {remedy}") from None
        except (ValueError, KeyError):
            raise self._unreachable("its answer is not that of this kind of source; check the url") from None

    def _send(self, path: str, form: Mapping[str, str]) -> httpx.Response:
        client, secret = self._client(), self._source.secret
        token, user = secret("token"), secret("username")
        headers = {b"Authorization": f"{self._token_scheme} {token}".encode()} if token else {}
        auth = httpx.BasicAuth(user, secret("password") or "") if user and not token else None
        request = client.build_request("POST", self._url + path, data=form, headers=headers)
        for attempt in range(1, ATTEMPTS):
            try:
                response = client.send(request, auth=auth, stream=True)
                if response.status_code not in _MAY_PASS:
                    return response
                response.close()
            except (httpx.NetworkError, httpx.RemoteProtocolError):
                pass
            time.sleep(0.2 * attempt**2)
        return client.send(request, auth=auth, stream=True)

    def _client(self) -> httpx.Client:
        authority = self._source.secret("ca.crt")
        if self._opened is None or self._opened[0] != authority:
            try:
                trusted = ssl.create_default_context(cadata=authority) if authority else True
            except (ssl.SSLError, TypeError):
                raise self._unreachable("ca.crt in the Secret is not a certificate in PEM form") from None
            seconds = self._source.spec.timeout.seconds
            timeout = httpx.Timeout(seconds, connect=min(seconds, 10))
            self._opened = authority, httpx.Client(verify=trusted, timeout=timeout)
        return self._opened[1]

    def _refusal(self, response: httpx.Response) -> SourceError:
        status = f"{response.status_code} {response.reason_phrase}"
        if response.status_code in (401, 403):
            return self._unreachable(
                f"it answered {status}; check the token, or username and password, in the Secret"
            )
        try:
            detail = str(orjson.loads(response.read())["error"])[:300]
        except (orjson.JSONDecodeError, KeyError, TypeError):
            return self._unreachable(f"it answered {status}; check the url and the server")
        return SourceError(
            f"the source {self._source.spec.name!r} answered {status}: {self._source.scrub(detail)}"
        )

    def _unreachable(self, cause: str) -> Unreachable:
        return Unreachable(
            f"cannot read the source {self._source.spec.name!r} at {self._url}: {self._source.scrub(cause)}"
        )
