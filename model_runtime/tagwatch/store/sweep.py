"""Removes models that nothing names any more, and remembers which one each machine last served.

Both rest on empty markers whose names say it all, so one listing tells everything:
`<machine>/served/<seconds>_<revision>` and `<machine>/<revision>/unused_<seconds>`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from tagwatch.store import Store

_SERVED = "served"
_UNUSED = "unused_"


def last_served(store: Store, machine: str) -> str | None:
    markers = store.blobs.keys(f"{machine}/{_SERVED}")
    return _newest(key.rpartition("/")[2] for key in markers)[1]


def mark_served(store: Store, machine: str, revision: str, now: float) -> None:
    older = store.blobs.keys(f"{machine}/{_SERVED}")
    moment, last = _newest(key.rpartition("/")[2] for key in older)
    if last != revision:
        store.blobs.create(f"{machine}/{_SERVED}/{max(int(now), moment + 1)}_{revision}", b"")
        for key in older:
            store.blobs.delete(key)


def sweep(
    store: Store, keys: Iterable[str], named: Collection[tuple[str, str]], grace: float, now: float
) -> list[tuple[str, str]]:
    """Delete what has been unused for `grace` seconds, half-written models included, and say which.

    `keys` must be listed before `named`, the machines and revisions in use: a model that is published in
    between is then in neither.
    """
    folders: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for parts in (key.split("/") for key in keys):
        if len(parts) == 3:
            folders[parts[0], parts[1]].append(parts[2])
    swept = []
    for (machine, revision), files in folders.items():
        if revision == _SERVED:
            continue
        markers = [name for name in files if name.startswith(_UNUSED)]
        if (machine, revision) in named or revision == _newest(folders.get((machine, _SERVED), ()))[1]:
            for marker in markers:
                store.blobs.delete(f"{machine}/{revision}/{marker}")
        elif not markers:
            store.blobs.create(f"{machine}/{revision}/{_UNUSED}{int(now)}", b"")
        elif now - min(int(marker.removeprefix(_UNUSED)) for marker in markers) >= grace:
            store.delete(machine, revision)
            swept.append((machine, revision))
    return swept


def _newest(markers: Iterable[str]) -> tuple[int, str | None]:
    parts = (marker.partition("_") for marker in markers)
    return max(
        ((int(moment), revision) for moment, _, revision in parts if moment.isdigit()), default=(0, None)
    )
