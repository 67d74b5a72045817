"""A section of a Gordo project, read so that no field can be dropped without a note."""

from typing import Any

import yaml

from tagwatch.errors import SpecError


def read_mapping(given: Any, path: str) -> dict[str, Any]:
    """Gordo takes a section as a mapping, or as a string that holds one in YAML."""
    try:
        mapping = yaml.safe_load(given) if isinstance(given, str) else given
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        # The parser's own message quotes the line, which may hold a password.
        line = getattr(getattr(error, "problem_mark", None), "line", None)
        raise SpecError(f"{path}: not valid YAML{'' if line is None else f' at line {line + 1}'}") from None
    if mapping is not None and not isinstance(mapping, dict):
        raise SpecError(f"{path}: should be a mapping of fields")
    return {str(key): value for key, value in (mapping or {}).items()}


class Fields:
    def __init__(self, given: Any, path: str, notes: list[str]) -> None:
        self._left, self.path, self.notes = read_mapping(given, path), path, notes

    def take(self, *names: str, default: Any = None) -> Any:
        """The value under the first of these names that is there. Null is a value."""
        present = next((name for name in names if name in self._left), None)
        return default if present is None else self._left.pop(present)

    def within(self, name: str) -> "Fields":
        return Fields(self.take(name), f"{self.path}.{name}", self.notes)

    def note(self, name: str, text: str) -> None:
        self.notes.append(f"{self.path}{name and '.'}{name}: {text}")

    def drop(self, name: str, reason: str, unless: Any = None) -> None:
        if (value := self.take(name)) and value != unless:
            self.note(name, f"not carried over; {reason}")

    def finish(self) -> None:
        for name in self._left:
            self.note(name, "not carried over; Tagwatch has no such setting")
        self._left = {}
