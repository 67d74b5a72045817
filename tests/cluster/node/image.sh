#!/bin/bash
# Build the checkout's Dockerfile as localhost/tagwatch:test, with no Docker and no registry.
# Images are saved in $IMAGES; up.sh imports them all, and a running cluster gets them at once.
set -euo pipefail; . "$(dirname "$0")/env.sh"
ROOT=$NODE/../../.. WHEELS=$K8S_HOME/wheels
mkdir -p "$IMAGES" "$WHEELS"

# A private mount namespace, or a failed build leaves overlay mounts behind.
b() { unshare --mount buildah --root "$K8S_HOME/buildah/root" --runroot "$K8S_HOME/buildah/run" --storage-driver overlay "$@"; }
save() { local archive=$IMAGES/${1//:/_}.tar
  rm -f "$archive"; b push -q "localhost/$1" "docker-archive:$archive:localhost/$1"
  [ ! -S "$CONTAINERD_ADDRESS" ] || ctr -n k8s.io images import "$archive" >/dev/null; }
scratch() { local container; container=$(b from scratch)   # name:tag file destination config-flags...
  b add -q "$container" "$2" "$3"; b config "${@:4}" "$container"; b commit -q --rm "$container" "localhost/$1" >/dev/null; }

base() { # the pod sandbox, and Debian with Python on PATH, as in python:3.11-slim
  work=$(mktemp -d "$K8S_HOME/build.XXXX"); trap 'rm -rf --one-file-system "$work"' EXIT
  gcc -Os -static -s -o "$work/pause" "$NODE/config/pause.c"
  scratch pause:local "$work/pause" /pause --entrypoint '["/pause"]' --user 65535; save pause:local
  # Variant apt, not essential: NumPy's wheels need libstdc++6.
  mmdebstrap --quiet --mode=root --variant=apt --include=python3,python3-venv,ca-certificates \
    --customize-hook='chroot "$1" python3 -m venv /usr/local' bookworm "$work/rootfs.tar"
  scratch python-base:local "$work/rootfs.tar" / --env LANG=C.UTF-8 --cmd python \
    --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
}

wheels() { # the build has no network, so pip finds everything here
  download() { "${PYTHON:-python3}" -m pip download -q --python-version 3.11 --only-binary :all: -d "$WHEELS" \
    --find-links "$WHEELS" -c "$ROOT/constraints.txt" "$@"; }
  download --no-deps --no-index torch 2>/dev/null ||
    download --no-deps --index-url "${TORCH_INDEX:-https://download.pytorch.org/whl/cpu}" torch
  download hatchling "$ROOT"
  touch "$WHEELS/.complete"
}

(b inspect --type image localhost/python-base:local >/dev/null 2>&1 || base) & basing=$!
[ "$WHEELS/.complete" -nt "$ROOT/pyproject.toml" ] && [ "$WHEELS/.complete" -nt "$ROOT/constraints.txt" ] || wheels
wait $basing
printf '[global]\nno-index = true\nfind-links = /run/wheels\nquiet = 1\n' >"$K8S_HOME/pip.conf"
b bud --quiet --network=none -v "$WHEELS:/run/wheels:ro" -v "$K8S_HOME/pip.conf:/etc/pip.conf:ro" --pull-never \
  --layers --force-rm --build-arg BASE_IMAGE=localhost/python-base:local -t localhost/tagwatch:test "$ROOT"
save tagwatch:test
echo "${SECONDS}s image built"
