package drain

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/watch"
)

// lookInterval is how often the watched objects are looked at. That takes no request.
const lookInterval = 200 * time.Millisecond

// await follows the moves, and tells of each step. Its error says why the drain is not finished.
func await(ctx context.Context, hub *subject.Hub, r *report, progress io.Writer) error {
	watches := watch.NewHolds(watch.NewCache(ctx, hub.Client), func(struct{}) {}, nil).Begin(struct{}{})
	moving := slices.DeleteFunc(slices.Clone(r.Items), func(it *item) bool { return it.State != moves })
	for done := 0; ; {
		for _, it := range moving {
			store, err := watches.Store(kube.Selection{GVK: it.ref.GroupVersionKind})
			if err != nil || it.State == moved {
				continue
			}
			was, why := it.State, it.Why
			it.observe(store.Get(it.ref.Namespace, it.ref.Name), r.Member)
			if it.State == moved {
				done++
				output.Tell(progress, "[%d/%d] %s has left", done, len(moving), it.Object)
			} else if it.Why != "" && (it.State != was || it.Why != why) {
				output.Tell(progress, "[%d/%d] %s: %s", done, len(moving), it.Object, it.Why)
			}
		}
		has := func(s state) bool { return slices.ContainsFunc(r.Items, func(it *item) bool { return it.State == s }) }
		switch {
		case has(moves):
		case has(held):
			return errors.New("some removals wait for approval")
		case has(stuck):
			return errors.New("some cannot move")
		default:
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(lookInterval):
		}
	}
}

// observe takes an item's state from its object, which is nil if it has been deleted.
func (it *item) observe(o *kube.Object, member string) {
	if o == nil || !isOn(o, member) {
		it.State, it.Why = moved, ""
		return
	}
	status, _ := subject.Status(o) // one that cannot be read has no news
	it.State, it.Why = moves, ""
	for _, c := range status.Clusters {
		// What keeps the new member from being ready is what the old one waits for.
		if !c.Ready && (slices.Contains(it.To, c.Name) || (c.Name == member && it.Why == "")) {
			it.Why = c.Name + ": " + c.Message
		}
	}
	if slices.ContainsFunc(status.HeldRemovals, func(h v1alpha1.HeldRemoval) bool {
		return h.Cluster == member && !composite.Approves(composite.OrderOf(o), h.ID)
	}) {
		it.State, it.Why = held, "a protected object waits for: hubsync approve "+subject.Args(o.ID())
	}
}
