package revisions

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// history lists a source's revisions by number. One that is published already stays the same value, with all that was prepared of it.
func (r *reconciler) history(ctx context.Context, key v1alpha1.Source) ([]*catalog.Revision, error) {
	var all v1alpha1.CompositionRevisionList
	if err := r.client.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	published := cmp.Or(r.Catalog.View().Sources[key], &catalog.Source{})
	history := r.historyIn(all.Items, key, published)
	// The cache may lag behind our own last write, and a broken edit must not send claims back to the revision before.
	if latest := published.Latest(); latest != nil && !slices.ContainsFunc(history, func(h *catalog.Revision) bool { return h.Name == latest.Name }) {
		return history, r.confirmGone(ctx, latest)
	}
	return history, nil
}

func (r *reconciler) historyIn(all []v1alpha1.CompositionRevision, key v1alpha1.Source, published *catalog.Source) (history []*catalog.Revision) {
	for i := range all {
		stored := all[i]
		if stored.Spec.Source != key || stored.Labels[v1alpha1.LabelPart] != "" || stored.DeletionTimestamp != nil {
			continue
		}
		revision := published.Find(stored.Name)
		if revision == nil || revision.UID != stored.UID || revision.Generation < stored.Generation {
			revision = catalog.NewRevision(r.Hub, &stored)
		}
		history = append(history, revision)
	}
	slices.SortFunc(history, byNumber)
	return history
}

func byNumber(a, b *catalog.Revision) int {
	return cmp.Or(cmp.Compare(a.Spec.Revision, b.Spec.Revision), cmp.Compare(a.Name, b.Name))
}

func (r *reconciler) confirmGone(ctx context.Context, revision *catalog.Revision) error {
	live, err := r.Watches.Client.Get(ctx, manifest.Ref{GroupVersionKind: v1alpha1.CompositionRevisionKind, Name: revision.Name})
	if err == nil && live != nil && !live.Deleting() {
		return apply.ErrStale
	}
	return err
}

// revise returns the history with the source's present content at its end. After an error it is as before.
func (r *reconciler) revise(ctx context.Context, pass *watch.Pass[string], s source, history []*catalog.Revision) ([]*catalog.Revision, error) {
	draft, err := r.draft(ctx, pass, s)
	if err != nil {
		return history, err
	}
	at := slices.IndexFunc(history, func(h *catalog.Revision) bool { return h.Name == draft.Name })
	if at >= 0 && at == len(history)-1 {
		return history, nil
	}
	draft.Spec.Revision = 1
	if len(history) > 0 {
		draft.Spec.Revision += history[len(history)-1].Spec.Revision
	}
	if _, err := catalog.NewRevision(r.Hub, draft).Prepared(); err != nil {
		return history, problem.New(v1alpha1.ReasonInvalid, "%v", err)
	}
	if at < 0 {
		err = r.client.Create(ctx, draft, client.FieldOwner(v1alpha1.HubFieldManager))
	} else {
		old, number := history[at].CompositionRevision, draft.Spec.Revision
		draft = old.DeepCopy()
		draft.Spec.Revision = number
		err = r.client.Patch(ctx, draft, client.MergeFrom(old), client.FieldOwner(v1alpha1.HubFieldManager))
	}
	if apierrors.IsAlreadyExists(err) {
		return history, apply.ErrStale
	}
	if err != nil {
		return history, apply.Explain(manifest.Ref{GroupVersionKind: v1alpha1.CompositionRevisionKind, Name: draft.Name}, err)
	}
	if at < 0 && len(history) > 0 {
		r.outgrown.Store(s.key.Name, true)
	}
	return r.endingWith(history, draft), nil
}

func (r *reconciler) endingWith(history []*catalog.Revision, last *v1alpha1.CompositionRevision) []*catalog.Revision {
	history = slices.DeleteFunc(slices.Clone(history), func(h *catalog.Revision) bool { return h.Name == last.Name })
	return append(history, catalog.NewRevision(r.Hub, last))
}

// retrim is how often revisions that are still in use are looked at again. That takes no request.
const retrim = 5 * time.Second

// trim deletes the revisions before the last keep that nothing uses.
func (r *reconciler) trim(ctx context.Context, name string, history []*catalog.Revision, keep int) (ctrl.Result, error) {
	if _, outgrown := r.outgrown.Load(name); !outgrown || len(history) <= keep {
		r.outgrown.Delete(name)
		return ctrl.Result{}, nil
	}
	used, unknown := r.InUse()
	var errs []error
	for _, old := range history[:len(history)-keep] {
		if unknown == nil && !used[old.Name] {
			errs = append(errs, client.IgnoreNotFound(r.client.Delete(ctx, old.DeepCopy(), client.Preconditions{UID: &old.UID})))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: retrim}, nil
}
