"""The model store on S3."""

from contextlib import suppress
from pathlib import Path

from obstore.exceptions import AlreadyExistsError, PreconditionError

from tagwatch.credentials import read_secret
from tagwatch.errors import StoreError
from tagwatch.s3 import Connection
from tagwatch.spec.sources import Bucket

_TIMEOUT_SECONDS = 60


class BucketBlobs:
    def __init__(self, bucket: Bucket, secrets: Path | None = None, prefix: str = "") -> None:
        """`secrets` is the mounted Secret. `prefix` keeps Fleets that share the bucket apart."""
        self._connection = Connection(
            f"{bucket.url.rstrip('/')}/{prefix}".rstrip("/"),
            bucket.endpoint,
            bucket.region,
            lambda key: read_secret(secrets, "store", key),
            _TIMEOUT_SECONDS,
            StoreError,
        )

    def read(self, key: str) -> bytes | None:
        with self._connection.use(f"read {key}") as store:
            try:
                return bytes(store.get(key).bytes())
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error):
                    raise
                return None

    def create(self, key: str, content: bytes) -> bool:
        with self._connection.use(f"write {key}") as store:
            # Some servers ignore the condition on the write, so look first as well.
            with suppress(FileNotFoundError):
                store.head(key)
                return False
            try:
                store.put(key, content, mode="create", use_multipart=False)
            except (AlreadyExistsError, PreconditionError):
                return False
            return True

    def keys(self, prefix: str) -> list[str]:
        with self._connection.use("list the models") as store:
            return sorted(item["path"] for item in store.list(prefix.strip("/") or None).collect())

    def delete(self, key: str) -> None:
        with self._connection.use(f"delete {key}") as store, suppress(FileNotFoundError):
            store.delete(key)
