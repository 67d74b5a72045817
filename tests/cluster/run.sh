#!/bin/bash
# run.sh PYTHON_ARGUMENTS...: run Python beside a cluster that has the Tagwatch image.
# With KUBE_CONTEXT and IMAGE it is that cluster. Otherwise one is made, used and removed.
set -euo pipefail
cd "$(dirname "$0")/../.."
export PYTHON=${PYTHON:-python3}

if [ -n "${KUBE_CONTEXT:-}" ]; then
  : "${IMAGE:?name an image that the cluster can pull, as IMAGE=repository:tag}"
  TAGWATCH_TEST_CONTEXT=$KUBE_CONTEXT TAGWATCH_TEST_IMAGE=$IMAGE exec "$PYTHON" "$@"
fi

node=tests/cluster/node
if [ "$(id -u)" != 0 ] || [ ! -d /sys/fs/cgroup/memory ]; then
  echo "The one-node cluster needs root and cgroup v1. Name a cluster of your own instead:" >&2
  echo "  make test-cluster KUBE_CONTEXT=kind-kind IMAGE=tagwatch:test" >&2
  exit 1
fi
if ! xargs dpkg --status <$node/packages.txt >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive xargs apt-get install -y -qq --no-install-recommends <$node/packages.txt
fi

. $node/env.sh
$node/down.sh
trap $node/down.sh EXIT
$node/image.sh
$node/up.sh
$node/enter.sh "$PYTHON" "$@"
