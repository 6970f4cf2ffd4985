package composite

import (
	"slices"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/kube"
)

var kindsPath = []string{"spec", v1alpha1.CompositeField, "kinds"}

// KeepingKinds adds to a composite's intent the kinds that its live object lists. A composer that crashed
// may have left an object of such a kind that no inventory knows, and only this list leads to it.
func KeepingKinds(in *apply.Intent, live *kube.Object) *apply.Intent {
	if live == nil || live.Digest() == in.Digest && live.Verified(in.Digest) {
		return in
	}
	spec, _ := kube.Spec[struct {
		Hubsync struct {
			Kinds []string `json:"kinds"`
		} `json:"hubsync"`
	}](live) // a list that cannot be read is replaced
	found, _ := fieldpath.Fields(kindsPath...).Get(in.Manifest)
	wanted, _ := found.([]any)
	kinds := slices.Clip(wanted)
	for _, kind := range spec.Hubsync.Kinds {
		if !slices.Contains(kinds, any(kind)) {
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) == len(wanted) {
		return in
	}
	return in.With(kinds, kindsPath...)
}

// Bind returns a composite with its binding and its finalizer. A revision inside the binding is left out:
// its name stands for it in the digest, and apply.Intent.With adds it afterwards.
func Bind(m map[string]any, binding v1alpha1.Binding) (map[string]any, error) {
	binding.Content = nil
	bound, err := kube.ToManifest(&binding)
	if err != nil {
		return nil, err
	}
	found, _ := fieldpath.Fields("metadata", "finalizers").Get(m)
	finalizers, _ := found.([]any)
	m = apply.Set(m, append(slices.Clip(finalizers), v1alpha1.FinalizerCompose), "metadata", "finalizers")
	return apply.Set(m, bound, "spec", v1alpha1.CompositeField), nil
}
