// Package behaviour tests what users see of hubsync, on real API servers and in both modes.
package behaviour

import (
	"testing"

	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/test/testbed"
)

var stage = testbed.NewStage(local.Options{})

func TestMain(m *testing.M) { testbed.Main(m) }

// oneMap is a composition whose ConfigMap holds the claim's spec.p.
const oneMap = `
resources:
- name: map
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${claim.name}"}, data: "${spec.?p}"}
`
