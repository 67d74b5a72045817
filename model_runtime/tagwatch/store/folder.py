"""A model store's files on a local folder or a volume."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tagwatch.errors import StoreError


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def __str__(self) -> str:
        return str(self.root)

    def read(self, key: str) -> bytes | None:
        with self._explained("read"), suppress(FileNotFoundError):
            return (self.root / key).read_bytes()
        return None

    def create(self, key: str, content: bytes) -> bool:
        path = self.root / key
        draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.draft")
        with self._explained("written"):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                return _move_unless_taken(draft, path)
            finally:
                draft.unlink(missing_ok=True)

    def keys(self, prefix: str) -> list[str]:
        def refuse(error: OSError) -> None:
            # A volume's own lost+found is closed to us, and holds no model.
            if not isinstance(error, FileNotFoundError) and Path(error.filename).name != "lost+found":
                raise error

        skipped = len(os.path.join(self.root, ""))  # noqa: PTH118
        with self._explained("listed"):
            walk = os.walk(os.path.join(self.root, prefix), onerror=refuse)  # noqa: PTH118
            paths = (os.path.join(folder, name) for folder, _, names in walk for name in names)  # noqa: PTH118
            return [path[skipped:].replace(os.sep, "/") for path in paths]

    def delete(self, key: str) -> None:
        with self._explained("changed"):
            (self.root / key).unlink(missing_ok=True)
        with suppress(OSError):  # only an empty folder goes
            for parent in Path(key).parents[:-1]:
                (self.root / parent).rmdir()

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"the model store {self.root} cannot be {action}: {error.strerror}; "
                "check that it is a folder, with free space and the right permissions"
            ) from None


def _move_unless_taken(draft: Path, path: Path) -> bool:
    try:
        path.hardlink_to(draft)
    except FileExistsError:
        return False
    except OSError:  # SMB shares have no hard links
        if path.exists():
            return False
        draft.rename(path)
    return True
