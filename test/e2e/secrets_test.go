//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/deploy/target"
)

const secretive = `
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: default}
stringData: {user: first}
---
apiVersion: hubsync.dev/v1alpha1
kind: Composition
metadata: {name: secretive}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XGreeting}
  inputs: [{name: login, secretRef: {namespace: default, name: login}}]
  generated: [{name: password, length: 20}]
  resources:
  - name: login
    template:
      apiVersion: v1
      kind: Secret
      metadata: {name: "${claim.name}", namespace: "${claim.namespace}"}
      stringData: {login: "${inputs.login.user}:${generated.password}"}
  connectionDetails: {login: "${inputs.login.user}:${generated.password}"}
---
apiVersion: example.org/v1
kind: Greeting
metadata: {name: secretive, namespace: team-a}
spec:
  words: {}
  compositionRef: {name: secretive}
  writeConnectionSecretToRef: {name: secretive}
`

// secrets uses each right that hub and agent have on Secrets: an input and a generated value go down, and come back as connection details.
func (f *fleet) secrets(t *testing.T) {
	ctx := t.Context()
	for _, member := range f.members[:2] {
		objects := parse(t, secretive)
		input, claim := objects[0], objects[2]
		must(t, unstructured.SetNestedStringSlice(claim.Object, []string{member.name}, "spec", "placement", "clusterNames"))
		must(t, f.hub.Put(ctx, objects...))

		for _, user := range []string{"first", "second"} {
			must(t, f.hub.Patch(ctx, input, client.RawPatch(types.MergePatchType, []byte(`{"stringData":{"user":"`+user+`"}}`))))
			for _, c := range []*cluster{member, f.hub} {
				eventually(t, func() error {
					var secret corev1.Secret
					err := c.Get(ctx, client.ObjectKeyFromObject(claim), &secret)
					got, password, _ := strings.Cut(string(secret.Data["login"]), ":")
					return unless(got == user && len(password) == 20, "for %s, the Secret on %s holds %q (%v)", member.name, c.name, secret.Data, err)
				})
			}
		}

		for _, object := range slices.Backward(objects) {
			must(t, f.hub.Remove(ctx, object))
			f.hub.awaitAbsent(t, object)
		}
		for _, c := range []*cluster{member, f.hub} {
			c.awaitAbsent(t, target.Object("v1", "Secret", team, claim.GetName()))
		}
	}
}
