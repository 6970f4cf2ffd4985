// Package versions tests ClaimDefinitions on real API servers: their life, their versions, and members that compose by themselves.
package versions

import (
	"testing"

	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/test/testbed"
)

var stage = testbed.NewStage(local.Options{})

func TestMain(m *testing.M) { testbed.Main(m) }

// Each scenario has an API group of its own, with the kinds Disk and XDisk.
const (
	diskDefinition = "hubsync.dev/v1alpha1/ClaimDefinition//xdisks.$NS.example.org"
	diskCRD        = "apiextensions.k8s.io/v1/CustomResourceDefinition//disks.$NS.example.org"
	xdiskCRD       = "apiextensions.k8s.io/v1/CustomResourceDefinition//xdisks.$NS.example.org"
)

func disk(version string) string { return "$NS.example.org/" + version + "/Disk/$NS/it" }

func defineDisks(s *testbed.Scenario, spec string) {
	s.T.Helper()
	s.Hub.Apply(`
apiVersion: hubsync.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: xdisks.$NS.example.org}
spec:
  group: $NS.example.org
  names: {kind: XDisk, plural: xdisks}
  claimNames: {kind: Disk, plural: disks}
  defaultPlacement: {clusterNames: [$A]}
` + spec)
}

// composeDisks gives each claim the ConfigMap "it", with the rest of that resource as given.
func composeDisks(s *testbed.Scenario, version, data, rest string) {
	s.T.Helper()
	s.Hub.Apply(`
apiVersion: hubsync.dev/v1alpha1
kind: Composition
metadata: {name: $NS}
spec:
  compositeTypeRef: {apiVersion: $NS.example.org/` + version + `, kind: XDisk}
  resources:
  - name: map
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: it}, data: ` + data + `}
` + rest)
}

func diskClaim(version, spec string) string {
	return "{apiVersion: $NS.example.org/" + version + ", kind: Disk, metadata: {name: it, namespace: $NS, annotations: {team: a}}, spec: {" + spec + "}}"
}

// claimDisk applies the claim. The API server learns of a changed CRD a moment after the hub does.
func claimDisk(s *testbed.Scenario, version, spec string) {
	s.T.Helper()
	testbed.Eventually(s.T, func() error { return s.Hub.TryApply(diskClaim(version, spec)) })
}
