package importer

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/manifest"
)

// isObject says whether a kind is provider-kubernetes' Object, cluster-scoped or namespaced.
func isObject(kind schema.GroupKind) bool {
	return kind.Kind == "Object" && (kind.Group == "kubernetes.crossplane.io" || kind.Group == "kubernetes.m.crossplane.io")
}

// objectSpec is the spec of an Object, of any version.
type objectSpec struct {
	ForProvider struct {
		Manifest    map[string]any `json:"manifest"`
		Propagation string         `json:"deletionPropagationPolicy"`
	} `json:"forProvider"`
	ManagementPolicy   string                      `json:"managementPolicy"`
	ManagementPolicies []v1alpha1.ManagementPolicy `json:"managementPolicies"`
	DeletionPolicy     string                      `json:"deletionPolicy"`
	Readiness          struct {
		Policy   string `json:"policy"`
		CELQuery string `json:"celQuery"`
	} `json:"readiness"`
	References        []objectReference `json:"references"`
	ConnectionDetails []objectDetail    `json:"connectionDetails"`
	ProviderConfigRef json.RawMessage   `json:"providerConfigRef"`
	ProviderRef       json.RawMessage   `json:"providerRef"`
	Secret            map[string]any    `json:"writeConnectionSecretToRef"`
	Publish           map[string]any    `json:"publishConnectionDetailsTo"`
	Watch             bool              `json:"watch"`
}

// wrapper is an Object as the input has it.
type wrapper struct {
	objectSpec
	// site is that of the spec.
	site    site
	base    map[string]any
	patches []v1alpha1.Patch
	// details is how many connection details its resource had.
	details int
}

var (
	manifestPath       = path("spec.forProvider.manifest")
	observedPath       = path("status.atProvider.manifest")
	providerConfigPath = path("spec.providerConfigRef.name")
	// awaitedPath takes values that a resource only waits for. A manifest's status is never applied.
	awaitedPath = path("status.awaited")
)

func providerConfig(object map[string]any) string {
	return cmp.Or(text(object, providerConfigPath), "default")
}

// unwrapAll turns the Objects that aim at the composite's own cluster into plain resources.
func (b *builder) unwrapAll() {
	var unwrapped []*part
	chosen := b.site.run.UnwrapProviderConfigs
	for _, p := range b.parts {
		if !isObject(manifest.RefOf(p.base).GroupKind()) {
			continue
		}
		name, patched := providerConfig(p.base), len(writers(b.inline(p.Patches), providerConfigPath)) > 0
		switch {
		case slices.Contains(chosen, "*"), !patched && slices.Contains(chosen, name):
			if b.unwrap(p, p.site.at("base")) {
				unwrapped = append(unwrapped, p)
			}
		case patched:
			p.site.note("%s stays an Object, as a patch chooses its ProviderConfig; if that is always the member itself, pass --unwrap-provider-config '*'", p.Name)
		default:
			p.site.note("%s stays an Object; if its ProviderConfig is the member itself, pass --unwrap-provider-config %s", p.Name, name)
		}
	}
	for _, p := range unwrapped {
		b.addReferences(p)
		b.addConnectionDetails(p)
	}
}

// unwrap replaces an Object, which is at s, by its manifest. References and connection details are left to the caller.
func (b *builder) unwrap(p *part, s site) bool {
	w := &wrapper{site: s.at("spec"), base: p.base, patches: b.inline(p.Patches), details: len(p.ConnectionDetails)}
	if !w.site.decode(p.base["spec"], &w.objectSpec) {
		return false
	}
	patches, ok := project(w.patches, manifestPath, nil)
	if !ok {
		s.refuse("a patch gives the whole manifest of %s, whose apiVersion and kind must be literal", p.Name)
		return false
	}
	if !w.site.at("forProvider.manifest").requireKind(w.ForProvider.Manifest) {
		return false
	}
	p.wrapper, p.base = w, w.ForProvider.Manifest
	p.Patches = slices.Concat(w.defaultName(p), patches, w.otherPatches())
	p.ManagementPolicies, p.IfExists = w.policies(), v1alpha1.IfExistsAdopt
	w.setReadiness(p)
	if w.ForProvider.Propagation == "Orphan" {
		w.site.at("forProvider.deletionPropagationPolicy").lose(LossObjects, "hubsync deletes an object's dependents with it")
	}
	return true
}

// defaultName gives a manifest without a name that of its Object, and returns the patches that choose it.
func (w *wrapper) defaultName(p *part) []v1alpha1.Patch {
	if text(p.base, namePath) != "" {
		return nil
	}
	namePath.Delete(p.base)
	if name := text(w.base, namePath); name != "" {
		if err := namePath.Set(p.base, name); err != nil {
			w.site.at("forProvider.manifest").fail("%v", err)
		}
	}
	patches, ok := project(w.patches, namePath, namePath)
	if !ok {
		w.site.lose(LossObjects, "the name of %s is part of a computed value", p.Name)
	}
	return patches
}

// inManifest gives the field of the manifest that a field of its Object shows.
func inManifest(field fieldpath.Path) (fieldpath.Path, bool) {
	for _, prefix := range []fieldpath.Path{observedPath, manifestPath} {
		if inner, ok := rebase(field, prefix, nil); ok && len(inner) > 0 {
			return inner, true
		}
	}
	return nil, false
}

// otherPatches converts the patches that do not write the manifest.
func (w *wrapper) otherPatches() (patches []v1alpha1.Patch) {
	for _, p := range w.patches {
		switch {
		case !isInbound(p):
			if moved, ok := mapSources(p, inManifest); ok {
				patches = append(patches, moved)
			} else {
				w.site.lose(LossObjects, "the patch to %s reads a field of the Object itself, not of its manifest", target(p))
			}
		case isRequired(p) && !target(p).Overlaps(manifestPath):
			p.ToFieldPath, p.Transforms = awaitedPath.String(), nil
			p.Policy = &v1alpha1.PatchPolicy{FromFieldPath: v1alpha1.SourceRequired}
			patches = append(patches, p)
		}
	}
	return patches
}

// patched reports a field of the spec that a patch sets, and that hubsync needs to be the same for every composite.
func (w *wrapper) patched(field, consequence string) bool {
	if len(writers(w.patches, path("spec."+field))) == 0 {
		return false
	}
	w.site.at("%s", field).lose(LossObjects, "a patch sets it, and hubsync needs it to be literal, so %s", consequence)
	return true
}

var (
	allButDelete = []v1alpha1.ManagementPolicy{v1alpha1.PolicyObserve, v1alpha1.PolicyCreate, v1alpha1.PolicyUpdate, v1alpha1.PolicyLateInitialize}
	observeOnly  = []v1alpha1.ManagementPolicy{v1alpha1.PolicyObserve}
	// singlePolicies holds the meanings of v1alpha1's managementPolicy.
	singlePolicies = map[string][]v1alpha1.ManagementPolicy{
		"":                    {v1alpha1.PolicyAll},
		"Default":             {v1alpha1.PolicyAll},
		"ObserveCreateUpdate": {v1alpha1.PolicyObserve, v1alpha1.PolicyCreate, v1alpha1.PolicyUpdate},
		"ObserveDelete":       {v1alpha1.PolicyObserve, v1alpha1.PolicyDelete},
		"Observe":             observeOnly,
	}
)

// policies is never nil: provider-kubernetes also deletes Namespaces and what it took over, which hubsync does only when told.
func (w *wrapper) policies() []v1alpha1.ManagementPolicy {
	policies, ok := singlePolicies[w.ManagementPolicy]
	if !ok {
		w.site.at("managementPolicy").fail("%q is not one of Default, ObserveCreateUpdate, ObserveDelete, Observe", w.ManagementPolicy)
	}
	if w.ManagementPolicies != nil {
		policies = w.ManagementPolicies
	}
	for i, p := range w.ManagementPolicies {
		if p != v1alpha1.PolicyAll && p != v1alpha1.PolicyDelete && !slices.Contains(allButDelete, p) {
			w.site.at("managementPolicies[%d]", i).fail("%q is not one of *, Observe, Create, Update, Delete, LateInitialize", p)
		}
	}
	if !slices.Contains([]string{"", "Delete", "Orphan"}, w.DeletionPolicy) {
		w.site.at("deletionPolicy").fail("%q is not one of Delete, Orphan", w.DeletionPolicy)
	}
	unsure := false
	for _, field := range []string{"deletionPolicy", "managementPolicy", "managementPolicies"} {
		unsure = w.patched(field, "the object would never be deleted") || unsure
	}
	// A list that names Delete wins over deletionPolicy, as in Crossplane.
	if slices.Contains(policies, v1alpha1.PolicyAll) && (unsure || w.DeletionPolicy == "Orphan") {
		return allButDelete
	}
	return slices.DeleteFunc(append([]v1alpha1.ManagementPolicy{}, policies...), func(p v1alpha1.ManagementPolicy) bool {
		return unsure && p == v1alpha1.PolicyDelete
	})
}

var created = v1alpha1.ReadinessCheck{Type: v1alpha1.CheckNone}

// setReadiness turns the checks on the Object into checks on its manifest.
func (w *wrapper) setReadiness(p *part) {
	checks := p.ReadinessChecks
	if len(checks) == 0 {
		checks = []v1alpha1.ReadinessCheck{readyCondition}
	}
	p.ReadinessChecks = nil
	for i, c := range checks {
		field, inside := inManifest(path(c.FieldPath))
		switch {
		case c.Type == v1alpha1.CheckNone, isCondition(c, "Synced"):
		case isCondition(c, "Ready"):
			w.applyReadinessPolicy(p)
		case inside && c.Type != v1alpha1.CheckMatchCondition:
			c.FieldPath = field.String()
			p.ReadinessChecks = append(p.ReadinessChecks, c)
		default:
			p.site.at("readinessChecks[%d]", i).lose(LossObjects, "it tests the Object itself, not its manifest")
		}
	}
	if len(p.ReadinessChecks) == 0 {
		p.ReadinessChecks = []v1alpha1.ReadinessCheck{created}
	}
}

func isCondition(c v1alpha1.ReadinessCheck, kind string) bool {
	return c.Type == v1alpha1.CheckMatchCondition && cmp.Or(c.MatchCondition.Type, "Ready") == kind && cmp.Or(c.MatchCondition.Status, "True") == "True"
}

func (w *wrapper) applyReadinessPolicy(p *part) {
	w.patched("readiness", "that of the base would count")
	switch w.Readiness.Policy {
	case "", "SuccessfulCreate":
	case "DeriveFromObject":
		p.ReadinessChecks = append(p.ReadinessChecks, readyCondition)
	case "AllTrue":
		p.ReadyWhen = `size(self.?status.conditions.orValue([])) > 0 && self.status.conditions.all(c, c.status == "True")`
	case "DeriveFromCelQuery":
		query := strings.TrimSpace(w.Readiness.CELQuery)
		if query == "" {
			w.site.at("readiness.celQuery").fail("a value is required")
		}
		if strings.Contains(query, "//") {
			query += "\n" // It may end in a comment.
		}
		p.ReadyWhen = "[self].all(object, " + query + ")"
	default:
		w.site.at("readiness.policy").fail("%q is not one of SuccessfulCreate, DeriveFromObject, AllTrue, DeriveFromCelQuery", w.Readiness.Policy)
	}
}
