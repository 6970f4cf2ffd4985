package composite

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// Index watches all of one hub's composites on a member. It learns their kinds from the CRDs that were delivered,
// and so needs nothing but the member.
type Index struct {
	cache   *watch.Cache
	hub     string
	handler watch.Handler

	mu    sync.RWMutex
	crds  *watch.Store
	kinds map[string]*indexed // by the CRD's name
}

type indexed struct {
	gvk         schema.GroupVersionKind
	store       *watch.Store
	unsubscribe func()
}

// IsPart reports whether an object is one that was delivered for composites to use.
func IsPart(o *kube.Object) bool {
	return o.Labels[v1alpha1.LabelPart] != "" && len(apply.Managers(o, v1alpha1.RoleSync)) > 0
}

// NewIndex returns an index that is empty until it is started.
func NewIndex(cache *watch.Cache, hub string, handler watch.Handler) *Index {
	return &Index{cache: cache, hub: hub, handler: handler, kinds: map[string]*indexed{}}
}

// Start watches for as long as the cache lives. The handler hears of every composite, also of those that are there already.
func (x *Index) Start() {
	x.mu.Lock()
	x.crds, _ = x.cache.Subscribe(Managed(manifest.CRDKind, x.hub), watch.Handler{
		Changed: func(before, after *kube.Object) {
			Redefine(x.cache, before, after)
			x.follow(watch.Latest(before, after).Name)
		},
		State: x.handler.State,
	})
	templates := x.add("", v1alpha1.TemplateInstanceKind)
	x.mu.Unlock()
	x.replay(templates)
	for _, crd := range x.crds.List() {
		x.follow(crd.Name)
	}
}

func (x *Index) add(crd string, gvk schema.GroupVersionKind) *indexed {
	kind := &indexed{gvk: gvk}
	kind.store, kind.unsubscribe = x.cache.Subscribe(Managed(gvk, x.hub), x.handler)
	x.kinds[crd] = kind
	return kind
}

func (x *Index) replay(kind *indexed) {
	for _, o := range kind.store.List() {
		x.handler.Changed(nil, o)
	}
	if x.handler.State != nil {
		x.handler.State()
	}
}

// follow watches the kind that a CRD serves now.
func (x *Index) follow(name string) {
	x.mu.Lock()
	var gvk schema.GroupVersionKind
	if crd := x.crds.Get("", name); crd != nil && crd.Labels[v1alpha1.LabelPart] != "" {
		if serving, err := ReadCRD(crd); err == nil {
			gvk = serving.Kind()
		}
	}
	old := x.kinds[name]
	if old != nil && old.gvk != gvk {
		old.unsubscribe()
		delete(x.kinds, name)
	}
	var added *indexed
	if x.kinds[name] == nil && !gvk.Empty() {
		added = x.add(name, gvk)
	}
	x.mu.Unlock()
	if added != nil {
		x.replay(added)
	}
}

// Store returns the store of a composite kind, or nil if that is none of this hub's on this member.
func (x *Index) Store(kind schema.GroupKind) *watch.Store {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, k := range x.kinds {
		if k.gvk.GroupKind() == kind {
			return k.store
		}
	}
	return nil
}

// Err is nil while the index can be trusted to be complete.
func (x *Index) Err() error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.crds == nil {
		return problem.ErrPending
	}
	errs := []error{x.crds.Err()}
	for _, k := range x.kinds {
		errs = append(errs, k.store.Err())
	}
	return errors.Join(errs...)
}

// All returns every composite, or the reason why that is not known.
func (x *Index) All() ([]*kube.Object, error) {
	if err := x.Err(); err != nil {
		return nil, err
	}
	x.mu.RLock()
	kinds := slices.Collect(maps.Values(x.kinds))
	x.mu.RUnlock()
	var all []*kube.Object
	for _, k := range kinds {
		all = append(all, k.store.List()...)
	}
	return all, nil
}
