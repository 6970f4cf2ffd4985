package importer

import (
	"slices"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/patch"
)

// hoistEnvironmentWrites keeps the meaning that patches to the environment have in Resources mode, where they read
// the manifest as rendered so far, not the live object. Each is replaced by what gave the field its value.
func (b *builder) hoistEnvironmentWrites(p *part) {
	flat := b.inline(p.Patches)
	if !slices.ContainsFunc(flat, writesEnvironment) {
		return
	}
	p.Patches = nil
	for _, one := range flat {
		if !writesEnvironment(one) {
			p.Patches = append(p.Patches, one)
		} else if !b.hoist(p, one) {
			p.site.lose(LossEnvironment, "the patch to %s of the environment would read the live object, not the manifest", target(one))
			p.Patches = append(p.Patches, one)
		}
	}
}

func (b *builder) hoist(p *part, write v1alpha1.Patch) bool {
	if combines(write) {
		return false
	}
	from, to := path(write.FromFieldPath), target(write)
	sources, ok := project(p.Patches, from, to)
	if !ok || slices.ContainsFunc(sources, readsEnvironment) {
		return false
	}
	for i, source := range sources {
		if len(write.Transforms) > 0 && len(target(source)) != len(to) {
			return false
		}
		sources[i].Transforms = slices.Concat(source.Transforms, write.Transforms)
		if isRequired(source) {
			// Only the resource waits for the source, not the whole composite.
			sources[i].Policy = source.Policy.DeepCopy()
			sources[i].Policy.FromFieldPath = ""
		}
	}
	// The patch engine itself works out what the base alone gives.
	program, err := patch.Compile(&v1alpha1.Resource{Patches: []v1alpha1.Patch{write}}, patch.Sets{})
	scope := patch.NewScope(nil, b.values)
	if err != nil || program.Outbound(scope, p.base) != nil && len(sources) == 0 {
		return false
	}
	b.values = scope.Environment()
	b.prelude = append(b.prelude, sources...)
	return true
}
