package diff

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// edit is an object of the hub as it is, which is nil for a new one, and as applying a document would leave it.
type edit struct{ live, edited *kube.Object }

func dryRunAll(ctx context.Context, hub *subject.Hub, documents []manifest.Document, warnings io.Writer) ([]edit, error) {
	kinds, err := hub.Kinds(ctx, subject.Placed|subject.Compositions)
	if err != nil {
		return nil, err
	}
	var edits []edit
	for _, d := range documents {
		ref := manifest.RefOf(d.Object)
		i := slices.IndexFunc(kinds, func(k subject.Kind) bool { return k.GroupKind() == ref.GroupKind() })
		if i < 0 {
			output.Tell(warnings, "warning: %s: %s is left out, as it is no Composition, ClusterTemplate or claim of a kind that the hub serves", d.Position(), ref)
			continue
		}
		if kinds[i].Sort != subject.Claims {
			ref.Namespace = ""
		} else if ref.Namespace == "" {
			ref.Namespace = hub.Namespace
		}
		e, err := dryRun(ctx, hub, ref, d.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", d.Position(), ref, err)
		}
		edits = append(slices.DeleteFunc(edits, func(other edit) bool { return other.edited.ID() == ref.ID() }), e)
	}
	if len(edits) == 0 {
		return nil, errors.New("the files hold no claim, Composition or ClusterTemplate; a new claim kind needs its ClaimDefinition applied first")
	}
	return edits, nil
}

// dryRun applies a document in the way that its object was last applied, so that the fields which it drops go.
func dryRun(ctx context.Context, hub *subject.Hub, ref manifest.Ref, document map[string]any) (e edit, err error) {
	if e.live, err = hub.Get(ctx, ref); err != nil {
		return e, err
	}
	given := (&object{Object: document}).GetAnnotations()
	document = manifest.Strip(document)
	for _, key := range []string{v1alpha1.AnnotationPaused, v1alpha1.AnnotationApprove, v1alpha1.AnnotationAbandon} {
		if value, set := given[key]; set {
			document = apply.Set(document, value, "metadata", "annotations", key)
		}
	}
	if ref.Namespace != "" {
		document = apply.Set(document, ref.Namespace, "metadata", "namespace")
	}
	manager, serverSide := applierOf(e.live)
	// Only a server-side apply refuses a misspelt field, so it is tried in any case.
	e.edited, err = hub.Send(ctx, ref, kube.Patch{Type: types.ApplyPatchType, Manager: manager, DryRun: true}, document)
	if serverSide || (err != nil && !apierrors.IsInvalid(err)) {
		return e, err
	}
	// kubectl's document always has this annotation. Without any, the patch would remove all, the hub's decision too.
	if applied := e.live.Annotations[corev1.LastAppliedConfigAnnotation]; applied != "" {
		document = apply.Set(document, applied, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	}
	wanted, wantedErr := kube.Encode(document)
	current, currentErr := kube.Encode(e.live.Content())
	patch, patchErr := jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(e.live.Annotations[corev1.LastAppliedConfigAnnotation]), wanted, current)
	if err := errors.Join(wantedErr, currentErr, patchErr); err != nil {
		return e, err
	}
	e.edited, err = hub.Patch(ctx, ref, kube.Patch{Type: types.MergePatchType, Manager: manager, DryRun: true, Body: patch})
	return e, err
}

// applierOf returns who last applied an object's spec on the server side. If nobody has, it is kubectl on the client side.
func applierOf(live *kube.Object) (manager string, serverSide bool) {
	if live == nil {
		return "kubectl", true
	}
	var last *metav1.ManagedFieldsEntry
	for i, entry := range live.ManagedFields {
		applied := entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" && !strings.HasPrefix(entry.Manager, v1alpha1.KeyPrefix)
		if applied && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.String(), `"f:spec"`) && (last == nil || last.Time.Before(entry.Time)) {
			last = &live.ManagedFields[i]
		}
	}
	if last == nil {
		return "kubectl", false
	}
	return last.Manager, true
}
