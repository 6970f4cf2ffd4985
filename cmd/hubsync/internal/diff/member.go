package diff

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/forecast"
	"hubsync.dev/hubsync/cmd/hubsync/internal/reach"
	"hubsync.dev/hubsync/cmd/hubsync/internal/sandbox"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/member/composer"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/render"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// member is hubsync's own delivery and composer, at work in a sandbox.
type member struct {
	box      *sandbox.Box
	compared comparison
	direct   *deliver.Direct
	composer *composer.Preview
}

// compareMember fills in the results of one member's jobs.
func (o *options) compareMember(ctx context.Context, hub *subject.Hub, planned *forecast.Hub, name string, jobs []*job) {
	for _, j := range jobs {
		if why := j.after.Why; why != nil {
			j.result.Notes = []note{{Reason: why.Reason, Message: why.Message}}
		}
	}
	if jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return j.after.Bundle == nil }); len(jobs) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m, err := o.open(ctx, hub, planned, name)
	if err != nil {
		for _, j := range jobs {
			j.result.Notes = []note{{Reason: "NotCompared", Failure: true, Message: fmt.Sprintf("%v; pass --member-kubeconfig %s=FILE, or --rendered", err, name)}}
		}
		return
	}
	for _, j := range jobs {
		if b := j.before.Bundle; m.compared == comparedRendered && b != nil && b.Action == v1alpha1.ActionApply {
			if slices.ContainsFunc(m.carryOut(ctx, b), func(n note) bool { return n.Failure }) {
				j.result.Notes = []note{{Reason: "Incomplete", Message: "what is on the hub now cannot be rendered in full, so what exists may show as added"}}
			}
		}
	}
	m.box.Take()
	for _, j := range jobs {
		if j.part == backdrop {
			continue
		}
		j.result.Compared, j.result.Notes = m.compared, append(j.result.Notes, m.carryOut(ctx, j.after.Bundle)...)
		j.result.Changes = memberChanges(m.box.Take(), m.compared)
	}
}

func (o *options) open(ctx context.Context, hub *subject.Hub, planned *forecast.Hub, name string) (*member, error) {
	registered := planned.Fleet.Get(name)
	if registered == nil {
		return nil, errors.New("its MemberCluster is gone")
	}
	m, config, mode := &member{compared: comparedRendered}, hub.Config, sandbox.Empty
	if !o.rendered {
		switch live, err := o.members.Config(ctx, hub, registered.MemberCluster); {
		case err == nil:
			m.compared, config, mode = comparedLive, live, sandbox.DryRun
		case !errors.Is(err, reach.ErrNoCredential):
			return nil, err
		}
	}
	var err error
	if m.box, err = sandbox.New(config, mode); err != nil {
		return nil, err
	}
	cache := watch.NewCache(ctx, m.box.Client)
	m.direct = deliver.NewDirect(cache, planned.Name, name, &work.Load{}, deliver.Listener{Changed: func(manifest.ID) {}, Listed: func() {}})
	m.composer = composer.NewPreview(cache, planned.Name, func(objects []*render.Object) error { return m.assumeKinds(ctx, objects) })
	return m, nil
}

// assumeKinds takes a member that cannot be asked to serve whatever is rendered for it.
func (m *member) assumeKinds(ctx context.Context, objects []*render.Object) error {
	defined := map[schema.GroupKind]bool{}
	for _, o := range objects {
		if o.Ref.GroupKind() == manifest.CRDKind.GroupKind() {
			defined[composite.KindOfCRD(o.Manifest)] = true
		}
	}
	for _, o := range objects {
		if !defined[o.Ref.GroupKind()] && m.box.Assume(ctx, o.Ref.GroupVersionKind, o.Ref.Namespace != "") {
			return problem.ErrPending
		}
	}
	return nil
}

// carryOut delivers and composes until nothing changes any more, and returns what stands in the way then.
func (m *member) carryOut(ctx context.Context, b *deliver.Bundle) (notes []note) {
	var findings []composer.Finding
	err := forecast.Settle(ctx, m.box, func() (err error) {
		if b.Action == v1alpha1.ActionApply && len(b.Parts) == 0 && m.box.Assume(ctx, b.Composite.Ref.GroupVersionKind, false) {
			return problem.ErrPending // the member composes this kind by itself
		}
		if _, err = m.direct.Sync(ctx, b); err == nil {
			findings, err = m.composer.Compose(ctx, b.Composite.Ref.ID())
		}
		return err
	})
	if fault := problem.From(err, v1alpha1.ReasonApplyFailed); fault != nil {
		return []note{{Reason: fault.Reason, Message: fault.Message, Failure: true}}
	}
	for _, f := range findings {
		notes = append(notes, note{Resource: f.Name, Reason: f.Reason, Message: f.Message, Failure: f.Failure})
	}
	return notes
}
