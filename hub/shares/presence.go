package shares

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/fence"
	"hubsync.dev/hubsync/sync/kube"
)

// presence renews this replica's Lease, and begins a term whenever that comes into force.
type presence struct {
	*Shares
	// id is new for each Lease, as others may at any time delete the locks of one that has lost its holder.
	id      string
	created bool
	failing bool
}

func (p *presence) run(ctx context.Context) error {
	log := logr.FromContextOrDiscard(ctx)
	err := wait.PollUntilContextCancel(ctx, RenewInterval(p.duration), true, func(ctx context.Context) (bool, error) {
		sent := time.Now()
		err := p.renew(ctx)
		switch t := p.term.Load(); {
		case err == nil:
			p.extend(sent.Add(inForce(p.duration)))
		case t == nil && apierrors.IsForbidden(err):
			return false, fmt.Errorf(`replicas share the members through Leases in %s; run "hubsync install" again for the rights to them: %w`, v1alpha1.SystemNamespace, err)
		case !p.failing && ctx.Err() == nil:
			log.Error(err, "Cannot renew this replica's Lease")
		}
		p.failing = err != nil
		return false, nil
	})
	if wait.Interrupted(err) {
		return nil
	}
	return err
}

func (p *presence) renew(ctx context.Context) error {
	// One request that hangs must leave time for another.
	ctx, cancel := context.WithTimeout(ctx, inForce(p.duration)/2)
	defer cancel()
	if p.id == "" {
		host, _ := os.Hostname() // the pod's name; it is only there for people
		p.id = host + "_" + rand.String(8)
	}
	name := replicaName(p.id)
	if !p.created {
		m := apply.Set(apply.Stub(leaseRef(name)), "", "metadata", "annotations", v1alpha1.AnnotationUnreachable)
		// A conflict is with an earlier try, whose reply was lost.
		if err := p.create(ctx, m, sortReplica, p.id); err != nil && !apierrors.IsConflict(err) {
			return err
		}
		p.created = true
	}
	err := p.edit(ctx, name,
		kube.Operation{Op: "test", Path: holderPath, Value: p.id},
		kube.Operation{Op: "add", Path: "/spec/renewTime", Value: now()},
		kube.Operation{Op: "add", Path: "/metadata/annotations/" + strings.ReplaceAll(v1alpha1.AnnotationUnreachable, "/", "~1"), Value: p.spared()},
	)
	if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
		if t := p.term.Load(); t != nil {
			t.fence.End()
		}
		p.id, p.created = "", false
		return fmt.Errorf("the Lease %s has run out or was deleted, so this replica joins anew: %w", name, err)
	}
	return err
}

func (p *presence) extend(until time.Time) {
	if t := p.term.Load(); t != nil && t.fence.Extend(until) {
		return
	}
	f := fence.New()
	if f.Holder = p.id; f.Extend(until) {
		p.term.Store(&term{Shares: p.Shares, id: p.id, fence: f})
		p.begun.Poke()
	}
}

// spared lists the members that this replica asks to be spared.
func (p *presence) spared() string {
	var names []string
	for name, until := range p.unreachable.Range {
		if time.Now().Before(until.(time.Time)) {
			names = append(names, name.(string))
		} else {
			p.unreachable.CompareAndDelete(name, until)
		}
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}

// resign frees all of this replica's members with one write. Its composers must have ended.
func (p *presence) resign(ctx context.Context) {
	if !p.created {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainLimit)
	defer cancel()
	if err := p.vacate(ctx, replicaName(p.id), holderPath, p.id); err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot give up this replica's Lease, so its members move when that runs out", "replica", p.id)
	}
}
