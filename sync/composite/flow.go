// Package composite is the contract between the two stages: how a claim becomes a composite,
// which CRDs serve both, and how a composite's status is read.
package composite

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// homeDomains are those of Kubernetes, GitOps tools and hubsync. Their keys mean something only where they were set.
var homeDomains = []string{
	"hubsync.dev", "kubernetes.io", "k8s.io", "argoproj.io", "fluxcd.io", "helm.sh",
	"k14s.io", "carvel.dev", "cattle.io", "configsync.gke.io", "configmanagement.gke.io",
}

// Flows reports whether a label or annotation of a claim goes on to its composite.
func Flows(key string) bool {
	domain, name, qualified := strings.Cut(key, "/")
	if !qualified {
		return true
	}
	// Patches take these for the claim's identity, which its author must not be able to fake.
	if domain == "crossplane.io" && (name == "composite" || name == "claim-name" || name == "claim-namespace") {
		return false
	}
	for _, home := range homeDomains {
		if domain == home || strings.HasSuffix(domain, "."+home) {
			return false
		}
	}
	return true
}

// FromClaim returns the composite of a claim or template, without what the hub adds for each member.
// It shares the values of the claim's spec. A template's spec is left out.
func FromClaim(hub string, kind schema.GroupVersionKind, claim map[string]any) map[string]any {
	metadata := map[string]any{"name": manifest.CompositeName(hub, manifest.RefOf(claim).ID())}
	from, _ := claim["metadata"].(map[string]any)
	for _, field := range []string{"labels", "annotations"} {
		entries, _ := from[field].(map[string]any)
		entries = maps.Clone(entries)
		if maps.DeleteFunc(entries, func(key string, _ any) bool { return !Flows(key) }); len(entries) > 0 {
			metadata[field] = entries
		}
	}
	spec := map[string]any{}
	if given, _ := claim["spec"].(map[string]any); kind != v1alpha1.TemplateInstanceKind {
		maps.Copy(spec, given)
	}
	// The first two are for the hub. The others say what a composite owns or stands for, and a schema that keeps unknown fields would let them in.
	for _, field := range []string{"placement", "writeConnectionSecretToRef", v1alpha1.CompositeField, "claimRef", "resourceRefs"} {
		delete(spec, field)
	}
	return map[string]any{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind, "metadata": metadata, "spec": spec}
}

// Managed selects the objects of a kind that a hub manages.
func Managed(gvk schema.GroupVersionKind, hub string) kube.Selection {
	return kube.Selection{GVK: gvk, Labels: v1alpha1.LabelHub + "=" + hub}
}

// RevisionCopy names a member's copy of a revision. A cluster can be the member of several hubs, and a hub itself.
func RevisionCopy(hub, revision string) string { return manifest.Name(revision, hub, revision) }

// ConnectionSecret names the Secret, in hubsync-system on a member, with a composite's connection details.
func ConnectionSecret(composite manifest.ID) string {
	return manifest.Name("connection-"+composite.Name, composite.Encode())
}

// InputKey is the key of an input's value in the Secret that holds all of a revision's inputs.
func InputKey(input, key string) string { return input + "." + key }

// SplitInputs reverses InputKey for a whole Secret. An input that has no keys is absent.
func SplitInputs(data map[string][]byte) map[string]map[string][]byte {
	inputs := map[string]map[string][]byte{}
	for joined, value := range data {
		input, key, _ := strings.Cut(joined, ".")
		if inputs[input] == nil {
			inputs[input] = map[string][]byte{}
		}
		inputs[input][key] = value
	}
	return inputs
}
