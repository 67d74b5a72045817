# Shared settings; sourced by every script.
NODE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
: "${K8S_HOME:=$HOME/.cache/tagwatch/node}"   # keep it short: it holds sockets
IMAGES=$K8S_HOME/images                       # kept between runs
STATE=$K8S_HOME/state                         # new on every up.sh
NETNS=tagwatch-test NODE_IP=10.244.0.1 POD_CIDR=10.244.0.0/24 SVC_CIDR=10.96.0.0/16
: "${K8S_BIN:=$(cd "$NODE/../../.." && "${PYTHON:-python3}" -c 'from tests.tools import *; print(conda_bin(*KUBERNETES, *NODE))')}"
export K8S_HOME K8S_BIN PATH=$K8S_BIN:$PATH KUBECONFIG=$STATE/admin.conf KUBECACHEDIR=$STATE/cache
export CONTAINERD_ADDRESS=$STATE/containerd.sock
in_ns() { nsenter --net="/run/netns/$NETNS" "$@"; }
