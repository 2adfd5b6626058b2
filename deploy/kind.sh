#!/usr/bin/env bash
# Builds the image, installs the chart on a kind cluster, and checks that a parked Job and a sidecar-gated pod start
# only after their dependency. The cluster stays; `kind delete cluster --name depgate` removes it.
#
#   HELM         the Helm to use
#   K8S_VERSION  the Kubernetes version of a new cluster, such as 1.34.3; by default that of kind
set -euo pipefail

cd "$(dirname "$0")/.."
helm=${HELM:-helm}

fail() {
  echo "kind.sh: $*" >&2
  exit 1
}

for program in docker kind kubectl "$helm"; do
  command -v "$program" >/dev/null || fail "$program is needed; install it and put it on PATH"
done

# A kubeconfig of its own, so that no other cluster is touched.
mkdir -p target
export KUBECONFIG=$PWD/target/kind.kubeconfig
if kind get clusters | grep -x depgate >/dev/null; then
  kind export kubeconfig --name depgate
else
  kind create cluster --config kind-config.yaml --wait 5m ${K8S_VERSION:+--image "kindest/node:v$K8S_VERSION"}
fi

# A new tag each time, so that a second run replaces the pods.
tag=kind-$(date +%s)
docker build --file deploy/Dockerfile --tag "depgate:$tag" .
kind load docker-image "depgate:$tag" --name depgate
"$helm" upgrade --install depgate deploy/chart --namespace depgate-system --create-namespace \
  --set-string "image.tag=$tag" --wait --timeout 5m

example() {
  kubectl --namespace example "$@"
}

# field POD_OR_SELECTOR JSONPATH
field() {
  example get pods "$1" --output "jsonpath={$2}"
}

kubectl delete namespace example --ignore-not-found
kubectl create namespace example
example wait --for=create serviceaccount/default --timeout=1m
# The Service's routes trail its pods' readiness.
for attempt in {1..30}; do
  example apply --filename deploy/kind-examples.yaml && break
  ((attempt < 30)) || fail "the API server cannot call depgate"
  sleep 2
done

example wait job/parked --for=jsonpath='{.status.startTime}' --timeout=1m
example wait pod/sidecar --for=jsonpath='{.status.initContainerStatuses[0].state.running}' --timeout=2m
[[ -z $(field --selector=job-name=parked '.items[*].metadata.name') ]] || fail "the parked Job has a pod"
[[ -n $(field sidecar '.status.containerStatuses[0].state.waiting.reason') ]] || fail "the pod did not wait for its gate"

example create deployment db --image=busybox:1.37 --port=8080 -- httpd -f -p 8080
example expose deployment db
example wait job/parked --for=condition=Complete --timeout=5m
example wait pod/sidecar --for=jsonpath='{.status.phase}'=Succeeded --timeout=5m

# UTC timestamps of one form sort as text.
ready=$(field --selector=app=db '.items[0].status.conditions[?(@.type=="Ready")].lastTransitionTime')
[[ -n $ready ]] || fail "the database's pod has no Ready condition"
for pod in --selector=job-name=parked --field-selector=metadata.name=sidecar; do
  started=$(field "$pod" '.items[0].status.containerStatuses[0].state.terminated.startedAt')
  [[ ! $started < $ready ]] || fail "the pod of $pod started at '$started', before the database was ready at $ready"
done
echo "Nothing started early. To look around: export KUBECONFIG=$KUBECONFIG"
