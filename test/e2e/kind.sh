#!/usr/bin/env bash
# Runs the suite on three new kind clusters, with the real image: kind.sh BINARY IMAGE ARCHIVE
set -euo pipefail
binary=$1 image=$2 archive=$3
here=$(dirname "$0")
work=$(mktemp -d)
created=()

cleanup() {
  local status=$? name
  for name in ${created[@]+"${created[@]}"}; do
    if ((status != 0)); then
      kind export logs "dist/kind-logs/$name" --name "$name" || true
    fi
    kind delete cluster --name "$name" --kubeconfig "$work/$name"
  done
  rm -rf "$work"
}
trap cleanup EXIT

flags=(-hubsync "$binary" -image "$image")
for role in hub east west; do
  name=hubsync-$role-$$
  created+=("$name")
  kind create cluster --name "$name" --config "$here/kind.yaml" --kubeconfig "$work/$name" --wait 3m
  kind load image-archive "$archive" --name "$name"
  # Pods reach another cluster by its node's name on kind's network, which its certificate lists.
  if [[ $role == hub ]]; then flag=-hub; else flag=-member; fi
  flags+=("$flag" "$work/$name,https://$name-control-plane:6443")
done
go test -tags e2e -count 1 -timeout 25m -v "./$here" -args "${flags[@]}"
