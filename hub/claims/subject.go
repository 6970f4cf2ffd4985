package claims

import (
	"encoding/json"
	"slices"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// subject is a claim or a template.
type subject struct {
	*kube.Object
	kind *kind
	// definition is nil for a template.
	definition *catalog.Definition
	spec       subjectSpec
	recorded   v1alpha1.Decision
	order      v1alpha1.Order
	// composite names its composite on every member.
	composite manifest.Ref
}

type subjectSpec struct {
	v1alpha1.ClaimSpec
	RequiredForPlacement bool `json:"requiredForPlacement"`
}

func (c *Controller) newSubject(k *kind, o *kube.Object, view *catalog.View) (*subject, error) {
	s := &subject{Object: o, kind: k, recorded: decisionOf(o), order: composite.OrderOf(o)}
	s.composite = manifest.Ref{GroupVersionKind: v1alpha1.TemplateInstanceKind, Name: manifest.CompositeName(c.Hub, o.ID())}
	if !s.isTemplate() {
		if s.definition = view.Definition(k.gvk.GroupKind()); s.definition == nil {
			return nil, errRefreshing
		}
		s.composite.GroupVersionKind = s.definition.CompositeKind()
	}
	var err error
	s.spec, err = kube.Spec[subjectSpec](o)
	s.spec.RequiredForPlacement = s.spec.RequiredForPlacement && s.isTemplate()
	return s, err
}

func (s *subject) isTemplate() bool { return s.GVK.GroupKind() == templateKind }

func (s *subject) memberComposes() bool {
	return s.definition != nil && s.definition.Spec.ComposedBy == v1alpha1.ComposedByMember
}

func (s *subject) abandoned() []string {
	return composite.SplitList(s.Annotations[v1alpha1.AnnotationAbandon])
}

// decisionOf reads the recorded decision. One that cannot be read is made again, from what the members show.
func decisionOf(o *kube.Object) v1alpha1.Decision {
	var decision v1alpha1.Decision
	if text := o.Annotations[v1alpha1.AnnotationDecision]; text != "" && json.Unmarshal([]byte(text), &decision) != nil {
		return v1alpha1.Decision{}
	}
	if len(decision.Named)+len(decision.Selected)+len(decision.Leaving) > maxRecorded {
		return v1alpha1.Decision{}
	}
	return decision
}

// maxRecorded bounds the members in a decision, which the claim's author can write. It is twice what a placement may name.
const maxRecorded = 4000

// records reports whether a member may hold the composite.
func records(d v1alpha1.Decision, member string) bool {
	_, leaving := d.Leaving[member]
	return leaving || slices.Contains(d.Named, member) || slices.Contains(d.Selected, member)
}

// statusOf reads hubsync's part of a status. One that cannot be read is replaced.
func statusOf(o *kube.Object) v1alpha1.SyncStatus {
	status, _ := kube.Status[v1alpha1.SyncStatus](o)
	return status
}
