package importer

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/patch"
	"hubsync.dev/hubsync/sync/render"
)

// compositionSpec is the spec of Crossplane's Composition, of any release.
type compositionSpec struct {
	resourceList     `json:",inline"`
	CompositeTypeRef v1alpha1.TypeRef  `json:"compositeTypeRef"`
	Mode             string            `json:"mode"`
	Environment      *environmentSpec  `json:"environment"`
	Pipeline         []pipelineStep    `json:"pipeline"`
	Functions        []map[string]any  `json:"functions"`
	SecretsNamespace string            `json:"writeConnectionSecretsToNamespace"`
	Store            *v1alpha1.NameRef `json:"publishConnectionDetailsWithStoreConfigRef"`
}

// resourceList is what Resources mode and function-patch-and-transform have in common.
type resourceList struct {
	PatchSets []v1alpha1.PatchSet `json:"patchSets"`
	Resources []struct {
		Name              string                      `json:"name"`
		Base              map[string]any              `json:"base"`
		Patches           []v1alpha1.Patch            `json:"patches"`
		ReadinessChecks   []v1alpha1.ReadinessCheck   `json:"readinessChecks"`
		ConnectionDetails []v1alpha1.ConnectionDetail `json:"connectionDetails"`
	} `json:"resources"`
}

// builder gathers a Blueprint.
type builder struct {
	site  site
	parts []*part
	sets  []v1alpha1.PatchSet
	// values and prelude make the environment: prelude holds its patches.
	values  map[string]any
	prelude []v1alpha1.Patch
	inputs  []v1alpha1.Input
	// autoReady is true after a step of function-auto-ready, and lostStep after a step that was left out.
	autoReady, lostStep bool
}

// compositions converts all Compositions together, since one may select the resources of another.
func (r *run) compositions(sites []site) {
	var builders []*builder
	var emitters []func()
	for _, s := range sites {
		problems := len(r.problems)
		if b, emit := r.composition(s); b != nil && len(r.problems) == problems {
			builders, emitters = append(builders, b), append(emitters, emit)
		}
	}
	labelSelected(builders)
	for _, emit := range emitters {
		emit()
	}
}

// composition returns the converted resources, if there are any, and a function that checks and emits the Composition.
func (r *run) composition(s site) (b *builder, emit func()) {
	if r.ComposedByMember {
		s.note("left out: apply it to the members, whose Crossplane composes")
		return nil, nil
	}
	meta, spec, ok := open[compositionSpec](s)
	if !ok {
		return nil, nil
	}
	kind := spec.CompositeTypeRef.GroupVersionKind()
	if kind.Version == "" || kind.Kind == "" {
		s.at("spec.compositeTypeRef").fail("apiVersion and kind are required")
		return nil, nil
	}
	r.composed[kind.GroupKind()] = true

	b = &builder{site: s.at("spec"), values: map[string]any{}}
	if !b.addSpec(spec) {
		return nil, nil
	}
	b.unwrapAll()
	var types render.Types
	if d := r.definitions[kind.GroupKind()]; d != nil {
		if d.namespaced {
			spec.CompositeTypeRef.Kind = d.Spec.Names.Kind
			b.stayInNamespace()
		}
		types.Schema = d.schema
	}
	for _, p := range b.parts {
		b.keepBehaviour(p)
	}
	b.defaultSecretRef(spec.SecretsNamespace)
	return b, func() {
		blueprint := b.blueprint()
		blueprint.AllowedNamespaces = b.allowedNamespaces()
		if b.check(blueprint, types) {
			s.emit("Composition", meta, v1alpha1.CompositionSpec{
				CompositeTypeRef: spec.CompositeTypeRef, Blueprint: blueprint, WriteConnectionSecretsToNamespace: spec.SecretsNamespace,
			})
		}
	}
}

// addSpec says whether every patch is well formed, which the later passes rely on.
func (b *builder) addSpec(spec *compositionSpec) bool {
	s := b.site
	for i, f := range spec.Functions {
		s.at("functions[%d]", i).lose(LossFunctions, "hubsync cannot run the function %v", f["name"])
	}
	if spec.Store != nil && spec.Store.Name != "default" {
		s.at("publishConnectionDetailsWithStoreConfigRef").lose(LossConnection, "hubsync writes connection details to a Secret beside the claim, not to the store %s", spec.Store.Name)
	}
	if spec.Environment != nil && !b.addEnvironment(s.at("environment"), spec.Environment) {
		return false
	}
	switch {
	case spec.Mode == "Pipeline", spec.Mode == "" && len(spec.Resources) == 0 && len(spec.Pipeline) > 0:
		if len(spec.Resources) > 0 {
			s.at("resources").note("left out, as Pipeline mode does not use it")
		}
		return b.addPipeline(spec.Pipeline)
	case spec.Mode != "" && spec.Mode != "Resources":
		s.at("mode").fail("%q is not one of Resources, Pipeline", spec.Mode)
		return false
	case len(spec.Resources) == 0 && len(spec.Functions) == 0:
		s.fail("resources or pipeline is required")
		return false
	case len(spec.Pipeline) > 0:
		s.at("pipeline").note("left out, as Resources mode does not use it")
	}
	parts, ok := b.read(s, spec.resourceList)
	if !ok {
		return false
	}
	for _, p := range parts {
		if p.site.at("base").requireKind(p.base) {
			dropBaseName(p)
			b.hoistEnvironmentWrites(p)
			b.parts = append(b.parts, p)
		}
	}
	return true
}

// dropBaseName does as Resources mode does, where only a patch can name a resource.
func dropBaseName(p *part) {
	if name := text(p.base, namePath); name != "" {
		p.site.at("base.metadata.name").note("left out, as Resources mode ignores it")
		namePath.Delete(p.base)
	}
}

// read takes the patch sets of a list, and returns its resources.
func (b *builder) read(s site, list resourceList) (parts []*part, ok bool) {
	if !s.fits(len(b.parts)+len(list.Resources)) || !s.fits(len(b.sets)+len(list.PatchSets)) {
		return nil, false
	}
	sets, err := patch.CompileSets(list.PatchSets)
	if err != nil {
		s.failAt(err)
		return nil, false
	}
	// Each step of a pipeline has its own names for sets.
	renamed := map[string]string{}
	for _, set := range list.PatchSets {
		name := unique(set.Name, func(name string) bool { return b.set(name) != nil })
		renamed[set.Name] = name
		b.sets = append(b.sets, v1alpha1.PatchSet{Name: name, Patches: set.Patches})
	}
	ok = true
	names := map[string]bool{}
	for _, r := range list.Resources {
		names[r.Name] = false
	}
	for i, r := range list.Resources {
		p := &part{site: s.at("resources[%d]", i), base: r.Base,
			Name: r.Name, Patches: r.Patches, ReadinessChecks: r.ReadinessChecks, ConnectionDetails: r.ConnectionDetails}
		if p.Name == "" {
			p.Name = unique(fmt.Sprintf("resource-%d", i), func(name string) bool { _, taken := names[name]; return taken })
		}
		if names[p.Name] {
			p.site.at("name").fail("another resource is named %q", p.Name)
			ok = false
		}
		names[p.Name] = true
		if _, err := patch.Compile(&p.Resource, sets); err != nil {
			p.site.failAt(err)
			ok = false
		}
		for i := range p.Patches {
			p.Patches[i].PatchSetName = renamed[p.Patches[i].PatchSetName]
		}
		parts = append(parts, p)
	}
	return parts, ok
}

// fits reports a number of resources or patch sets that no blueprint may have.
func (s site) fits(count int) bool {
	if count > render.MaxObjects {
		s.fail("%d entries are more than the limit of %d; split them", count, render.MaxObjects)
	}
	return count <= render.MaxObjects
}

// failAt reports an error that starts with a field below s.
func (s site) failAt(err error) {
	field, cause, _ := strings.Cut(err.Error(), ": ")
	s.at("%s", field).fail("%s", cause)
}

// unique returns name, with a number if it is taken.
func unique(name string, taken func(string) bool) string {
	candidate := name
	for n := 2; taken(candidate); n++ {
		candidate = fmt.Sprintf("%s-%d", name, n)
	}
	return candidate
}

func (b *builder) set(name string) *v1alpha1.PatchSet {
	if i := slices.IndexFunc(b.sets, func(s v1alpha1.PatchSet) bool { return s.Name == name }); i >= 0 {
		return &b.sets[i]
	}
	return nil
}

func (b *builder) part(name string) *part {
	if i := slices.IndexFunc(b.parts, func(p *part) bool { return p.Name == name }); i >= 0 {
		return b.parts[i]
	}
	return nil
}

// inline returns the patches with the sets that they include written out.
func (b *builder) inline(patches []v1alpha1.Patch) (flat []v1alpha1.Patch) {
	for _, p := range patches {
		if p.Type == v1alpha1.PatchFromSet {
			flat = append(flat, b.set(p.PatchSetName).Patches...)
		} else {
			flat = append(flat, p)
		}
	}
	return flat
}

func (b *builder) blueprint() v1alpha1.Blueprint {
	out := v1alpha1.Blueprint{Values: raw(b.values), Inputs: b.inputs}
	used := map[string]bool{}
	for _, p := range b.parts {
		if p.Template == nil {
			p.Base = raw(p.base)
		}
		for _, one := range p.Patches {
			used[one.PatchSetName] = used[one.PatchSetName] || one.Type == v1alpha1.PatchFromSet
		}
		out.Resources = append(out.Resources, p.Resource)
	}
	out.PatchSets = slices.DeleteFunc(slices.Clone(b.sets), func(s v1alpha1.PatchSet) bool { return !used[s.Name] })
	if len(b.prelude) > 0 {
		out.Environment = &v1alpha1.Environment{Patches: b.prelude}
	}
	return out
}

// maxStored is the size of the largest object that etcd takes by default.
const maxStored = 3 << 19

// check says whether the hub would accept the blueprint.
func (b *builder) check(blueprint v1alpha1.Blueprint, types render.Types) bool {
	if data, _ := json.Marshal(blueprint); len(data) > maxStored {
		b.site.fail("the result has %d bytes, and an API server stores at most %d; split it", len(data), maxStored)
		return false
	}
	err := render.Check(&v1alpha1.Content{Blueprint: blueprint}, types)
	if err != nil {
		b.site.refuse("the hub would not accept the result: %v", err)
	}
	return err == nil
}
