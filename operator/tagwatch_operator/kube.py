"""The one module that talks to the API server. It deals in plain JSON: the client's models are slow."""

import os
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import aiohttp
import orjson
from kubernetes.aio.client import ApiClient, Configuration
from kubernetes.aio.config.incluster_config import InClusterConfigLoader

from tagwatch_operator.resources import Json, Kind

_TIMEOUT = aiohttp.ClientTimeout(total=30, connect=10)
_WATCH_SECONDS = 300
# The server sends a bookmark every minute, so a longer silence is a dead connection.
_WATCH_TIMEOUT = aiohttp.ClientTimeout(total=_WATCH_SECONDS + 30, connect=10, sock_read=70)
_APPLY = {"Content-Type": "application/apply-patch+yaml"}
_ONLY_METADATA = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}
_MANAGER = {"fieldManager": "tagwatch"}


def pod_root() -> Path:
    """Where a pod's mounts are found. It is `/`, unless a pod's program is run as a plain process."""
    return Path(os.environ.get("TAGWATCH_ROOT", "/"))


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


UNREACHABLE = (aiohttp.ClientError, TimeoutError, OSError)


class Kube:
    """A client with the pod's service account."""

    def __init__(self) -> None:
        self.writes: Counter[str] = Counter()
        account = pod_root() / "var/run/secrets/kubernetes.io/serviceaccount"
        self.token_file, self.ca_file = account / "token", account / "ca.crt"
        self._configuration = Configuration()
        self._log_in()
        self._client = ApiClient(self._configuration)

    def _log_in(self) -> None:
        InClusterConfigLoader(str(self.token_file), str(self.ca_file)).load_and_set(self._configuration)

    @property
    def address(self) -> str:
        return str(self._configuration.host)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._client.close()

    async def get(self, kind: Kind, namespace: str, name: str, *, only_metadata: bool = False) -> Json | None:
        try:
            headers = _ONLY_METADATA if only_metadata else {}
            return await self._call("GET", _path(kind, namespace, name), headers=headers)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def pages(self, kind: Kind, namespace: str | None, **query: str) -> AsyncIterator[Json]:
        """One consistent listing, in pages so that it is never in memory whole."""
        query["limit"] = "500"
        while True:
            page = await self._call("GET", _path(kind, namespace), query)
            yield page
            if not (more := page["metadata"].get("continue")):
                return
            query["continue"] = more

    async def find(self, kind: Kind, namespace: str, labels: Mapping[str, str], **query: str) -> list[Json]:
        query["labelSelector"] = ",".join(f"{key}={value}" for key, value in labels.items())
        return [item async for page in self.pages(kind, namespace, **query) for item in page["items"]]

    async def watch(self, kind: Kind, namespace: str, since: str, **query: str) -> AsyncIterator[Json]:
        """Events for a few minutes, bookmarks included. Raises a 410 when a new listing is needed."""
        query |= {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": since}
        query["timeoutSeconds"] = str(_WATCH_SECONDS)
        async with await self._open(
            "GET", _path(kind, namespace), query, {}, None, _WATCH_TIMEOUT
        ) as response:
            async for line in response.content:
                event = orjson.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event

    async def create(self, kind: Kind, body: Json) -> Json:
        self.writes[kind.plural] += 1
        return await self._call("POST", _path(kind, body["metadata"]["namespace"]), _MANAGER, body=body)

    async def apply(self, kind: Kind, body: Json, *subresource: str) -> Json:
        self.writes[kind.plural] += 1
        path = _path(kind, body["metadata"]["namespace"], body["metadata"]["name"], *subresource)
        return await self._call("PATCH", path, _MANAGER | {"force": "true"}, _APPLY, body)

    async def write_status(self, kind: Kind, resource: Json, status: Json) -> Json:
        """Raises a 409 if the resource has changed since it was read, or is now a namesake."""
        metadata = {key: resource["metadata"][key] for key in ("namespace", "name", "resourceVersion")}
        body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "status": status}
        return await self.apply(kind, body, "status")

    async def delete(self, kind: Kind, resource: Json) -> None:
        """Deletes this very object, with what it owns, and never a namesake."""
        self.writes[kind.plural] += 1
        metadata = resource["metadata"]
        options = {"propagationPolicy": "Background", "preconditions": {"uid": metadata["uid"]}}
        try:
            await self._call("DELETE", _path(kind, metadata["namespace"], metadata["name"]), body=options)
        except ApiError as error:
            if error.status != 404:
                raise

    async def _call(
        self, method: str, path: str, query: Json | None = None, headers: Json | None = None, body: Any = None
    ) -> Json:
        async with await self._open(method, path, query or {}, headers or {}, body, _TIMEOUT) as response:
            reply: Json = orjson.loads(await response.read())
            return reply

    async def _open(
        self, method: str, path: str, query: Json, headers: Json, body: Any, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        url = f"{self.address}{path}?{urlencode(query)}"
        token = await self._configuration.get_api_key_with_prefix("BearerToken")
        headers = {"Authorization": token, "Accept": "application/json"} | headers
        reply = await self._client.call_api(method, url, headers, body, _request_timeout=timeout)
        response: aiohttp.ClientResponse = reply.response
        if response.status < 300:
            return response
        if response.status == 401:
            self._log_in()  # the token has been rotated; the caller's retry uses the new one
        message = await response.text()
        with suppress(ValueError, KeyError):
            message = orjson.loads(message)["message"]
        raise ApiError(response.status, message)


def _path(kind: Kind, namespace: str | None, *rest: str) -> str:
    root = "apis" if "/" in kind.api_version else "api"
    scope = ("namespaces", namespace) if namespace else ()
    return "/".join(("", root, kind.api_version, *scope, kind.plural, *rest))
