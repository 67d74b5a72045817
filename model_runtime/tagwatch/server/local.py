"""Serves the newest model of every machine in a store, with no cluster, and follows what is trained later."""

import asyncio
import logging
from pathlib import Path

from tagwatch import data
from tagwatch.errors import StoreError, TagwatchError
from tagwatch.scoring.model import Model
from tagwatch.server.fleet import ServedFleet
from tagwatch.store import Store

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 5


class StoreFollower:
    def __init__(self, fleet: ServedFleet, store: Store, folder: Path | None) -> None:
        """Files are read from `folder`, or else from where each model was trained."""
        self.fleet, self.store, self.folder = fleet, store, folder
        self._tried: dict[str, str] = {}
        self._sources: dict[tuple[str, Path | None], data.Source] = {}

    def load(self) -> None:
        self._apply(*self._read())
        self.fleet.ready = True

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            try:
                self._apply(*await asyncio.to_thread(self._read))
            except StoreError as error:
                log.warning("%s", error)

    def _read(self) -> tuple[dict[str, Model | TagwatchError], set[str]]:
        newest = {name: revisions[-1] for name, revisions in self.store.catalogue().items()}
        changed: dict[str, Model | TagwatchError] = {}
        for name, revision in newest.items() - self._tried.items():
            try:
                changed[name] = self.store.load(name, revision)
            except TagwatchError as error:
                changed[name] = error
        gone = self._tried.keys() - newest.keys()
        self._tried = newest
        return changed, gone

    def _apply(self, changed: dict[str, Model | TagwatchError], gone: set[str]) -> None:
        for name in gone:
            self.fleet.remove(name)
        for name, loaded in changed.items():
            if isinstance(loaded, Model):
                self.fleet.put(loaded.machine, loaded, self._source(loaded))
                continue
            log.error("%s: %s", name, loaded, extra={"machine": name})
            if name in self.fleet.machines:  # the older model serves on
                self.fleet.machines[name].problem = loaded
            else:
                self.fleet.put(name, None, None, loaded)

    def _source(self, model: Model) -> data.Source | None:
        spec = model.machine.source
        folder = self.folder or (Path(model.folder) if model.folder else None)
        if spec.files and not spec.files.url and folder is None:
            return None
        key = (spec.model_dump_json(), folder)
        if key not in self._sources:
            self._sources[key] = data.open_source(spec, data.Access(folder=folder))
        return self._sources[key]
