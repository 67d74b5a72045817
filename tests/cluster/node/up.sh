#!/bin/bash
# Start a one-node cluster in a network namespace that has no way out. Run commands against it with enter.sh.
set -euo pipefail; . "$(dirname "$0")/env.sh"
[ ! -e "/run/netns/$NETNS" ] || { echo "already up: run down.sh first" >&2; exit 1; }
rm -rf "$STATE"; mkdir -p "$STATE"/{pki,log,cni,volumes/small}; chmod 700 "$STATE/pki"; cd "$STATE"
trap 'echo "up.sh failed: see $STATE/log, then run down.sh" >&2' ERR
wait_for() { # label command...
  local end=$((SECONDS + 90))
  until in_ns "${@:2}" >/dev/null 2>&1; do ((SECONDS < end)) || { echo "timeout: $1" >&2; return 1; }; sleep 0.5; done
  echo "${SECONDS}s $1"
}

# Network: one bridge holds the node address. No default route, no link to the host.
ip netns add "$NETNS"
in_ns sh -ec "ip link set lo up
  ip link add cni0 address 02:00:00:00:00:01 type bridge
  ip addr add $NODE_IP/24 dev cni0; ip link set cni0 up promisc on
  ip route add $SVC_CIDR dev cni0   # lets non-pod processes reach ClusterIPs
  sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1"

# A throw-away CA, one serving certificate, one client certificate per component.
key() { openssl ecparam -name prime256v1 -genkey -noout -out "pki/$1.key"; }
cert() { key "$1"; openssl req -x509 -key "pki/$1.key" -out "pki/$1.crt" -days 30 -subj "$2" \
  -CA pki/ca.crt -CAkey pki/ca.key -addext basicConstraints=CA:FALSE "${@:3}" 2>>log/openssl.log; }
conf() { cert "$1" "$2"; cat >"$1.conf" <<C
{"apiVersion": "v1", "kind": "Config", "current-context": "test",
 "clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:6443", "certificate-authority": "$STATE/pki/ca.crt"}}],
 "users": [{"name": "test", "user": {"client-certificate": "$STATE/pki/$1.crt", "client-key": "$STATE/pki/$1.key"}}],
 "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}
C
  chmod 600 "$1.conf"; }
key ca; openssl req -x509 -key pki/ca.key -out pki/ca.crt -days 30 -subj /CN=test-ca -addext keyUsage=critical,keyCertSign
key sa
cert server /CN=server -addext "subjectAltName=IP:127.0.0.1,IP:$NODE_IP,IP:10.96.0.1,DNS:kubernetes,DNS:kubernetes.default,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local"
conf admin /O=system:masters/CN=admin
for c in controller-manager scheduler proxy; do conf $c /CN=system:kube-$c; done
conf kubelet /O=system:nodes/CN=system:node:node1

# Pods get a cgroup BELOW the caller's own, so they stay in its memory accounting.
own=$(awk -F: '$2=="memory"{print $3}' /proc/self/cgroup); CGROUP=${own%/}/$NETNS
echo "$CGROUP" >cgroup
for h in /sys/fs/cgroup/*/; do d=${h%/}
  for part in ${CGROUP//\// }; do d=$d/$part; [ -d "$d" ] || { mkdir "$d"; echo "$d" >>cgroups.made; }; done
done
for f in containerd.toml kubelet.yaml Corefile cni/10-bridge.conflist; do
  sed "s|@STATE@|$STATE|g; s|@CGROUP@|$CGROUP|; s|@NODE_IP@|$NODE_IP|; s|@POD_CIDR@|$POD_CIDR|" "$NODE/config/${f##*/}" >"$f"
done

# Own PID and mount namespaces too: ending that one init ends every process and mount.
setsid nsenter --net="/run/netns/$NETNS" unshare --pid --fork --kill-child --mount-proc \
  bash "$NODE/node.sh" </dev/null >log/node.log 2>&1 &
echo $! >unshare.pid

wait_for "apiserver ready" kubectl get --raw /readyz
wait_for "controllers running" kubectl get serviceaccount default
wait_for "containerd ready" ctr version
for t in "$IMAGES"/*.tar; do ctr -n k8s.io images import "$t" >/dev/null; done; echo "${SECONDS}s images imported"
wait_for "node Ready" kubectl wait --for=condition=Ready node/node1 --timeout=5s
wait_for "Services routed" kubectl --server https://10.96.0.1 --request-timeout=1s get --raw /readyz
