"""Credentials come from a mounted Secret or, with no cluster, from the environment."""

import os
import re
from pathlib import Path

from tagwatch.errors import SourceError


def read_secret(mounted: Path | None, owner: str, key: str) -> str | None:
    """One key of the Secret, or else `$TAGWATCH_<OWNER>_<KEY>`. Read anew each time, since Secrets rotate."""
    if mounted is None:
        return os.environ.get(re.sub(r"\W", "_", f"TAGWATCH_{owner}_{key}").upper())
    try:
        return (mounted / key).read_text(encoding="utf-8").rstrip("\r\n")
    except FileNotFoundError:
        return None
    except (OSError, UnicodeDecodeError):
        raise SourceError(f"the key {key} of the Secret for {owner!r} cannot be read as text") from None
