"""Where things are mounted in a pod: what the manifests and the programs in the pods agree on."""

from pathlib import PurePosixPath

from tagwatch.spec import Source

SETTINGS = PurePosixPath("etc/tagwatch")
STORE = PurePosixPath("var/lib/tagwatch/store")
STORE_SECRET = PurePosixPath("var/run/tagwatch/store")
TOKEN = PurePosixPath("var/run/tagwatch/token")


def source_folder(source: Source) -> PurePosixPath:
    return PurePosixPath("var/lib/tagwatch/sources", source.name)


def source_secret(source: Source) -> PurePosixPath:
    return PurePosixPath("var/run/tagwatch/sources", source.name)


def claim_of(source: Source) -> str | None:
    return source.files.claim_name if source.files else None
