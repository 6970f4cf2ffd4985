package revisions

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/sync/problem"
)

// source is what Compositions and templates have in common.
type source struct {
	client.Object
	key       v1alpha1.Source
	composes  v1alpha1.TypeRef
	blueprint v1alpha1.Blueprint
	required  bool
	v1alpha1.Revisioning
}

func fromComposition(c *v1alpha1.Composition) source {
	return source{
		Object: c, key: v1alpha1.Source{Kind: v1alpha1.SourceComposition, Name: c.Name},
		composes: c.Spec.CompositeTypeRef, blueprint: c.Spec.Blueprint, Revisioning: c.Spec.Revisioning,
	}
}

func fromTemplate(t *v1alpha1.ClusterTemplate) source {
	return source{
		Object: t, key: v1alpha1.Source{Kind: v1alpha1.SourceTemplate, Name: t.Name},
		composes:  v1alpha1.TypeRef{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.TemplateInstanceKind.Kind},
		blueprint: t.Spec.Blueprint, Revisioning: t.Spec.Revisioning, required: t.Spec.RequiredForPlacement && t.DeletionTimestamp == nil,
	}
}

// get returns a source's key also with an error.
func (r *reconciler) get(ctx context.Context, name types.NamespacedName) (source, error) {
	if r.kind == v1alpha1.SourceComposition {
		c := &v1alpha1.Composition{}
		err := r.client.Get(ctx, name, c)
		c.Name = name.Name
		return fromComposition(c), err
	}
	t := &v1alpha1.ClusterTemplate{}
	err := r.client.Get(ctx, name, t)
	t.Name = name.Name
	return fromTemplate(t), err
}

func (s source) entry(history []*catalog.Revision, fault *problem.Problem) *catalog.Source {
	return &catalog.Source{
		Source: s.key, UID: s.GetUID(), Generation: s.GetGeneration(), Labels: s.GetLabels(), Composite: s.composes.GroupVersionKind().GroupKind(),
		Required: s.required, Rollout: s.Rollout, HadRollout: hadRollout(s), Revisions: history, Fault: fault,
	}
}

func hadRollout(o client.Object) bool { return o.GetAnnotations()[v1alpha1.AnnotationRollout] != "" }
