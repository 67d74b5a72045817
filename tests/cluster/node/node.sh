#!/bin/bash
# PID 1 of the cluster's namespaces; started by up.sh, never by hand.
set -eu; . "$(dirname "$0")/env.sh"; cd "$STATE"
[ $$ = 1 ] || { echo "use up.sh" >&2; exit 1; }
run() { "$@" >"log/$1.log" 2>&1 & }
P=$STATE/pki
BIND=0.0.0.0   # pods cannot reach loopback; these are the addresses of this namespace only

run etcd --unsafe-no-fsync --data-dir etcd --listen-client-urls http://127.0.0.1:2379 \
  --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380
run kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=$BIND --advertise-address=$NODE_IP \
  --service-cluster-ip-range=$SVC_CIDR --authorization-mode=Node,RBAC --client-ca-file=$P/ca.crt \
  --enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement \
  --tls-cert-file=$P/server.crt --tls-private-key-file=$P/server.key \
  --service-account-issuer=https://kubernetes.default.svc.cluster.local \
  --service-account-key-file=$P/sa.key --service-account-signing-key-file=$P/sa.key \
  --kubelet-client-certificate=$P/admin.crt --kubelet-client-key=$P/admin.key \
  --kubelet-certificate-authority=$P/ca.crt --kubelet-preferred-address-types=InternalIP
until kubectl get --raw /readyz >/dev/null 2>&1; do sleep 0.5; done
run kube-controller-manager --kubeconfig=controller-manager.conf --leader-elect=false --secure-port=0 \
  --use-service-account-credentials --service-account-private-key-file=$P/sa.key --root-ca-file=$P/ca.crt \
  --flex-volume-plugin-dir="$STATE/flex"
run kube-scheduler --kubeconfig=scheduler.conf --leader-elect=false --secure-port=0

# containerd, CNI and kubelet have paths hard-coded under these; give them private ones.
for d in /run /var/lib /var/log; do mount -t tmpfs tmpfs $d; done
# kubelet would set these for the whole machine; give it private stand-ins to write to.
for s in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_max{keys,bytes}; do
  cat "/proc/sys/$s" >"/run/${s##*/}"; mount --bind "/run/${s##*/}" "/proc/sys/$s"
done
mount -t tmpfs -o size=8m tmpfs volumes/small   # a store that the tests can fill
mount --make-rshared /
run containerd --config containerd.toml
until ctr version >/dev/null 2>&1; do sleep 0.2; done
run kubelet --config=kubelet.yaml --kubeconfig=kubelet.conf --root-dir="$STATE/kubelet" \
  --hostname-override=node1 --node-ip=$NODE_IP --containerd="$CONTAINERD_ADDRESS"
# The zeros keep kube-proxy off the machine-wide conntrack settings and its own OOM score.
run kube-proxy --kubeconfig=proxy.conf --hostname-override=node1 --cluster-cidr=$POD_CIDR \
  --proxy-mode=iptables --oom-score-adj=0 --conntrack-max-per-core=0 \
  --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
run coredns -conf Corefile
wait
