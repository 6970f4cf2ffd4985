package composer

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// report has the status of a finished pass written, unless the composite shows it already.
func (c *Composer) report(p *pass) {
	s, stored, id := p.finished(), statusOf(p.live, p.doc), p.live.ID()
	s.echoless = len(p.findings) == 0 && !p.sweptFormer && s.sameFields(stored)
	var draft []byte
	if s.equal(stored) {
		c.unwritten.Delete(id)
		c.passIfChanged(p.store, p.live)
	} else {
		if s.due.IsZero() {
			s.due = time.Now()
		}
		feedsBack := p.readsStatus && !s.sameFields(stored)
		if !feedsBack && p.mayDraft(s, stored) {
			draft = s.summary()
		}
		c.keep(id, s, draft)
		switch {
		case feedsBack, p.binding.Depth > 0, c.holds.Followed(composite.Managed(p.live.GVK, c.Hub), "", id.Name):
			c.prompt.Wake(id)
		case draft == nil:
			c.reports.Wake(id)
		default:
			c.records.Wake(id)
		}
	}
	if draft != nil || p.previous.draft != nil {
		p.store.Drafted(p.live)
	}
}

// keep makes a pass's status the unwritten one. Without a draft of its own it takes the one that the hub hears now, so that the hub
// never goes back to an older status. That is not always the draft that the pass began with, which a write may have ended or withdrawn.
func (c *Composer) keep(id manifest.ID, s *status, draft []byte) {
	for {
		old, next := c.loadUnwritten(id), *s
		next.draft, next.refused = draft, false
		if old == nil || old.uid != s.uid {
			c.unwritten.Store(id, &next)
			return
		}
		if next.refused = old.refused; draft == nil || old.refused {
			next.draft = old.draft
		}
		if c.unwritten.CompareAndSwap(id, old, &next) {
			return
		}
	}
}

// mayDraft reports whether the hub may hear of a status before the composite shows it. That is so only if the next composer could
// work out the same status, so not with an inventory that a sweep would not restore, nor for templates, which tell each other things.
// A new digest is drafted only under load, so that otherwise a claim is never ahead of its composite.
func (p *pass) mayDraft(s, stored *status) bool {
	return p.binding.Depth == 0 && p.live.GVK != v1alpha1.TemplateInstanceKind && !p.live.Deleting() && !s.refused && p.store.DraftsAreRead() &&
		(p.previous.draft != nil || p.Load.Busy() || s.Hubsync.Digest == stored.Hubsync.Digest) &&
		(slices.Equal(s.Hubsync.Inventory, stored.Hubsync.Inventory) || p.inventory.sweepable())
}

// summary is the status without its inventory, in the API server's own encoding, or nil if it has none.
func (s *status) summary() []byte {
	short := *s
	short.Hubsync.Inventory = nil
	whole, err := short.whole()
	if err != nil {
		return nil
	}
	text, _ := json.Marshal(whole)
	return text
}

func (c *Composer) draft(live *kube.Object) []byte {
	if s := c.loadUnwritten(live.ID()); s != nil && s.uid == live.UID {
		return s.draft
	}
	return nil
}

// inTurn returns a writer of statuses that waits before each.
func (c *Composer) inTurn(wait func(ctx context.Context, due time.Time)) work.Func[manifest.ID] {
	return func(ctx context.Context, id manifest.ID) (time.Duration, error) {
		if s := c.loadUnwritten(id); s != nil {
			wait(ctx, s.due)
		}
		return c.writeStatus(ctx, id)
	}
}

func (c *Composer) writeStatus(ctx context.Context, id manifest.ID) (time.Duration, error) {
	store := c.index.Store(id.GroupKind)
	if store == nil {
		return 0, nil
	}
	// Read before the status: a writer in another queue that is ahead of this one then makes it conflict.
	live := store.Get("", id.Name)
	s := c.loadUnwritten(id)
	if s == nil || live == nil || live.UID != s.uid || live.Digest() != s.Hubsync.Digest {
		return 0, nil // another pass is due, and brings a newer status
	}
	if doc, err := composite.Read(live); err != nil || !s.equal(statusOf(live, doc)) {
		if err := c.overwrite(ctx, store, live, s); err != nil {
			if s.draft != nil && !apierrors.IsConflict(err) {
				withdrawn := *s
				withdrawn.draft, withdrawn.refused = nil, true
				c.unwritten.CompareAndSwap(id, s, &withdrawn)
				store.Drafted(live)
			}
			c.passIfChanged(store, live)
			return 0, client.IgnoreNotFound(err)
		}
	}
	if !c.unwritten.CompareAndDelete(id, s) {
		c.passIfChanged(store, live)
	} else if s.draft != nil {
		store.Drafted(live) // whoever heard of the write may have read a draft that is older than it
	}
	return 0, nil
}

// passIfChanged is for when a change may have been taken for the echo of the newest status, and was not.
func (c *Composer) passIfChanged(store *watch.Store, known *kube.Object) {
	if now := store.Get("", known.Name); now != nil && now.ResourceVersion != known.ResourceVersion {
		c.queue.Wake(known.ID())
	}
}

func (c *Composer) overwrite(ctx context.Context, store *watch.Store, live *kube.Object, s *status) error {
	whole, err := s.whole()
	if err != nil {
		return err
	}
	if s.echoless {
		c.overwriting.Store(live.ID(), live.ResourceVersion)
		defer c.overwriting.CompareAndDelete(live.ID(), live.ResourceVersion)
	}
	// The status subresource ignores a UID, so only the version keeps this off a successor.
	body := apply.Set(apply.Set(apply.Stub(live.Ref()), live.ResourceVersion, "metadata", "resourceVersion"), whole, "status")
	written, err := c.cache.Client.Send(ctx, live.Ref(), kube.Patch{Type: types.ApplyPatchType, Manager: s.manager, Subresource: "status"}, body)
	if err == nil {
		written, err = c.dropFormerStatus(ctx, written, s.manager)
	}
	if err != nil {
		return err
	}
	store.Wrote(written)
	return nil
}

// isEcho reports whether a change of a composite is the status that is being written, and needs no pass.
func (c *Composer) isEcho(before, after *kube.Object) bool {
	version, _ := c.overwriting.Load(after.ID())
	return version == before.ResourceVersion && before.SameIntent(after)
}

// dropFormerStatus frees the status fields that a member's former name keeps alive.
func (c *Composer) dropFormerStatus(ctx context.Context, live *kube.Object, manager string) (_ *kube.Object, err error) {
	for _, former := range apply.StatusManagers(live, v1alpha1.RoleCompose) {
		if former != manager {
			nothing := apply.Set(apply.Stub(live.Ref()), live.ResourceVersion, "metadata", "resourceVersion")
			if live, err = c.cache.Client.Send(ctx, live.Ref(), kube.Patch{Type: types.ApplyPatchType, Manager: former, Subresource: "status"}, nothing); err != nil {
				return nil, err
			}
		}
	}
	return live, nil
}

func (c *Composer) loadUnwritten(id manifest.ID) *status {
	stored, _ := c.unwritten.Load(id)
	s, _ := stored.(*status)
	return s
}
