package preview

import (
	"strings"
	"testing"
)

func TestClaimsOfAnOldVersionAreConverted(t *testing.T) {
	const definition = `
apiVersion: hubsync.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: xapps.example.org}
spec:
  group: example.org
  names: {kind: XApp, plural: xapps}
  claimNames: {kind: App, plural: apps}
  versions:
  - name: v0
    served: true
    conversion: {fields: [{from: spec.count, to: spec.replicas, forward: int(self), backward: string(self)}]}
    schema: {openAPIV3Schema: {properties: {spec: {properties: {count: {type: string, default: "3"}, legacy: {type: string}}}}}}
  - name: v1
    served: true
    referenceable: true
    schema: {openAPIV3Schema: {properties: {spec: {properties: {replicas: {type: integer}, tier: {type: string, default: basic}}}}}}
---
`
	render := func(spec string) (string, error) {
		var out string
		var err error
		t.Run(spec, func(t *testing.T) {
			out, err = execute(t, "-f -", definition+strings.Replace(claim(spec), "/v1", "/v0", 1)+composition(
				`resources: [{name: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {seen: "${spec.replicas + 1} ${spec.tier}"}}}]`))
		})
		return out, err
	}
	if out, err := render("legacy: x"); err != nil || !strings.Contains(out, "seen: 4 basic") || !strings.Contains(out, "spec.legacy: has no counterpart in v1") {
		t.Errorf("got %s, %v", out, err)
	}
	if _, err := render("count: many"); err == nil || !strings.Contains(err.Error(), "spec.count of v0 has no counterpart in v1") {
		t.Errorf("got %v", err)
	}
}
