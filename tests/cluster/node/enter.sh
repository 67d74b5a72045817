#!/bin/bash
# enter.sh COMMAND...: run kubectl, helm, pytest... in the cluster's network, with its DNS.
set -euo pipefail; . "$(dirname "$0")/env.sh"
export TAGWATCH_TEST_CONTEXT=test TAGWATCH_TEST_IMAGE=localhost/tagwatch:test TAGWATCH_TEST_NODE=$NODE_IP
export TAGWATCH_TEST_VOLUMES=$STATE/volumes
echo "nameserver $NODE_IP" >"$STATE/resolv.conf"
exec nsenter --net="/run/netns/$NETNS" unshare --mount \
  sh -ec 'mount --bind "$0" /etc/resolv.conf; exec "$@"' "$STATE/resolv.conf" "$@"
