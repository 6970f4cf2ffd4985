package apply

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/watch"
)

// maxAdoptionRecord keeps the record of an adopted object's fields well within the limit of annotations.
const maxAdoptionRecord = 64 << 10

// Adopted reports whether live was someone else's before.
func Adopted(live *kube.Object) bool {
	_, ok := live.Annotations[v1alpha1.AnnotationAdopted]
	return ok
}

// fieldsBeforeAdoption records which fields an object has. It is empty where that cannot be told, and then all count.
func fieldsBeforeAdoption(live *kube.Object) string {
	all := ownedByAnyone(live)
	data, err := all.ToJSON()
	if err != nil || all.Empty() || len(data) > maxAdoptionRecord {
		return ""
	}
	return string(data)
}

func (a Applier) isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == a.Manager() && isApply(entry)
}

// takeOver makes us the only owner of the fields that we declare, so that they go when we drop them.
// Controllers that apply keep their share; kubectl and those who only ever updated do not.
func (a Applier) takeOver(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	ours, changed := ownedBy(live, a.Manager()), false
	var entries []metav1.ManagedFieldsEntry
	for _, entry := range live.ManagedFields {
		yields := entry.Subresource == "" && (entry.Operation == metav1.ManagedFieldsOperationUpdate || strings.HasPrefix(entry.Manager, "kubectl"))
		if theirs := fieldsOf(entry); yields && !theirs.Intersection(ours).Empty() {
			changed = true
			rest := theirs.Difference(ours)
			data, err := rest.ToJSON()
			if err != nil {
				return nil, err
			}
			if rest.Empty() {
				continue
			}
			entry.FieldsV1 = metav1.NewFieldsV1(string(data))
		}
		entries = append(entries, entry)
	}
	if !changed {
		return live, nil
	}
	return a.Client.Edit(ctx, live.Ref(), kube.Patch{Manager: a.Manager()},
		kube.Operation{Op: "replace", Path: "/metadata/resourceVersion", Value: live.ResourceVersion},
		kube.Operation{Op: "replace", Path: "/metadata/managedFields", Value: entries})
}

// Delete deletes the very object that live is. It returns the object while that is terminating.
func (a Applier) Delete(ctx context.Context, store *watch.Store, live *kube.Object) (*kube.Object, error) {
	if live.Deleting() {
		return live, nil
	}
	terminating, err := a.Client.Delete(ctx, live.Ref(), live.UID)
	if err != nil {
		return live, Explain(live.Ref(), err)
	}
	a.Load.Delivered()
	a.History.forget(live.Owner(), live.ID())
	switch {
	case terminating == nil:
		store.Deleted(live)
	case store.Get(live.Namespace, live.Name) != nil:
		store.Wrote(terminating)
	}
	return terminating, nil
}

// Release stops managing an object and leaves it in place. One that we made stays whole, and keeps the name of
// its owner, which may take it back. One that we adopted loses the fields that we added.
func (a Applier) Release(ctx context.Context, store *watch.Store, live *kube.Object, owner types.UID) error {
	var err error
	before := live.Annotations[v1alpha1.AnnotationAdopted]
	if before != "" {
		kept, _ := extract(live.Content(), ownedBy(live, a.Manager()).Intersection(parseFields([]byte(before)))).(map[string]any)
		if metadata, _ := kept["metadata"].(map[string]any); metadata != nil {
			for _, marks := range []string{"labels", "annotations"} {
				dropOwnKeys(metadata, marks)
			}
		}
		_, err = a.Apply(ctx, live, Set(mergeStub(live.Ref(), kept), live.ResourceVersion, "metadata", "resourceVersion"))
	}
	// An adopted object that is not valid without our fields keeps them.
	if before == "" || permanent(err) {
		_, err = a.editMetadata(ctx, live, map[string]any{
			"labels":          map[string]any{v1alpha1.LabelHub: nil},
			"annotations":     map[string]any{v1alpha1.AnnotationDigest: nil, v1alpha1.AnnotationDisposal: nil},
			"ownerReferences": withoutOwner(live, owner),
		})
	}
	if err != nil {
		return Explain(live.Ref(), err)
	}
	store.Deleted(live)
	return nil
}

// HandOver gives an object, as it is, to another owner of the same hub and role.
func (a Applier) HandOver(ctx context.Context, store *watch.Store, live *kube.Object, from types.UID, to string) error {
	updated, err := a.editMetadata(ctx, live, map[string]any{
		"annotations":     map[string]any{v1alpha1.AnnotationOwner: to, v1alpha1.AnnotationDigest: "handed over" + seal(live.ID())},
		"ownerReferences": withoutOwner(live, from),
	})
	if err != nil {
		return Explain(live.Ref(), err)
	}
	store.Wrote(updated)
	return nil
}

// Remark puts the marks back on an object of ours that is not to be applied, as no watch would show it otherwise.
func (a Applier) Remark(ctx context.Context, store *watch.Store, live *kube.Object, owner string) (*kube.Object, error) {
	if live.Labels[v1alpha1.LabelHub] == a.Hub && live.Owner() == owner {
		return live, nil
	}
	updated, err := a.editMetadata(ctx, live, map[string]any{
		"labels":      map[string]any{v1alpha1.LabelHub: a.Hub},
		"annotations": map[string]any{v1alpha1.AnnotationOwner: owner, v1alpha1.AnnotationDigest: cmp.Or(live.Digest(), "taken back"+seal(live.ID()))},
	})
	if err != nil {
		return live, Explain(live.Ref(), err)
	}
	store.Wrote(updated)
	return updated, nil
}

// OwnedBy reports whether live has an owner reference to the object with that UID.
func OwnedBy(live *kube.Object, owner types.UID) bool {
	return slices.ContainsFunc(live.OwnerReferences, func(r metav1.OwnerReference) bool { return r.UID == owner })
}

// OwnerReference returns the reference to owner, as a manifest holds it.
func OwnerReference(owner *kube.Object, controller bool) map[string]any {
	return map[string]any{"apiVersion": owner.GVK.GroupVersion().String(), "kind": owner.GVK.Kind, "name": owner.Name, "uid": string(owner.UID), "controller": controller}
}

// ControlledByAnother reports whether live, which may be nil, has a controller with another UID.
func ControlledByAnother(live *kube.Object, owner types.UID) bool {
	if live == nil {
		return false
	}
	controller := metav1.GetControllerOfNoCopy(&live.ObjectMeta)
	return controller != nil && controller.UID != owner
}

// MarkDisposal makes an object say what becomes of it, with no request if it does:
// only one that may simply be deleted follows its owner to the garbage collector.
func (a Applier) MarkDisposal(ctx context.Context, store *watch.Store, live, owner *kube.Object, disposal v1alpha1.Disposal) (*kube.Object, error) {
	collected, protected := disposal == v1alpha1.DisposeDelete, disposal == v1alpha1.DisposeProtect
	if OwnedBy(live, owner.UID) == collected && (live.Annotations[v1alpha1.AnnotationDisposal] != "") == protected {
		return live, nil
	}
	owners, annotations := withoutOwner(live, owner.UID), map[string]any{v1alpha1.AnnotationDisposal: nil}
	if collected {
		owners = append(owners, OwnerReference(owner, !ControlledByAnother(live, owner.UID)))
	}
	if protected {
		annotations[v1alpha1.AnnotationDisposal] = string(disposal)
	}
	updated, err := a.editMetadata(ctx, live, map[string]any{"ownerReferences": owners, "annotations": annotations})
	if err != nil {
		return live, Explain(live.Ref(), err)
	}
	store.Wrote(updated)
	return updated, nil
}

// RemoveFinalizer lets an object go.
func (a Applier) RemoveFinalizer(ctx context.Context, store *watch.Store, live *kube.Object, finalizer string) error {
	rest := slices.DeleteFunc(slices.Clone(live.Finalizers), func(f string) bool { return f == finalizer })
	if len(rest) == len(live.Finalizers) {
		return nil
	}
	updated, err := a.editMetadata(ctx, live, map[string]any{"finalizers": rest})
	switch {
	case err != nil:
		return Explain(live.Ref(), err)
	case len(rest) == 0:
		store.Deleted(live)
	default:
		store.Wrote(updated)
	}
	return nil
}

// WriteStatus replaces the status of the very object that live is, on the hub.
func WriteStatus[T any](ctx context.Context, client *kube.Client, live *kube.Object, status T) (*kube.Object, error) {
	return client.Edit(ctx, live.Ref(), kube.Patch{Manager: v1alpha1.HubFieldManager, Subresource: "status"},
		kube.Operation{Op: "test", Path: "/metadata/uid", Value: live.UID},
		kube.Operation{Op: "add", Path: "/status", Value: status})
}

// editMetadata is for changes that must need no intent. They hold for the very version that live is, or not at all.
func (a Applier) editMetadata(ctx context.Context, live *kube.Object, metadata map[string]any) (*kube.Object, error) {
	metadata["resourceVersion"] = live.ResourceVersion
	return a.Client.Send(ctx, live.Ref(), kube.Patch{Type: types.MergePatchType, Manager: a.Manager()}, map[string]any{"metadata": metadata})
}

func withoutOwner(live *kube.Object, owner types.UID) []map[string]any {
	rest := []map[string]any{}
	for _, reference := range live.OwnerReferences {
		if m, err := kube.ToManifest(&reference); err == nil && reference.UID != owner {
			rest = append(rest, m)
		}
	}
	return rest
}

func dropOwnKeys(metadata map[string]any, field string) {
	entries, _ := metadata[field].(map[string]any)
	maps.DeleteFunc(entries, func(key string, _ any) bool { return strings.HasPrefix(key, v1alpha1.KeyPrefix) })
	if len(entries) == 0 {
		delete(metadata, field)
	}
}
