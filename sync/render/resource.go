package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/patch"
	"hubsync.dev/hubsync/sync/render/expr"
)

// The fields that can hold a resource's manifest.
const (
	sourceTemplate  = "template"
	sourceBase      = "base"
	sourceManifests = "manifestsFrom"
)

var (
	apiVersionPath = fieldpath.Fields("apiVersion")
	kindPath       = fieldpath.Fields("kind")
	namePath       = fieldpath.Fields("metadata", "name")
	namespacePath  = fieldpath.Fields("metadata", "namespace")
	ownersPath     = fieldpath.Fields("metadata", "ownerReferences")
)

// load reads a resource's manifest and patches.
func (c *compiler) load(r *resource, source *v1alpha1.Resource) (err error) {
	raw := source.Template
	switch {
	case source.Template != nil && source.Base == nil && r.ManifestsFrom == nil:
		r.source = sourceTemplate
	case source.Template == nil && source.Base != nil && r.ManifestsFrom == nil:
		r.source, raw = sourceBase, source.Base
	case source.Template == nil && source.Base == nil && r.ManifestsFrom != nil:
		r.source = sourceManifests
	default:
		return errors.New("exactly one of template, base and manifestsFrom is required")
	}
	if r.ForEach != "" && r.source != sourceTemplate {
		return faultf("forEach", "needs a template, since %s cannot read item", r.source)
	}
	if r.patches, err = patch.Compile(source, c.sets); err != nil {
		return lift("", err)
	}
	if r.source == sourceManifests {
		if len(source.Patches) > 0 {
			return faultf("patches", "cannot change manifestsFrom; move the object into a template or base of its own")
		}
		return at(r.source, c.loadManifests(r))
	}
	m, err := decode(raw)
	if err != nil {
		return at(r.source, err)
	}
	kind, err := kindOf(m)
	if err != nil {
		return lift(r.source+".", err)
	}
	// What was pasted goes first, since a ${ in a last-applied annotation is no expression.
	m = manifest.Strip(m)
	if !r.patchesWrite(ownersPath) {
		dropLiteralOwners(m)
	}
	r.kinds, c.manifests[r] = []schema.GroupVersionKind{kind}, m
	return nil
}

func kindOf(m map[string]any) (schema.GroupVersionKind, error) {
	for _, field := range []string{"apiVersion", "kind"} {
		switch text, _ := m[field].(string); {
		case text == "":
			return schema.GroupVersionKind{}, fmt.Errorf("%s: is required", field)
		case strings.Contains(text, "${"):
			return schema.GroupVersionKind{}, fmt.Errorf("%s: must be literal; write a resource for each kind, with when", field)
		}
	}
	kind := manifest.RefOf(m).GroupVersionKind
	switch {
	case kind.Version == "":
		return kind, fmt.Errorf("apiVersion: %q is not a version, or a group and a version", m["apiVersion"])
	case strings.ContainsAny(kind.Kind, "./ "):
		return kind, fmt.Errorf("kind: %q is not the name of a kind", kind.Kind)
	case kind.Kind == "List" && kind.Group == "":
		return kind, errors.New("kind: a List is not an object; write a resource for each item, or use manifestsFrom")
	}
	return kind, nil
}

// dropLiteralOwners drops the owners whose uid is written out. No two clusters share a uid,
// and an object whose owner is missing is collected at once.
func dropLiteralOwners(m map[string]any) {
	value, _ := ownersPath.Get(m)
	if owners, ok := value.([]any); ok {
		m["metadata"].(map[string]any)["ownerReferences"] = slices.DeleteFunc(slices.Clone(owners), func(item any) bool {
			owner, _ := item.(map[string]any)
			uid, written := owner["uid"].(string)
			return written && !strings.Contains(uid, "${")
		})
	}
}

func (r *resource) patchesWrite(path fieldpath.Path) bool {
	return slices.ContainsFunc(r.patches.Flows(), func(f patch.Flow) bool { return f.To == patch.Resource && f.Write.Overlaps(path) })
}

func (c *compiler) compileResource(r *resource) (err error) {
	if err := checkChoices(r.Resource); err != nil {
		return err
	}
	s := &site{compiler: c, resource: r}
	for i, name := range r.DependsOn {
		other, ok := c.byName[name]
		if !ok {
			return at(fmt.Sprintf("dependsOn[%d]", i), c.unknown(expr.Ref{Variable: expr.Resources, Name: name}))
		}
		r.dependsOn = append(r.dependsOn, other)
		r.need(other)
	}
	if r.when, err = s.bare("when", r.When, expr.Bool); err != nil {
		return err
	}
	if r.forEach, err = s.bare("forEach", r.ForEach, expr.List, expr.Map); err != nil {
		return err
	}
	if r.forEach != nil {
		s.item = r.forEach.Type.Each()
	}
	if err := s.compileBody(); err != nil {
		return err
	}
	if err := s.compileIgnored(); err != nil {
		return err
	}
	s.self = r.objectType()
	r.readyWhen, err = s.bare("readyWhen", r.ReadyWhen, expr.Bool)
	return err
}

func (r *resource) need(other *resource) {
	if !slices.Contains(r.needs, other) {
		r.needs = append(r.needs, other)
	}
	other.observed = true
}

// callersPaths lead into the maps of a manifest that are the caller's to change.
var callersPaths = []fieldpath.Path{fieldpath.Fields("metadata", "labels", ""), fieldpath.Fields("metadata", "annotations", "")}

func (s *site) compileBody() (err error) {
	r := s.resource
	changed := slices.Clone(callersPaths)
	for _, f := range r.patches.Flows() {
		if r.reports = r.reports || f.From == patch.Resource; f.To != patch.Resource {
			continue
		}
		if f.Write.Overlaps(kindPath) || f.Write.Overlaps(apiVersionPath) {
			return faultf(f.Patch, "may not change apiVersion or kind; write a resource for each kind, with when")
		}
		r.patched, changed = true, append(changed, f.Write)
	}
	var body node
	switch r.source {
	case sourceManifests:
		return nil
	case sourceBase:
		body = s.pool.constant(s.manifests[r])
	case sourceTemplate:
		if body, err = s.node(s.manifests[r], place{field: r.source}); err != nil {
			return err
		}
	}
	if whole, isLiteral := body.(*literal); isLiteral && !r.patched {
		m := whole.value.(map[string]any)
		object, err := finish(manifest.Fork(m), nil, "unnamed")
		if err != nil || manifest.RefOf(m).Name != "" {
			r.fixed = []finished{object}
			return lift(r.source+".", err)
		}
	}
	r.body = s.pool.open(body, changed)
	return nil
}

func (s *site) compileIgnored() error {
	for i, ignored := range s.resource.IgnoreFields {
		field := fmt.Sprintf("ignoreFields[%d]", i)
		path, err := fieldpath.Parse(ignored.Path)
		if err != nil {
			return at(field+".path", err)
		}
		if slices.ContainsFunc([]fieldpath.Path{apiVersionPath, kindPath, namePath, namespacePath}, path.Overlaps) {
			return faultf(field+".path", "%q holds the object's identity, which cannot be left to others", ignored.Path)
		}
		when, err := s.bare(field+".when", ignored.When, expr.Bool)
		if err != nil {
			return err
		}
		s.resource.ignore = append(s.resource.ignore, ignoreField{ignored.Path, field + ".when", when})
	}
	return nil
}

// checkChoices checks the fields that hold one of a few words. Nothing else does, for a file that no API server has seen.
func checkChoices(r *v1alpha1.Resource) error {
	if !slices.Contains([]v1alpha1.IfExists{"", "Fail", v1alpha1.IfExistsAdopt}, r.IfExists) {
		return faultf("ifExists", "%q is not Fail or Adopt", r.IfExists)
	}
	if !slices.Contains([]v1alpha1.IfImmutable{"", "Fail", v1alpha1.IfImmutableRecreate}, r.IfImmutable) {
		return faultf("ifImmutable", "%q is not Fail or Recreate", r.IfImmutable)
	}
	return at("managementPolicies", checkPolicies(sets.New(r.ManagementPolicies...)))
}

// checkPolicies allows the combinations that Crossplane does.
func checkPolicies(policies sets.Set[v1alpha1.ManagementPolicy]) error {
	unknown := policies.Difference(sets.New(v1alpha1.PolicyAll, v1alpha1.PolicyObserve, v1alpha1.PolicyCreate,
		v1alpha1.PolicyUpdate, v1alpha1.PolicyDelete, v1alpha1.PolicyLateInitialize))
	switch {
	case unknown.Len() > 0:
		return fmt.Errorf("%q is not *, Observe, Create, Update, Delete or LateInitialize", sets.List(unknown)[0])
	case policies.Has(v1alpha1.PolicyAll) && policies.Len() > 1:
		return errors.New("* stands for all policies, and must be alone")
	case policies.Has(v1alpha1.PolicyAll) || policies.Len() == 0:
		return nil
	case !policies.Has(v1alpha1.PolicyObserve):
		return errors.New("must include Observe")
	case policies.Has(v1alpha1.PolicyDelete) && !policies.Has(v1alpha1.PolicyCreate) && policies.Len() > 2:
		return errors.New("Delete without Create goes with Observe alone; add Create, or keep only Observe and Delete") //nolint:staticcheck // A policy's name.
	}
	return nil
}
