package importer

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/manifest"
)

// referent is an object that an Object refers to.
type referent struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
	FieldPath  string `json:"fieldPath"`
}

func (r referent) kind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(cmp.Or(r.APIVersion, "kubernetes.crossplane.io/v1alpha1"), cmp.Or(r.Kind, "Object")).GroupKind()
}

type objectReference struct {
	DependsOn   *referent `json:"dependsOn"`
	PatchesFrom *referent `json:"patchesFrom"`
	ToFieldPath string    `json:"toFieldPath"`
}

// link is a reference that has been checked.
type link struct {
	referent
	// field is where the Object's spec has the referent.
	field string
	// from and to are nil if the reference copies nothing.
	from, to fieldpath.Path
}

func (w *wrapper) links() (links []link) {
	for i, r := range w.References {
		l := link{field: fmt.Sprintf("references[%d].patchesFrom", i)}
		switch {
		case r.PatchesFrom != nil:
			l.referent = *r.PatchesFrom
		case r.DependsOn != nil:
			l.referent, l.field = *r.DependsOn, fmt.Sprintf("references[%d].dependsOn", i)
		default:
			continue
		}
		w.patched(fmt.Sprintf("references[%d].toFieldPath", i), "that of the base would count")
		if r.PatchesFrom != nil && l.FieldPath != "" {
			var fromErr, toErr error
			l.from, fromErr = fieldpath.Parse(l.FieldPath)
			l.to, toErr = fieldpath.Parse(cmp.Or(r.ToFieldPath, l.FieldPath))
			if err := cmp.Or(fromErr, toErr); err != nil {
				w.site.at("references[%d]", i).fail("%v", err)
				continue
			}
		}
		links = append(links, l)
	}
	w.patchedBeyond("references", len(w.References))
	return links
}

// patchedBeyond reports patches that add items to a list of the spec.
func (w *wrapper) patchedBeyond(list string, length int) {
	for _, p := range writers(w.patches, path("spec."+list)) {
		if to := target(p); len(to) < 3 || to[2].Kind == fieldpath.Index && to[2].Index >= length {
			w.site.at("%s", list).lose(LossObjects, "a patch to %s adds items, and hubsync knows only those of the base", to)
		}
	}
}

func (b *builder) addReferences(p *part) {
	for _, l := range p.wrapper.links() {
		b.addLink(p, l)
	}
}

// addLink makes p wait for the referent, and copies its field by way of the environment.
func (b *builder) addLink(p *part, l link) {
	s := p.wrapper.site.at("%s", l.field)
	source := b.resolve(p.wrapper, l.referent, l.field)
	if source == nil {
		return
	}
	if l.from != nil && source.wrapper != nil && isObject(l.kind()) {
		var ok bool
		if l.from, ok = inManifest(l.from); !ok {
			s.lose(LossReferences, "it reads a field of the Object itself, not of its manifest")
		}
	}
	if source == p {
		s.fail("an Object cannot refer to itself")
		return
	}
	if !slices.Contains(p.DependsOn, source.Name) {
		p.DependsOn = append(p.DependsOn, source.Name)
	}
	if l.from == nil {
		return
	}
	slot := slices.Concat(fieldpath.Fields("referenced", source.Name), l.from).String()
	source.Patches = append(source.Patches, v1alpha1.Patch{Type: v1alpha1.PatchToEnvironment, FromFieldPath: l.from.String(), ToFieldPath: slot})
	p.Patches = append(p.Patches, v1alpha1.Patch{
		Type: v1alpha1.PatchFromEnvironment, FromFieldPath: slot, ToFieldPath: l.to.String(),
		Policy: &v1alpha1.PatchPolicy{FromFieldPath: v1alpha1.SourceRequired},
	})
}

// resolve returns the resource that a referent at a field of the Object's spec stands for.
// If the blueprint has none, it adds one that is only observed.
func (b *builder) resolve(w *wrapper, r referent, field string) *part {
	s := w.site.at("%s", field)
	for _, literal := range []string{"apiVersion", "kind", "fieldPath"} {
		if w.patched(field+"."+literal, "the reference would be left out") {
			return nil
		}
	}
	name, namespace := w.originOf(field+".name", r.Name, namePath), w.originOf(field+".namespace", r.Namespace, namespacePath)
	if r.Name == "" && len(name.patches) == 0 {
		s.at("name").fail("a value is required")
		return nil
	}
	found, unsure := b.find(r.kind(), name, namespace)
	if found != nil {
		return found
	}
	if isObject(r.kind()) {
		s.lose(LossReferences, "the Object %s is not among those that are imported with this one, for the same ProviderConfig", cmp.Or(r.Name, "that a patch names"))
		return nil
	}
	if unsure != nil {
		s.note("taken to be another %s than the resource %s; if they are the same, use that resource in place of the observed one", r.Kind, unsure.Name)
	}
	metadata := map[string]any{"name": r.Name, "namespace": r.Namespace}
	maps.DeleteFunc(metadata, func(_ string, value any) bool { return value == "" })
	observer := &part{site: s, base: map[string]any{"apiVersion": r.APIVersion, "kind": r.Kind, "metadata": metadata},
		Name:               unique("observed-"+strings.ToLower(r.Kind), func(name string) bool { return b.part(name) != nil }),
		Patches:            slices.Concat(name.patches, namespace.patches),
		ReadinessChecks:    []v1alpha1.ReadinessCheck{created},
		ManagementPolicies: observeOnly}
	if r.Name == "" {
		observer.Patches[0].Policy = &v1alpha1.PatchPolicy{FromFieldPath: v1alpha1.SourceRequired}
	}
	b.parts = append(b.parts, observer)
	return observer
}

// find returns the resource that gives an object, or else one that gives it for some composites, perhaps.
func (b *builder) find(kind schema.GroupKind, name, namespace origin) (found, unsure *part) {
	for _, other := range b.parts {
		base, patches := other.base, other.Patches
		if isObject(kind) && other.wrapper != nil {
			base, patches = other.wrapper.base, other.wrapper.patches
		}
		if manifest.RefOf(base).GroupKind() != kind {
			continue
		}
		patches = b.inline(patches)
		if name.reportedBy(patches) || name.is(base, patches, namePath) && (isObject(kind) || namespace.is(base, patches, namespacePath)) {
			return other, nil
		}
		if len(name.patches)+len(writers(patches, namePath)) > 0 && !slices.Equal(other.ManagementPolicies, observeOnly) {
			unsure = other
		}
	}
	return nil, unsure
}

// originOf describes a field of the Object's spec, with its patches moved to a field of a manifest.
func (w *wrapper) originOf(field, literal string, to fieldpath.Path) origin {
	patches, ok := project(w.patches, path("spec."+field), to)
	if !ok {
		w.site.at("%s", field).lose(LossObjects, "it is part of a computed value, so that of the base would count")
	}
	return origin{literal, patches}
}

// origin is how a name comes about: a literal, which patches may replace.
type origin struct {
	literal string
	patches []v1alpha1.Patch
}

// is says whether a field of a resource comes about in the same way.
func (o origin) is(base map[string]any, patches []v1alpha1.Patch, field fieldpath.Path) bool {
	theirs, _ := project(patches, field, field)
	if len(o.patches) == 0 || len(theirs) == 0 {
		return len(o.patches) == len(theirs) && o.literal == text(base, field)
	}
	// The last patch is the one that counts.
	a, b := o.patches[len(o.patches)-1], theirs[len(theirs)-1]
	return readsEnvironment(a) == readsEnvironment(b) && slices.Equal(path(a.FromFieldPath), path(b.FromFieldPath)) &&
		reflect.DeepEqual(a.Combine, b.Combine) && reflect.DeepEqual(a.Transforms, b.Transforms)
}

// reportedBy says whether the name is read from where a resource with these patches reports its own.
func (o origin) reportedBy(patches []v1alpha1.Patch) bool {
	if len(o.patches) != 1 || len(o.patches[0].Transforms) > 0 || combines(o.patches[0]) {
		return false
	}
	read := o.patches[0]
	return slices.ContainsFunc(patches, func(p v1alpha1.Patch) bool {
		return !isInbound(p) && writesEnvironment(p) == readsEnvironment(read) && len(p.Transforms) == 0 &&
			slices.Equal(path(p.FromFieldPath), namePath) && slices.Equal(target(p), path(read.FromFieldPath))
	})
}
