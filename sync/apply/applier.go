package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// IfAbsent turns an apply into "create if absent": the server ignores a resourceVersion
// when it creates, and finds this one, which no object has, stale when it does not.
func IfAbsent(m map[string]any) map[string]any {
	return Set(m, "9223372036854775807", "metadata", "resourceVersion")
}

// ErrStale means that the object has changed since it was read. A retry mends it.
var ErrStale = fmt.Errorf("the object has changed: %w", problem.ErrPending)

// Applier writes to one cluster in one role.
type Applier struct {
	Client *kube.Client
	Hub    string
	// Member and Role give the field manager. On the hub both are empty.
	Member  string
	Role    v1alpha1.Role
	History *History
	Load    *work.Load
}

// OnHub returns an applier for the hub's own cluster, with a history of its own.
func OnHub(client *kube.Client, hub string) Applier {
	return Applier{Client: client, Hub: hub, History: NewHistory()}
}

// Manager is the applier's field manager.
func (a Applier) Manager() string {
	if a.Role == "" {
		return v1alpha1.HubFieldManager
	}
	return a.Role.FieldManager(a.Member)
}

// Target is an object to bring in line.
type Target struct {
	Ref   manifest.Ref
	Owner string
	// Intent gives what is wanted, given the live object, which is nil before creation.
	Intent func(live *kube.Object) (*Intent, error)

	// Store is the watch that shows the object once it is ours. It is told of each write.
	Store *watch.Store
	// Live is used where Store does not have the object.
	Live *kube.Object
	// UID is that of the object which the owner is known to have, if any.
	UID types.UID
	// Adopt allows taking over an object that nobody has claimed.
	Adopt bool
	// NoCreate and NoUpdate forbid those writes.
	NoCreate, NoUpdate bool
}

// Fixed returns the target for an intent that does not depend on the live object.
func Fixed(in *Intent, store *watch.Store) Target {
	return Target{Ref: in.Ref, Owner: in.Owner(), Store: store, Intent: func(*kube.Object) (*Intent, error) { return in, nil }}
}

// applied records the reply to an apply, which needs no look for drift. The watch may have brought that version first.
func (t Target) applied(reply *kube.Object, in *Intent) {
	reply.MarkVerified(in.Digest)
	t.Store.Wrote(reply)
	if shown := t.Store.Get(reply.Namespace, reply.Name); shown != nil && shown.UID == reply.UID && shown.ResourceVersion == reply.ResourceVersion {
		shown.MarkVerified(in.Digest)
	}
}

// Result is what Ensure leaves behind. It is meaningful beside an error too.
type Result struct {
	// Object is the live object if it is ours.
	Object *kube.Object
	// Foreign is the live object if it is not.
	Foreign *kube.Object
	// Wrote is true if an apply was accepted.
	Wrote bool
	// Unsure is true if a request to create the object got no clear answer.
	Unsure bool
}

// Owns reports whether live belongs to owner. Marks alone prove nothing, as people copy them:
// the object must have the known UID, or have been applied by us.
func (a Applier) Owns(live *kube.Object, owner string, known types.UID) bool {
	if hub, ok := live.Labels[v1alpha1.LabelHub]; ok && hub != a.Hub && live.UID != known {
		return false
	}
	// The API server drops the managedFields of a composite that no longer fits its schema, until sync has put them back.
	applied := len(Managers(live, a.Role)) > 0 || (a.Role == v1alpha1.RoleSync && len(live.ManagedFields) == 0 && !Copied(live))
	switch live.Owner() {
	case owner:
		// A backup of the hub is loaded under any manager, and has only the marks to go by.
		return applied || live.UID == known || a.Role == ""
	case "":
		// What sync writes has its owner's identity in its name.
		return live.UID == known || (applied && a.Role == v1alpha1.RoleSync)
	}
	return false
}

// Ensure makes the object match its intent, with no request if it does. Errors are Problems or ErrStale.
func (a Applier) Ensure(ctx context.Context, t Target) (Result, error) {
	live := t.Store.Get(t.Ref.Namespace, t.Ref.Name)
	if live == nil {
		live = t.Live
	}
	if live == nil {
		result, err := a.create(ctx, t)
		if !errors.Is(err, errExists) {
			return result, err
		}
		if live, err = a.Client.Get(ctx, t.Ref); err != nil {
			return Result{}, a.History.of(t).failed(t.Ref, nil, nil, err)
		} else if live == nil {
			return Result{}, ErrStale
		}
	}
	ours := a.Owns(live, t.Owner, t.UID)
	if !ours && (!t.Adopt || t.NoUpdate || Claimed(live) || live.Deleting()) {
		return Result{Foreign: live}, a.conflict(live)
	}
	if live.Deleting() {
		return Result{Object: live}, problem.New(v1alpha1.ReasonWaiting, "%s is being deleted, and is made again once it is gone%s", t.Ref, Finalizers(live))
	}
	if !ours {
		result, err := a.update(ctx, t, live, true)
		if !result.Wrote {
			result = Result{Foreign: live}
		}
		return result, err
	}
	return a.update(ctx, t, live, false)
}

var errExists = errors.New("the object exists")

func (a Applier) create(ctx context.Context, t Target) (Result, error) {
	if t.NoCreate {
		return Result{}, problem.New(v1alpha1.ReasonWaiting, "%s does not exist, and its managementPolicies do not allow creating it", t.Ref)
	}
	in, err := t.Intent(nil)
	if err != nil {
		return Result{}, err
	}
	past := a.History.of(t)
	if err := past.refusal(in, nil); err != nil {
		return Result{}, err
	}
	if err := past.backoff(); err != nil && t.UID != "" {
		return Result{}, err
	}
	body := in.Manifest
	if in.initial != nil {
		body = in.initial
	}
	created, err := a.send(ctx, t.Ref, IfAbsent(body))
	if apierrors.IsConflict(err) {
		return Result{}, errExists
	}
	if err != nil {
		return Result{Unsure: !refused(err)}, past.failed(t.Ref, in, nil, err)
	}
	t.applied(created, in)
	if t.UID != "" {
		past.repaired(ctx, t.Ref, "", "")
	}
	return Result{Object: created, Wrote: true}, past.succeeded()
}

func (a Applier) update(ctx context.Context, t Target, live *kube.Object, adopting bool) (Result, error) {
	result, past := Result{Object: live}, a.History.of(t)
	if t.NoUpdate {
		marked, err := a.Remark(ctx, t.Store, live, t.Owner)
		return Result{Object: marked}, err
	}
	in, err := t.Intent(live)
	if err != nil {
		return result, err
	}
	var moved drift
	if !adopting && live.Digest() == in.Digest {
		if !live.Verified(in.Digest) {
			moved = driftOf(in, live, a.Manager())
		}
		// Empty maps that someone keeps dropping are not worth a fight.
		if len(moved.lost) == 0 || (!moved.substantial && past.contested()) {
			live.MarkVerified(in.Digest)
			return result, past.succeeded()
		}
		if err := past.backoff(); err != nil {
			return result, err
		}
	}
	if err := past.refusal(in, live); err != nil {
		return result, err
	}
	updated, err := a.overwrite(ctx, in, live, adopting)
	if err != nil {
		return result, past.failed(t.Ref, in, live, err)
	}
	t.applied(updated, in)
	if len(moved.lost) > 0 && updated.ResourceVersion != live.ResourceVersion {
		field, manager := moved.culprit()
		past.repaired(ctx, t.Ref, field, manager)
	}
	return Result{Object: updated, Wrote: true}, past.succeeded()
}

// overwrite applies an intent to the very object that live is.
func (a Applier) overwrite(ctx context.Context, in *Intent, live *kube.Object, adopting bool) (*kube.Object, error) {
	body := in.keepingIgnored(live, a.Manager())
	// What goes by the live object's fields must not miss a change to them.
	if len(in.ignore) > 0 || adopting {
		body = Set(body, live.ResourceVersion, "metadata", "resourceVersion")
	}
	before, adopted := live.Annotations[v1alpha1.AnnotationAdopted]
	if adopting {
		before, adopted = fieldsBeforeAdoption(live), true
	}
	if adopted {
		body = Set(body, before, "metadata", "annotations", v1alpha1.AnnotationAdopted)
	}
	updated, err := a.Apply(ctx, live, body)
	if err == nil && (adopted || !slices.ContainsFunc(live.ManagedFields, a.isOurs)) {
		return a.takeOver(ctx, updated)
	}
	return updated, err
}

// Apply sends body as the applier's whole intent for an object that exists, whoever owns it.
func (a Applier) Apply(ctx context.Context, live *kube.Object, body map[string]any) (*kube.Object, error) {
	body = Set(body, string(live.UID), "metadata", "uid")
	updated, err := a.applyEmptying(ctx, live, body)
	if err != nil {
		return nil, err
	}
	// A member's former name keeps alive the fields that were applied under it.
	for _, former := range Managers(updated, a.Role) {
		if former != a.Manager() {
			nothing := Set(Stub(live.Ref()), string(live.UID), "metadata", "uid")
			if updated, err = a.Client.Send(ctx, live.Ref(), kube.Patch{Type: types.ApplyPatchType, Manager: former}, nothing); err != nil {
				return nil, err
			}
		}
	}
	return updated, nil
}

// Share makes body the applier's part of an object that another role owns. It writes only if that part differs.
func (a Applier) Share(ctx context.Context, store *watch.Store, live *kube.Object, body map[string]any) (*kube.Object, error) {
	wanted := mergeStub(live.Ref(), body)
	if len(body) == 0 && len(Managers(live, a.Role)) == 0 {
		return live, nil
	}
	if has, _ := extract(live.Content(), ownedBy(live, a.Manager())).(map[string]any); len(body) > 0 && contains(has, body) && contains(body, has) {
		return live, nil
	}
	data, err := kube.Encode(wanted)
	if err != nil {
		return live, err
	}
	// Having to send the same part again is a repair.
	past, digest := a.History.of(Target{Ref: live.Ref(), Owner: a.Manager()}), manifest.Hash(string(live.UID), string(data))
	var moved drift
	if past.shared == digest {
		if err := past.backoff(); err != nil {
			return live, err
		}
		moved = driftOf(Restore(wanted), live, a.Manager())
	}
	updated, err := a.Apply(ctx, live, wanted)
	if err != nil {
		return live, Explain(live.Ref(), err)
	}
	store.Wrote(updated)
	if past.shared = digest; len(moved.lost) > 0 {
		field, manager := moved.culprit()
		past.repaired(ctx, live.Ref(), field, manager)
	}
	past.save()
	return updated, nil
}

func (a Applier) send(ctx context.Context, ref manifest.Ref, body map[string]any) (*kube.Object, error) {
	o, err := a.Client.Send(ctx, ref, kube.Patch{Type: types.ApplyPatchType, Manager: a.Manager()}, body)
	if err == nil {
		a.Load.Delivered()
	}
	return o, err
}

// mergeStub returns part with the fields that name an object.
func mergeStub(ref manifest.Ref, part map[string]any) map[string]any {
	m := Set(Set(part, ref.GroupVersion().String(), "apiVersion"), ref.Kind, "kind")
	if ref.Namespace != "" {
		m = Set(m, ref.Namespace, "metadata", "namespace")
	}
	return Set(m, ref.Name, "metadata", "name")
}

// Claimed reports whether some hubsync manages live now. One that was released is not claimed.
func Claimed(live *kube.Object) bool {
	return live.Owner() != "" && live.Digest() != "" && len(Managers(live, v1alpha1.RoleCompose))+len(Managers(live, v1alpha1.RoleSync)) > 0
}

// conflict says whose live is. It names no owner, which may be another tenant's.
func (a Applier) conflict(live *kube.Object) error {
	switch hub, marked := live.Labels[v1alpha1.LabelHub]; {
	case marked && hub != a.Hub:
		return problem.New(v1alpha1.ReasonConflict, "%s belongs to the hub %q; remove it there, or use another name", live.Ref(), hub)
	case Claimed(live):
		return problem.New(v1alpha1.ReasonConflict, "%s belongs to another claim or template, which its annotation %s names; use another name", live.Ref(), v1alpha1.AnnotationOwner)
	case a.Role == v1alpha1.RoleCompose:
		return problem.New(v1alpha1.ReasonConflict, "%s exists and is not this composite's; delete it, use another name, or set ifExists: Adopt", live.Ref())
	}
	return problem.New(v1alpha1.ReasonConflict, "%s exists and was not made by hubsync for this; delete it, or use another name", live.Ref())
}

// Finalizers is the end of a message about an object that is being deleted.
func Finalizers(live *kube.Object) string {
	if len(live.Finalizers) == 0 {
		return ""
	}
	return "; it waits for the finalizers " + problem.List(live.Finalizers)
}
