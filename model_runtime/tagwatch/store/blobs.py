"""The few operations that a model store needs from a folder or a bucket."""

from typing import Protocol


class Blobs(Protocol):
    """Keys are paths with `/` between their parts. Every method raises `StoreError` when the store fails."""

    def read(self, key: str) -> bytes | None:
        """None if there is no such key."""

    def create(self, key: str, content: bytes) -> bool:
        """Write whole or not at all. False, with nothing changed, if the key exists."""

    def keys(self, prefix: str) -> list[str]:
        """Every key below the folder `prefix` ("" for all), in full. Never a partial listing."""

    def delete(self, key: str) -> None:
        """Deleting what is not there is no error."""
