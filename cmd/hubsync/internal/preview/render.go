package preview

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render"
	"hubsync.dev/hubsync/sync/render/expr"
)

// render returns the objects of a subject, and notes what waits.
func (w *world) render(s *subject) ([]map[string]any, error) {
	program, err := w.compile(s)
	if err != nil {
		return nil, fault(s.source, err)
	}
	m := &member{world: w, subject: s}
	in := render.Input{Composite: s.composite, Claim: s.claim, Cluster: w.member, Generated: placeholders(s.blueprint), Live: m, Assume: m.assume}
	if in.Inputs, err = w.inputs(s.blueprint); err != nil {
		return nil, fault(s.source, err)
	}
	if in.References, err = w.references(s); errors.Is(err, errNotYet) {
		// A claim waits as a whole for what it refers to.
		w.note("waiting", s.Document, err.Error())
		return nil, nil
	} else if err != nil {
		return nil, fault(s.Document, err)
	}
	out, err := w.settle(program, in)
	if err != nil {
		return nil, s.fault(err)
	}
	var objects []map[string]any
	if w.status {
		summary, err := program.Summarize(in, out)
		if err != nil {
			return nil, s.fault(err)
		}
		s.composite["status"] = summary.Status
		if summary.Status == nil {
			delete(s.composite, "status")
		}
		objects = append(objects, s.composite)
	}
	for _, wait := range out.Waiting {
		w.note("waiting", s.Document, fmt.Sprintf("resources[%s]: %s", wait.Resource, wait.Reason))
	}
	for _, o := range out.Objects {
		objects = append(objects, m.placed(o))
	}
	return objects, nil
}

// settle renders until the status that the observed objects give the composite stands still, since resources may read that.
func (w *world) settle(program *render.Program, in render.Input) (*render.Output, error) {
	const mostPasses = 20
	for pass := 1; ; pass++ {
		out, err := program.Render(in)
		if err != nil || len(w.live.all) == 0 || pass == mostPasses {
			return out, err
		}
		observed := in
		observed.Assume = nil
		// A field that fails is left out, as on a member. --status reports it.
		summary, _ := program.Summarize(observed, out)
		before, _ := in.Composite["status"].(map[string]any)
		after := expr.Merge(before, summary.Status)
		if len(after) == 0 || reflect.DeepEqual(before, after) {
			return out, nil
		}
		in.Composite["status"] = after
	}
}

// programKey is a Composition or a template, and what it is checked against.
type programKey struct {
	source manifest.ID
	types  *render.Types
}

func (w *world) compile(s *subject) (*render.Program, error) {
	return w.programs.get(programKey{manifest.RefOf(s.source.Object).ID(), s.types}, func() (*render.Program, error) {
		content, err := w.content(s.blueprint)
		switch {
		case err != nil:
			return nil, err
		case s.types == nil:
			return render.Compile(content)
		}
		return render.CompileChecked(content, *s.types)
	})
}

// fault names the composition, and the claim or composite that it failed for.
func (s *subject) fault(err error) error {
	if ref := manifest.RefOf(s.Object); ref != manifest.RefOf(s.source.Object) {
		err = fmt.Errorf("for %s: %w", ref, err)
	}
	return fault(s.source, err)
}

// member shows a subject the objects under --observed.
type member struct {
	*world
	subject *subject
}

func (m *member) Object(o *render.Object) (map[string]any, error) {
	id := o.Ref.ID()
	if id.Namespace == "" && m.subject.claim != nil {
		id.Namespace = m.subject.claim.Namespace
	}
	if object := m.live.find(id); object != nil {
		return asStored(object)
	}
	// Crossplane gives random names, and marks its objects with the name of their resource.
	return asStored(m.live.byResource[manifest.ID{GroupKind: id.GroupKind, Name: o.Resource.Name}])
}

// asStored turns the stringData of an observed Secret into data, as an API server does.
func asStored(object map[string]any) (map[string]any, error) {
	if object["stringData"] == nil {
		return object, nil
	}
	tidy, err := manifest.Tidy(object)
	if err == nil {
		tidy["metadata"] = object["metadata"]
	}
	return tidy, err
}

// ConnectionDetails has none to give: they are not printed.
func (m *member) ConnectionDetails(*render.Object) (map[string][]byte, error) { return nil, nil }

// assume returns an object as it would be just after its apply.
func (m *member) assume(o *render.Object) map[string]any {
	object := unstructured.Unstructured{Object: m.placed(o)}
	object.SetUID(placeholderUID)
	return object.Object
}

// placed returns a copy of the manifest, in the claim's namespace if it needs one and has none.
func (m *member) placed(o *render.Object) map[string]any {
	object := unstructured.Unstructured{Object: manifest.Fork(o.Manifest)}
	if claim := m.subject.claim; claim != nil && o.Ref.Namespace == "" && m.namespaced(o.Ref) {
		object.SetNamespace(claim.Namespace)
	}
	return object.Object
}

// clusterScoped holds, for each built-in group that has namespaced kinds, those of its kinds that are not.
var clusterScoped = map[string][]string{
	"":                          {"Namespace", "Node", "PersistentVolume", "ComponentStatus"},
	"apps":                      nil,
	"autoscaling":               nil,
	"batch":                     nil,
	"coordination.k8s.io":       nil,
	"discovery.k8s.io":          nil,
	"events.k8s.io":             nil,
	"networking.k8s.io":         {"IngressClass", "IPAddress", "ServiceCIDR"},
	"policy":                    {"PodSecurityPolicy"},
	"rbac.authorization.k8s.io": {"ClusterRole", "ClusterRoleBinding"},
	"resource.k8s.io":           {"DeviceClass", "DeviceTaintRule", "ResourceSlice"},
}

// namespaced says whether a kind is known to be namespaced: it is built in, or its CRD is in the files.
func (w *world) namespaced(ref manifest.Ref) bool {
	if kinds, builtIn := clusterScoped[ref.Group]; builtIn {
		return !slices.Contains(kinds, ref.Kind)
	}
	return w.others.namespaced[ref.GroupKind()] || w.live.namespaced[ref.GroupKind()]
}
