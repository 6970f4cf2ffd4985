package importer

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/manifest"
)

var readyCondition = v1alpha1.ReadinessCheck{Type: v1alpha1.CheckMatchCondition, MatchCondition: &v1alpha1.MatchCondition{Type: "Ready", Status: "True"}}

// keepBehaviour writes out those of Crossplane's defaults that are not hubsync's.
func (b *builder) keepBehaviour(p *part) {
	patches := b.inline(p.Patches)
	for _, field := range []string{"apiVersion", "kind"} {
		if len(writers(patches, path(field))) > 0 {
			p.site.refuse("a patch sets the %s of %s, which must be literal", field, p.Name)
		}
	}
	kind := manifest.RefOf(p.base).GroupKind()
	if d := b.site.run.definitions[kind]; d != nil {
		b.adaptNested(p, d)
	}
	// function-auto-ready knows the health of built-in kinds, as hubsync does by default.
	if len(p.ReadinessChecks) == 0 && (!b.autoReady || !isBuiltIn(kind.Group)) {
		p.ReadinessChecks = []v1alpha1.ReadinessCheck{readyCondition}
	}
	if p.ManagementPolicies == nil {
		p.ManagementPolicies = []v1alpha1.ManagementPolicy{v1alpha1.PolicyAll}
		if text(p.base, namePath) != "" || len(writers(patches, namePath)) > 0 {
			p.IfExists = v1alpha1.IfExistsAdopt
		}
	}
}

// Crossplane v2 keeps under spec.crossplane what v1 and hubsync keep under spec.
var settingsPath, specPath = path("spec.crossplane"), path("spec")

// flattenSettings moves the settings of a claim or composite to its spec.
func flattenSettings(spec map[string]any) {
	if settings, ok := spec["crossplane"].(map[string]any); ok {
		delete(spec, "crossplane")
		maps.Copy(spec, settings)
	}
}

// adaptNested adapts a resource that is itself a composite.
func (b *builder) adaptNested(p *part, d *definition) {
	if d.namespaced {
		p.site.refuse("%s is a namespaced composite, which becomes a claim, and a claim cannot be a resource", d.Spec.ClaimNames.Kind)
	}
	if d.hasSpecField("crossplane") {
		return
	}
	spec, _ := p.base["spec"].(map[string]any)
	flattenSettings(spec)
	if flat := b.inline(p.Patches); len(writers(flat, settingsPath)) > 0 {
		for i, one := range flat {
			if to, ok := rebase(target(one), settingsPath, specPath); ok && isInbound(one) {
				flat[i].ToFieldPath = to.String()
				if len(to) == len(specPath) {
					flat[i].Policy = cmp.Or(one.Policy.DeepCopy(), &v1alpha1.PatchPolicy{})
					flat[i].Policy.ToFieldPath, flat[i].Policy.MergeOptions = "ForceMergeObjects", nil
				}
			}
		}
		p.Patches = flat
	}
}

var secretRefPath = path("spec.writeConnectionSecretToRef")

// defaultSecretRef gives the composite, for the patches that read it, the writeConnectionSecretToRef that Crossplane fills in.
func (b *builder) defaultSecretRef(namespace string) {
	read := false
	for _, p := range b.parts {
		for _, one := range b.inline(p.Patches) {
			mapSources(one, func(from fieldpath.Path) (fieldpath.Path, bool) {
				read = read || isInbound(one) && !readsEnvironment(one) && from.HasPrefix(secretRefPath)
				return from, true
			})
		}
	}
	if !read || namespace == "" {
		return
	}
	const key = "defaultConnectionSecretRef"
	b.values[key] = map[string]any{"namespace": namespace}
	b.prelude = append(b.prelude,
		v1alpha1.Patch{FromFieldPath: "metadata.uid", ToFieldPath: key + ".name"},
		v1alpha1.Patch{Type: v1alpha1.PatchToComposite, FromFieldPath: key, ToFieldPath: secretRefPath.String(), Policy: &v1alpha1.PatchPolicy{ToFieldPath: "MergeObjects"}},
	)
}

var claimNamespacePaths = []fieldpath.Path{path("spec.claimRef.namespace"), path("metadata.labels[crossplane.io/claim-namespace]")}

// stayInNamespace adapts a composition whose namespaced composite has become a claim.
func (b *builder) stayInNamespace() {
	toClaim := func(from fieldpath.Path) (fieldpath.Path, bool) {
		from, _ = rebase(from, namePath, path("spec.claimRef.name"))
		from, _ = rebase(from, namespacePath, claimNamespacePaths[0])
		from, _ = rebase(from, settingsPath, specPath)
		return from, true
	}
	for i, p := range b.prelude {
		if !writesComposite(p) && !readsEnvironment(p) {
			b.prelude[i], _ = mapSources(p, toClaim)
		}
	}
	own := v1alpha1.Patch{FromFieldPath: claimNamespacePaths[0].String(), ToFieldPath: namespacePath.String()}
	for _, p := range b.parts {
		p.Patches = b.inline(p.Patches)
		for i, one := range p.Patches {
			if isInbound(one) && !readsEnvironment(one) {
				p.Patches[i], _ = mapSources(one, toClaim)
			}
		}
		switch {
		case p.ManagementPolicies == nil:
			// Crossplane overrides whatever namespace a resource of such a composite has.
			p.Patches = slices.DeleteFunc(p.Patches, func(one v1alpha1.Patch) bool { return isInbound(one) && slices.Equal(target(one), namespacePath) })
			p.Patches = append(p.Patches, own)
		case p.wrapper != nil && text(p.base, namespacePath) == "":
			p.Patches = slices.Insert(p.Patches, 0, own)
		}
	}
}

var formatVerb = regexp.MustCompile(`%[^a-zA-Z%]*[a-zA-Z%]`)

// allowedNamespaces covers every namespace that a patch can give, since Crossplane allows any.
func (b *builder) allowedNamespaces() (patterns []string) {
	for _, p := range b.parts {
		for _, one := range writers(b.inline(p.Patches), namespacePath) {
			pattern := namespacePattern(one)
			if pattern != "" && !slices.Contains(patterns, pattern) {
				patterns = append(patterns, pattern)
				p.site.note("a patch chooses the namespace of %s, so allowedNamespaces has %q; narrow it if you can", p.Name, pattern)
			}
			// The base's own namespace counts while the patch has no source.
			if own := text(p.base, namespacePath); own != "" && pattern != "" && pattern != "*" && !slices.Contains(patterns, own) {
				patterns = append(patterns, own)
			}
		}
	}
	return patterns
}

// namespacePattern matches what a patch can write. It is empty for the claim's own namespace, which is always allowed.
func namespacePattern(p v1alpha1.Patch) string {
	if n := len(p.Transforms); n > 0 {
		if last := p.Transforms[n-1]; last.Type == "string" && (last.String.Type == "" || last.String.Type == "Format") {
			return formatVerb.ReplaceAllString(*last.String.Format, "*")
		}
		return "*"
	}
	if combines(p) {
		return formatVerb.ReplaceAllString(p.Combine.String.Format, "*")
	}
	isSource := func(own fieldpath.Path) bool { return slices.Equal(own, path(p.FromFieldPath)) }
	if !readsEnvironment(p) && slices.ContainsFunc(claimNamespacePaths, isSource) {
		return ""
	}
	return "*"
}
