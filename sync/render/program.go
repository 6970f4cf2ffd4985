package render

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/patch"
	"hubsync.dev/hubsync/sync/render/expr"
)

// Program is a compiled composition. It never changes, and is safe for concurrent use.
type Program struct {
	// resources are in the order of the composition, and order has each after all that it reads.
	resources, order []*resource
	byName           map[string]*resource

	values      map[string]any
	overrides   []override
	environment *patch.EnvironmentProgram
	status      node
	connection  []connectionDetail
	readsStatus bool
}

type override struct {
	selector labels.Selector
	values   map[string]any
}

type connectionDetail struct {
	key, field string
	value      node
}

type resource struct {
	*v1alpha1.Resource
	index int
	// source is the field that holds the manifest: template, base or manifestsFrom.
	source string
	kinds  []schema.GroupVersionKind

	// A resource has either fixed objects, which are the same in each rendering, or a body.
	// That builds anew each map and list that a patch or the caller may change.
	fixed []finished
	body  node

	when, forEach, readyWhen *expr.Expr
	ignore                   []ignoreField
	patches                  *patch.Program
	// patched is true if a patch writes to the manifest, and reports if one reads the live object.
	patched, reports bool
	// feeds is true if what a patch reads from the live object is read by the patch of some resource.
	feeds bool

	// needs holds the resources that this one reads or depends on, and dependsOn the latter.
	needs, dependsOn []*resource
	observed         bool
	tenantNamespace  bool
	// firstLevel is the level of Namespaces and CRDs, and level that of other objects.
	firstLevel, level int32
}

type ignoreField struct {
	// field is where when stands in the resource.
	path, field string
	when        *expr.Expr
}

// several says whether expressions see the resource as a list.
func (r *resource) several() bool { return r.ForEach != "" || r.ManifestsFrom != nil }

func (r *resource) renders(kind schema.GroupKind) bool {
	return slices.ContainsFunc(r.kinds, func(gvk schema.GroupVersionKind) bool { return gvk.GroupKind() == kind })
}

func (r *resource) hasSecret() bool { return r.renders(manifest.SecretKind.GroupKind()) }

// Kinds lists every kind that the program can render, sorted.
func (p *Program) Kinds() []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for _, r := range p.resources {
		kinds = append(kinds, r.kinds...)
	}
	slices.SortFunc(kinds, func(a, b schema.GroupVersionKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Kind, b.Kind))
	})
	return slices.Compact(kinds)
}

// Observes says whether rendering another resource reads the live objects of this one, or their readiness.
func (p *Program) Observes(resource string) bool {
	r := p.byName[resource]
	return r != nil && r.observed
}

// ReadsStatus says whether an expression or a patch may read the composite's status.
func (p *Program) ReadsStatus() bool { return p.readsStatus }

// Renders says whether a resource can give objects of a kind.
func (p *Program) Renders(resource string, kind schema.GroupKind) bool {
	r := p.byName[resource]
	return r != nil && r.renders(kind)
}
