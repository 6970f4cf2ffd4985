package render

import (
	"cmp"
	"maps"
	"slices"

	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/patch"
)

var secretPaths = []fieldpath.Path{fieldpath.Fields("data"), fieldpath.Fields("stringData")}

// reads says whether a patch reads any of the paths in a place.
func reads(f patch.Flow, place patch.Place, paths ...fieldpath.Path) bool {
	return f.From == place && slices.ContainsFunc(f.Reads, func(read fieldpath.Path) bool { return slices.ContainsFunc(paths, read.Overlaps) })
}

func (r *resource) readsOwnSecret(f patch.Flow) bool {
	return reads(f, patch.Resource, secretPaths...) && r.hasSecret()
}

// checkPatchFlows follows secret values and a tenant's values through the patches.
func (c *compiler) checkPatchFlows() error {
	// The fields of the environment that patches write, and those of them that get a secret value.
	var written, secret []fieldpath.Path
	for _, f := range c.environment.Flows() {
		if f.To == patch.Environment {
			written = append(written, f.Write)
		}
	}
	for _, r := range c.resources {
		for _, f := range r.patches.Flows() {
			if f.To != patch.Environment {
				continue
			}
			if written = append(written, f.Write); r.readsOwnSecret(f) {
				secret = append(secret, f.Write)
			}
		}
	}
	for _, r := range c.resources {
		for _, f := range r.patches.Flows() {
			intoSecret := f.To == patch.Resource && r.hasSecret() && slices.ContainsFunc(secretPaths, f.Write.HasPrefix)
			if f.To == patch.Composite && r.readsOwnSecret(f) || !intoSecret && reads(f, patch.Environment, secret...) {
				return within(r.Name, faultf(f.Patch, "would copy a Secret's data to %s of %s; it may go only into another Secret's data, "+
					"by way of the environment, or into connectionDetails", f.Write, f.To))
			}
			if f.To == patch.Resource && f.Write.Overlaps(namespacePath) && (f.From == patch.Composite || reads(f, patch.Environment, written...)) {
				r.tenantNamespace = true
			}
		}
	}
	return nil
}

// patchScope returns what patches read and write, once the environment's own have run.
func (r *run) patchScope() (*patch.Scope, error) {
	if r.scope == nil {
		r.scope = patch.NewScope(r.asCrossplane(), r.mergedValues())
		r.scopeErr = lift("", r.program.environment.Apply(r.scope))
	}
	return r.scope, r.scopeErr
}

// asCrossplane returns the composite with the fields that Crossplane gives its own.
func (r *run) asCrossplane() map[string]any {
	composite := manifest.Fork(r.in.Composite)
	if composite == nil {
		composite = map[string]any{}
	}
	fill := func(value any, keys ...string) {
		path := fieldpath.Fields(keys...)
		if _, set := path.Get(composite); !set {
			// This fails only where metadata or spec is not a map, and then the patch that reads it says so.
			_ = path.Set(composite, value)
		}
	}
	fill(r.name, "metadata", "labels", "crossplane.io/composite")
	if claim := r.in.Claim; claim != nil {
		fill(claim.Name, "metadata", "labels", "crossplane.io/claim-name")
		fill(claim.Namespace, "metadata", "labels", "crossplane.io/claim-namespace")
		if spec, ok := composite["spec"].(map[string]any); ok {
			composite["spec"] = maps.Clone(spec)
		}
		fill(map[string]any{"apiVersion": claim.APIVersion, "kind": claim.Kind, "namespace": claim.Namespace, "name": claim.Name}, "spec", "claimRef")
	}
	return composite
}

// patchIn applies the resource's patches to what its body gave.
func (r *run) patchIn(res *resource, m map[string]any) error {
	scope, err := r.patchScope()
	if err != nil {
		return err
	}
	return lift("", res.patches.Inbound(scope, m))
}

// patchOut runs the patches that read the resource's live objects.
func (r *run) patchOut(res *resource) error {
	scope, first := r.patchScope()
	if _, waits := waitOf(first); waits {
		first = nil
	}
	for _, o := range r.results[res.index].objects {
		live, err := r.observe(o)
		if err == nil {
			err = lift("", res.patches.Outbound(scope, live))
		}
		first = cmp.Or(first, err)
	}
	return first
}
