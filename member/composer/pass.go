package composer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/render"
	"hubsync.dev/hubsync/sync/watch"
)

// pass is one round of work on one composite.
type pass struct {
	*Composer
	store   *watch.Store
	live    *kube.Object
	doc     composite.Document
	binding v1alpha1.Binding
	order   v1alpha1.Order
	owner   string
	watches *watch.Pass[manifest.ID]
	echoes  *echoes
	checked *checks
	// own writes as hubsync, and delegate as the composition's service account.
	own, delegate apply.Applier
	// previewed is set in a preview, where it sees each rendering first and no reference waits for its target to be Ready.
	previewed func([]*render.Object) error

	previous  *status
	inventory *inventory
	// fields are the definition's status fields.
	fields map[string]any
	// readsStatus is true if the composition reads them.
	readsStatus bool
	// published is the resourceVersion of the Secret with the connection details.
	published string
	// released is true once the composite's finalizer is gone.
	released bool
	// sweptFormer is true if kinds that are no longer rendered are being watched.
	sweptFormer bool

	mu       sync.Mutex
	findings []finding
	held     []v1alpha1.HeldRemoval
	wanted   []string
	retry    time.Duration
}

// finding is something that keeps the composite from being ready.
type finding struct {
	v1alpha1.BlockingResource
	// failure is true unless time alone may mend it.
	failure bool
}

func (c *Composer) newPass(store *watch.Store, live *kube.Object, unwritten *status) (*pass, error) {
	doc, err := composite.Read(live)
	if err != nil {
		return nil, err
	}
	p := &pass{
		Composer: c, store: store, live: live, doc: doc, binding: doc.Spec.Hubsync, order: composite.OrderOf(live),
		owner: live.ID().Encode(), watches: c.holds.Begin(live.ID()), own: c.applier(doc.Spec.Hubsync), previous: unwritten, echoes: newEchoes(),
	}
	checked, _ := c.checks.LoadOrStore(live.ID(), &checks{})
	p.delegate, p.checked = p.own, checked.(*checks)
	p.delegate.Client = p.own.Client.As(p.binding.User)
	if unwritten == nil || unwritten.uid != live.UID {
		p.previous = statusOf(live, doc)
	}
	p.inventory, p.fields, p.published = newInventory(p.previous.Hubsync.Inventory), p.previous.fields, p.previous.Hubsync.ConnectionVersion
	return p, nil
}

// fail records an error, if there is one, against a resource or the whole composite.
func (p *pass) fail(resource string, ref manifest.Ref, err error) {
	if fault := problem.From(err, v1alpha1.ReasonApplyFailed); fault != nil {
		p.note(resource, ref, fault)
	}
}

func (p *pass) note(resource string, ref manifest.Ref, fault *problem.Problem) {
	f := finding{
		Name: resource, Reason: fault.Reason, Message: fault.Message,
		failure: !slices.Contains([]string{v1alpha1.ReasonWaiting, v1alpha1.ReasonNotReady, v1alpha1.ReasonDeleting}, fault.Reason),
	}
	if ref.Name != "" {
		f.Object = ref.String()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.findings, p.retry = append(p.findings, f), problem.Sooner(p.retry, fault.Retry)
}

func (p *pass) hold(held ...v1alpha1.HeldRemoval) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = append(p.held, held...)
}

// settle records an error as fail does, and hands back one that only means "not known yet".
func (p *pass) settle(resource string, ref manifest.Ref, err error) error {
	if errors.Is(err, problem.ErrPending) {
		return err
	}
	p.fail(resource, ref, err)
	return nil
}

const (
	// Up to inOrder objects of one level are written one after another, as their author listed them.
	inOrder = 16
	// More are written sideBySide at a time.
	sideBySide = 8
)

// each calls do for every item, whatever the others return.
func each[T any](items []T, do func(T) error) error {
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(sideBySide)
	for i, item := range items {
		if len(items) <= inOrder {
			errs[i] = do(item)
			continue
		}
		group.Go(func() error {
			errs[i] = do(item)
			return nil
		})
	}
	return errors.Join(group.Wait(), errors.Join(errs...))
}

// levels splits a sorted list where the level changes.
func levels[T any](items []T, level func(T) int32) [][]T {
	var split [][]T
	for len(items) > 0 {
		n := slices.IndexFunc(items, func(item T) bool { return level(item) != level(items[0]) })
		if n < 0 {
			n = len(items)
		}
		split, items = append(split, items[:n]), items[n:]
	}
	return split
}

// pause passes the pause on to nested composites, and writes nothing else.
func (p *pass) pause(ctx context.Context) error {
	for _, e := range p.inventory.sorted() {
		if store := p.index.Store(e.ref.GroupKind()); store != nil {
			if nested := store.Get("", e.ref.Name); nested != nil && nested.UID == e.uid {
				if _, err := composite.PassOn(ctx, p.own, store, nested, p.order); err != nil {
					return err
				}
			}
		}
	}
	return problem.New(v1alpha1.ReasonPaused, "paused by the annotation %s", v1alpha1.AnnotationPaused)
}
