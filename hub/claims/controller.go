// Package claims syncs claims and templates: it places each, hands its composite to each member's transport,
// and reports what comes back. The work on a member is keyed by (object, member) and has that member's own workers.
package claims

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/conditions"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// Options configure the controller.
type Options struct {
	Hub string
	// Workers is how many objects are planned, and how many are delivered to each member, at once.
	Workers int
	Load    *work.Load
	Watches *watch.Cache
	Catalog *catalog.Catalog
	Members *members.Provider
}

// Controller is a multicluster-runtime Runnable.
type Controller struct {
	Options
	mgr      ctrl.Manager
	reporter conditions.Reporter
	applier  apply.Applier
	holds    *watch.Holds[manifest.ID]
	secrets  *watch.Store
	inputs   inputCache

	planner, statuses *work.Queue[manifest.ID]
	refresher         work.Task
	// loaded is set once the catalog has had every object that the hub started with.
	loaded  atomic.Bool
	started time.Time

	mu    sync.RWMutex
	kinds map[schema.GroupKind]*kind
	plans map[manifest.ID]*plan
	links map[string]*link
}

// kind is a watched claim kind, or that of templates.
type kind struct {
	gvk         schema.GroupVersionKind
	crd         string
	store       *watch.Store
	unsubscribe func()
	guard       crdGuard
}

var templateKind = v1alpha1.ClusterTemplateKind.GroupKind()

// New returns the controller.
func New(mgr ctrl.Manager, options Options) *Controller {
	c := &Controller{
		Options: options, mgr: mgr, reporter: conditions.NewReporter(mgr),
		applier: apply.OnHub(options.Watches.Client, options.Hub),
		kinds:   map[schema.GroupKind]*kind{}, plans: map[manifest.ID]*plan{}, links: map[string]*link{},
	}
	c.planner = work.NewQueue("place", options.Workers, c.plan)
	c.statuses = work.NewQueue("report", options.Workers, c.report)
	c.refresher = work.NewTask("refresh", c.refresh)
	c.holds = watch.NewHolds(options.Watches, c.planner.Wake, nil)
	options.Catalog.OnChange(c.Refresh)
	return c
}

// Start implements manager.Runnable.
func (c *Controller) Start(ctx context.Context) error {
	namespaces, err := c.mgr.GetCache().GetInformer(ctx, namespaceObject())
	if err != nil {
		return err
	}
	_, err = namespaces.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
		if !maps.Equal(before.(client.Object).GetLabels(), after.(client.Object).GetLabels()) {
			c.Refresh()
		}
	}})
	if err != nil {
		return err
	}
	c.secrets, _ = c.Watches.Subscribe(composite.Managed(manifest.SecretKind, c.Hub), watch.Handler{Changed: c.secretChanged, State: c.Refresh})
	c.started = time.Now()
	defer c.publishMetrics()()
	c.refresher.Wake()
	return work.RunAll(ctx, c.planner.Run, c.statuses.Run, c.refresher.Run)
}

func namespaceObject() client.Object { return &corev1.Namespace{} }

// refreshDelay lets one round of planning serve several changes.
const refreshDelay = 20 * time.Millisecond

// Refresh has every claim and template planned again, as something that they share has changed. That costs no request.
func (c *Controller) Refresh() { c.refresher.After(refreshDelay) }

func (c *Controller) refresh(ctx context.Context) (time.Duration, error) {
	view := c.Catalog.View()
	c.watchKinds(view)
	if !c.loaded.Load() {
		loaded, err := view.Covers(ctx, c.mgr.GetClient())
		if !loaded {
			return time.Second, err // sooner, when the catalog changes
		}
		c.loaded.Store(true)
	}
	c.inputs.keep(view)
	for _, k := range c.allKinds() {
		for _, o := range k.store.List() {
			c.planner.Add(o.ID(), work.Background)
		}
	}
	for _, l := range c.allLinks() {
		l.transport.Collect()
		l.listed()
	}
	return 0, nil
}

// watchKinds watches the kinds that are served now.
func (c *Controller) watchKinds(view *catalog.View) {
	wanted := map[schema.GroupVersionKind]string{v1alpha1.ClusterTemplateKind: "clustertemplates." + v1alpha1.GroupVersion.Group}
	for _, def := range view.Definitions {
		if !def.Served.Empty() {
			wanted[def.Served] = def.Spec.ClaimNames.Plural + "." + def.Spec.Group
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, k := range c.kinds {
		if _, ok := wanted[k.gvk]; !ok {
			k.unsubscribe()
			delete(c.kinds, name)
		}
	}
	for gvk, crd := range wanted {
		if c.kinds[gvk.GroupKind()] == nil {
			k := &kind{gvk: gvk, crd: crd}
			k.store, k.unsubscribe = c.Watches.Subscribe(kube.Selection{GVK: gvk}, watch.Handler{Changed: c.subjectChanged, State: c.Refresh})
			c.kinds[gvk.GroupKind()] = k
		}
	}
	for id := range c.plans {
		if c.kinds[id.GroupKind] == nil {
			c.planner.Wake(id)
		}
	}
}

func (c *Controller) subjectChanged(before, after *kube.Object) {
	id := watch.Latest(before, after).ID()
	switch {
	case before == nil && len(after.Finalizers) > 0:
		c.planner.Add(id, work.Background) // it was there before this process
	case before == nil, after == nil, after.Deleting() && !before.Deleting():
		c.planner.Add(id, work.Normal)
	case before.ResourceVersion == after.ResourceVersion:
		c.planner.Add(id, work.Background) // its CRD has new defaults or conversions
	case before.SameIntent(after):
		c.statuses.Add(id, work.Background)
	case len(before.Finalizers) == 0:
		c.planner.Add(id, work.Background) // our own first write
	default:
		c.planner.Add(id, work.Urgent)
	}
}

func (c *Controller) secretChanged(before, after *kube.Object) {
	for _, o := range []*kube.Object{before, after} {
		if o == nil {
			continue
		}
		if id, ok := manifest.DecodeID(o.Owner()); ok && id.Namespace == o.Namespace {
			c.statuses.Wake(id)
		}
	}
}

// find returns a claim or template, or nil if there is none. The error says why that is not known.
func (c *Controller) find(id manifest.ID) (*kind, *kube.Object, error) {
	if !c.loaded.Load() {
		return nil, nil, problem.ErrPending
	}
	c.mu.RLock()
	k := c.kinds[id.GroupKind]
	c.mu.RUnlock()
	if k == nil {
		return nil, nil, nil
	}
	if k.store.Err() != nil {
		return k, nil, problem.ErrPending // its recovery has everything planned again
	}
	return k, k.store.Get(id.Namespace, id.Name), nil
}

func (c *Controller) allKinds() []*kind {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.kinds))
}

func (c *Controller) allLinks() []*link {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.links))
}

func (c *Controller) planOf(id manifest.ID) *plan {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.plans[id]
}

func (c *Controller) linkTo(member string) *link {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.links[member]
}
