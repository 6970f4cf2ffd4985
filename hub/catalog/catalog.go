// Package catalog holds the definitions and revisions that claims are planned with. The controllers of those
// kinds publish here what they have checked, so that a claim never acts on an object that is ahead of its revision.
package catalog

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/problem"
)

// Definition is a checked ClaimDefinition.
type Definition struct {
	*v1alpha1.ClaimDefinition
	// Served is the claim kind that the hub serves for it, even while it is at fault. It is empty if there is none.
	Served schema.GroupVersionKind
	// Fault is why no claim of it can be delivered. The fields below are set only without one.
	Fault  *problem.Problem
	Schema *extv1.JSONSchemaProps
	// CRD is the composite's. It is nil if the member composes.
	CRD *apply.Intent
}

// Source is a checked Composition or ClusterTemplate.
type Source struct {
	v1alpha1.Source
	UID        types.UID
	Generation int64
	Labels     map[string]string
	Composite  schema.GroupKind
	// Rollout is the policy, if any. View.Rollouts has what comes of it.
	Rollout *v1alpha1.RolloutPolicy
	// HadRollout is true if the object is marked as having had a Rollout.
	HadRollout bool
	// Required is a template's requiredForPlacement.
	Required bool
	// Revisions are in the order of their numbers. The last is that of the latest valid content.
	Revisions []*Revision
	// Fault is why the object's present content has no revision.
	Fault *problem.Problem
}

// Latest returns the last revision, or nil.
func (s *Source) Latest() *Revision {
	if len(s.Revisions) == 0 {
		return nil
	}
	return s.Revisions[len(s.Revisions)-1]
}

// Find returns a revision by its name, or nil.
func (s *Source) Find(name string) *Revision {
	if i := slices.IndexFunc(s.Revisions, func(r *Revision) bool { return r.Name == name }); i >= 0 {
		return s.Revisions[i]
	}
	return nil
}

// View is the catalog at one moment.
type View struct {
	Definitions map[string]*Definition
	Sources     map[v1alpha1.Source]*Source
	Rollouts    map[v1alpha1.Source]*Rollout

	indexes func() indexes
}

type indexes struct {
	byKind       map[schema.GroupKind]*Definition
	compositions map[schema.GroupKind][]*Source
	required     []string
}

func newView(definitions map[string]*Definition, sources map[v1alpha1.Source]*Source, rollouts map[v1alpha1.Source]*Rollout) *View {
	return &View{Definitions: definitions, Sources: sources, Rollouts: rollouts, indexes: sync.OnceValue(func() indexes {
		x := indexes{byKind: map[schema.GroupKind]*Definition{}, compositions: map[schema.GroupKind][]*Source{}}
		for _, name := range slices.Sorted(maps.Keys(definitions)) {
			def := definitions[name]
			for _, kind := range []schema.GroupKind{def.CompositeKind().GroupKind(), def.Served.GroupKind()} {
				if other := x.byKind[kind]; !kind.Empty() && (other == nil || other.Fault != nil && def.Fault == nil) {
					x.byKind[kind] = def
				}
			}
		}
		for _, source := range sources {
			x.compositions[source.Composite] = append(x.compositions[source.Composite], source)
			if source.Required {
				x.required = append(x.required, source.Name)
			}
		}
		slices.Sort(x.required)
		for _, list := range x.compositions {
			slices.SortFunc(list, func(a, b *Source) int { return cmp.Compare(a.Name, b.Name) })
		}
		return x
	})}
}

// Definition returns the definition of a claim kind or a composite kind, or nil.
func (v *View) Definition(kind schema.GroupKind) *Definition { return v.indexes().byKind[kind] }

// Compositions lists those of a composite kind, by name.
func (v *View) Compositions(kind schema.GroupKind) []*Source { return v.indexes().compositions[kind] }

// Required names the templates that must be Ready on a member before claims come to it.
func (v *View) Required() []string { return v.indexes().required }

// Catalog is safe for concurrent use.
type Catalog struct {
	mu        sync.Mutex
	view      atomic.Pointer[View]
	listeners []func()
}

// New returns an empty catalog.
func New() *Catalog {
	c := &Catalog{}
	c.view.Store(newView(map[string]*Definition{}, map[v1alpha1.Source]*Source{}, map[v1alpha1.Source]*Rollout{}))
	return c
}

// View returns the catalog as it is now.
func (c *Catalog) View() *View { return c.view.Load() }

// OnChange adds a function, which must not block, to call after each change. It is for use before the controllers start.
func (c *Catalog) OnChange(listener func()) { c.listeners = append(c.listeners, listener) }

// SetDefinition publishes a definition, or with nil withdraws it.
func (c *Catalog) SetDefinition(name string, def *Definition) {
	c.change(func(v *View) *View { return newView(with(v.Definitions, name, def), v.Sources, v.Rollouts) })
}

// SetSource publishes a source, or with nil withdraws it.
func (c *Catalog) SetSource(key v1alpha1.Source, source *Source) {
	c.change(func(v *View) *View { return newView(v.Definitions, with(v.Sources, key, source), v.Rollouts) })
}

func (c *Catalog) change(next func(*View) *View) {
	c.mu.Lock()
	c.view.Store(next(c.view.Load()))
	c.mu.Unlock()
	for _, listener := range c.listeners {
		listener()
	}
}

func with[K comparable, V any](m map[K]*V, key K, value *V) map[K]*V {
	m = maps.Clone(m)
	if m[key] = value; value == nil {
		delete(m, key)
	}
	return m
}

// CRD returns the part that is a definition's composite CRD, as it is whenever it is asked for.
func (c *Catalog) CRD(def *Definition) deliver.Part {
	name, last := def.Name, def.CRD
	return func() *apply.Intent {
		if now := c.View().Definitions[name]; now != nil && now.CRD != nil {
			return now.CRD
		}
		return last
	}
}
