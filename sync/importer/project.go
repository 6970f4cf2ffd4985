package importer

import (
	"cmp"
	"slices"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
)

// part is a resource on its way through the import.
type part struct {
	v1alpha1.Resource
	site site
	base map[string]any
	// wrapper is the Object that this part was, once it is unwrapped.
	wrapper *wrapper
}

// path parses a path that is a constant, or that the patch compiler has accepted.
func path(text string) fieldpath.Path {
	p, _ := fieldpath.Parse(text)
	return p
}

var (
	namePath      = path("metadata.name")
	namespacePath = path("metadata.namespace")
)

func isInbound(p v1alpha1.Patch) bool {
	switch p.Type {
	case "", v1alpha1.PatchFromComposite, v1alpha1.PatchCombineFromComposite, v1alpha1.PatchFromEnvironment, v1alpha1.PatchCombineFromEnvironment:
		return true
	}
	return false
}

func readsEnvironment(p v1alpha1.Patch) bool {
	return p.Type == v1alpha1.PatchFromEnvironment || p.Type == v1alpha1.PatchCombineFromEnvironment
}

func writesEnvironment(p v1alpha1.Patch) bool {
	return p.Type == v1alpha1.PatchToEnvironment || p.Type == v1alpha1.PatchCombineToEnvironment
}

func writesComposite(p v1alpha1.Patch) bool {
	return p.Type == v1alpha1.PatchToComposite || p.Type == v1alpha1.PatchCombineToComposite
}

func combines(p v1alpha1.Patch) bool {
	switch p.Type {
	case v1alpha1.PatchCombineFromComposite, v1alpha1.PatchCombineFromEnvironment, v1alpha1.PatchCombineToComposite, v1alpha1.PatchCombineToEnvironment:
		return true
	}
	return false
}

func isRequired(p v1alpha1.Patch) bool {
	return p.Policy != nil && p.Policy.FromFieldPath == v1alpha1.SourceRequired
}

func target(p v1alpha1.Patch) fieldpath.Path { return path(cmp.Or(p.ToFieldPath, p.FromFieldPath)) }

// mapSources returns p with each path that it reads replaced, and whether move accepted them all.
func mapSources(p v1alpha1.Patch, move func(fieldpath.Path) (fieldpath.Path, bool)) (v1alpha1.Patch, bool) {
	p = *p.DeepCopy()
	sources := []*string{&p.FromFieldPath}
	if combines(p) {
		sources = nil
		for i := range p.Combine.Variables {
			sources = append(sources, &p.Combine.Variables[i].FromFieldPath)
		}
	}
	for _, source := range sources {
		from := path(*source)
		to, ok := move(from)
		if !ok {
			return p, false
		}
		if !slices.Equal(from, to) {
			p.ToFieldPath, *source = cmp.Or(p.ToFieldPath, *source), to.String()
		}
	}
	return p, true
}

// rebase returns p with the prefix from replaced by to, and whether it has that prefix.
func rebase(p, from, to fieldpath.Path) (fieldpath.Path, bool) {
	if !p.HasPrefix(from) {
		return p, false
	}
	return slices.Concat(to, p[len(from):]), true
}

// writers returns the patches that can change a field of the manifest.
func writers(patches []v1alpha1.Patch, field fieldpath.Path) []v1alpha1.Patch {
	var found []v1alpha1.Patch
	for _, p := range patches {
		if isInbound(p) && target(p).Overlaps(field) {
			found = append(found, p)
		}
	}
	return found
}

// project returns patches that write at to what the given ones write at from.
// It fails if one of them computes a value that holds from, or would have to write a whole manifest.
func project(patches []v1alpha1.Patch, from, to fieldpath.Path) (projected []v1alpha1.Patch, ok bool) {
	for _, p := range writers(patches, from) {
		written, below := target(p), fieldpath.Path(nil)
		if len(written) >= len(from) {
			below = written[len(from):]
		} else {
			if combines(p) || len(p.Transforms) > 0 || written.HasWildcard() {
				return nil, false
			}
			p.FromFieldPath = slices.Concat(path(p.FromFieldPath), from[len(written):]).String()
		}
		if p.ToFieldPath = slices.Concat(to, below).String(); p.ToFieldPath == "" {
			return nil, false
		}
		projected = append(projected, p)
	}
	return projected, true
}

// text returns the string at a field, or nothing.
func text(object map[string]any, field fieldpath.Path) string {
	value, _ := field.Get(object)
	s, _ := value.(string)
	return s
}
