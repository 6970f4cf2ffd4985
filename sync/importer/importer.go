// Package importer converts the manifests of Crossplane, provider-kubernetes and KubeSaw into hubsync's.
// What it prints behaves as what it read; whatever it cannot carry over is an error, unless that Loss is allowed.
package importer

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
)

// Options are the choices that the input leaves open.
type Options struct {
	// UnwrapProviderConfigs names the ProviderConfigs that aim at the cluster where a composite lives.
	// Their Objects in compositions become plain resources. A * stands for all, patched names included.
	UnwrapProviderConfigs []string
	// AllowLoss lists what may be left out.
	AllowLoss []Loss
	// ComposedByMember leaves composing to the Crossplane on each member, so Compositions are not converted.
	ComposedByMember bool
	// Namespace fills {{.Namespace}} in KubeSaw's templates. Unset takes each member's operator namespace.
	Namespace string
}

// Result is what an import gives.
type Result struct {
	// Objects are in an order in which they can be applied.
	Objects []map[string]any
	// Notes say what was left out, and what remains to be done. Each starts with a position in the input.
	Notes []string
}

var (
	xrdKind         = schema.GroupKind{Group: "apiextensions.crossplane.io", Kind: "CompositeResourceDefinition"}
	compositionKind = schema.GroupKind{Group: "apiextensions.crossplane.io", Kind: "Composition"}
	environmentKind = schema.GroupKind{Group: "apiextensions.crossplane.io", Kind: "EnvironmentConfig"}
	functionKind    = schema.GroupKind{Group: "pkg.crossplane.io", Kind: "Function"}
	toolchainKind   = schema.GroupKind{Group: "toolchain.dev.openshift.com", Kind: "ToolchainCluster"}
	openShiftKind   = schema.GroupKind{Group: "template.openshift.io", Kind: "Template"}
)

// run is one import.
type run struct {
	Options
	report
	objects []map[string]any
	// definitions holds each definition under the kinds that the input has for its composites and claims.
	definitions map[schema.GroupKind]*definition
	// composed holds the kinds that Compositions are written for.
	composed map[schema.GroupKind]bool
	configs  []*environmentConfig
	// kubeconfigs holds the Secrets that ToolchainClusters name.
	kubeconfigs map[manifest.ID]bool
}

// Import converts the documents that ReadPaths gave. It does not change them. Its error lists every problem.
func Import(documents []Document, options Options) (*Result, error) {
	r := &run{
		Options:     options,
		definitions: map[schema.GroupKind]*definition{},
		composed:    map[schema.GroupKind]bool{},
		kubeconfigs: map[manifest.ID]bool{},
	}
	rest := r.distinct(documents)
	take := func(is func(schema.GroupKind) bool) (taken []site) {
		rest = slices.DeleteFunc(rest, func(s site) bool {
			if is(s.ref.GroupKind()) {
				taken = append(taken, s)
				return true
			}
			return false
		})
		return taken
	}
	each := func(kind schema.GroupKind, convert func(site)) {
		for _, s := range take(func(k schema.GroupKind) bool { return k == kind }) {
			convert(s)
		}
	}
	crossplane := slices.ContainsFunc(rest, func(s site) bool { return isCrossplane(s.ref.Group) })

	each(xrdKind, r.definition)
	each(environmentKind, r.environmentConfig)
	r.compositions(take(func(k schema.GroupKind) bool { return k == compositionKind }))
	each(toolchainKind, r.toolchainCluster)
	r.standalone(take(isObject))
	instances := take(func(k schema.GroupKind) bool { return r.definitions[k] != nil || r.composed[k] })
	var templates []site
	for _, s := range rest {
		if r.other(s, crossplane) {
			templates = append(templates, s)
		}
	}
	r.templates(templates)
	for _, s := range instances {
		r.instance(s)
	}
	r.unusedConfigs()
	if err := r.err(); err != nil {
		return nil, err
	}
	return &Result{Objects: r.objects, Notes: r.notes}, nil
}

// distinct keeps the last of the documents that have one identity, as applying them would.
func (r *run) distinct(documents []Document) []site {
	sites := make([]site, 0, len(documents))
	seen := map[manifest.ID]int{}
	for i := range documents {
		s := site{run: r, doc: &documents[i], ref: manifest.RefOf(documents[i].Object)}
		at, repeated := seen[s.ref.ID()]
		if !repeated || s.ref.Name == "" {
			seen[s.ref.ID()] = len(sites)
			sites = append(sites, s)
			continue
		}
		if !reflect.DeepEqual(sites[at].doc.Object, s.doc.Object) {
			s.note("replaces the one at %s", sites[at].doc.Position())
		}
		sites[at] = s
	}
	return sites
}

// other deals with a document of a kind that has no conversion of its own, or says that it is a KubeSaw template.
func (r *run) other(s site, besideCrossplane bool) (template bool) {
	switch kind := s.ref.GroupKind(); {
	case kind.Group == v1alpha1.GroupVersion.Group:
		r.objects = append(r.objects, s.doc.Object)
	case r.kubeconfigs[s.ref.ID()]:
		r.kubeconfigSecret(s)
	case kind == functionKind, kind.Kind == "CustomResourceDefinition" && s.ref.Name == "toolchainclusters."+toolchainKind.Group:
		s.note("left out, as hubsync has no use for it")
	case kind == openShiftKind:
		s.lose(LossKinds, "an OpenShift Template takes parameters for each space, so write it as a ClaimDefinition and a Composition")
	case s.doc.template != nil, isBuiltIn(kind.Group) && !besideCrossplane:
		return true
	case isBuiltIn(kind.Group):
		s.note("printed as it is, for the hub")
		r.objects = append(r.objects, s.doc.Object)
	case isCrossplane(kind.Group):
		s.lose(LossKinds, "hubsync has nothing like %s, so it belongs on the members that run Crossplane", kind)
	default:
		s.lose(LossKinds, "the input does not define %s; if it is a claim or a composite, pass its CompositeResourceDefinition too", kind)
	}
	return false
}

func isCrossplane(group string) bool { return strings.HasSuffix(group, ".crossplane.io") }

func isBuiltIn(group string) bool {
	return !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
}
