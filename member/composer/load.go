package composer

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"encoding/json/jsontext"

	"k8s.io/utils/lru"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/member/references"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/render"
)

// recipe is a compiled revision.
type recipe struct {
	*render.Program
	composes          v1alpha1.TypeRef
	resources         map[string]bool
	allowedNamespaces []string
	inputs            []v1alpha1.Input
	generated         []v1alpha1.Generated
}

const cachedRecipes = 512

// byContent is shared by all members. Its key is a hash of what was compiled, so that no member can affect another.
var byContent = lru.New(cachedRecipes)

// specVersion names one state of an object's spec.
type specVersion struct {
	uid        string
	generation int64
}

func specOf(o *kube.Object) specVersion { return specVersion{string(o.UID), o.Generation} }

// compile returns the recipe in a revision or a template's instance.
func (c *Composer) compile(o *kube.Object) (*recipe, error) {
	version := specOf(o)
	if r, ok := c.recipes.Get(version); ok {
		return r.(*recipe), nil
	}
	type holder struct {
		Content jsontext.Value `json:"content"`
	}
	spec, err := kube.Spec[struct {
		holder
		Type    v1alpha1.TypeRef `json:"compositeTypeRef"`
		Hubsync holder           `json:"hubsync"`
	}](o)
	if err != nil {
		return nil, err
	}
	text := slices.Concat(spec.Content, spec.Hubsync.Content)
	key := sha256.Sum256(append([]byte(spec.Type.APIVersion+" "), text...))
	r, ok := byContent.Get(key)
	if !ok {
		if r, err = newRecipe(text, spec.Type); err != nil {
			return nil, problem.New(v1alpha1.ReasonInvalidComposition, "%s: %v", o.Ref(), err)
		}
		byContent.Add(key, r)
	}
	c.recipes.Add(version, r)
	return r.(*recipe), nil
}

func newRecipe(text []byte, composes v1alpha1.TypeRef) (*recipe, error) {
	var content v1alpha1.Content
	if err := json.Unmarshal(text, &content); err != nil {
		return nil, err
	}
	program, err := render.Compile(&content)
	r := &recipe{
		Program: program, composes: composes, resources: map[string]bool{},
		allowedNamespaces: content.AllowedNamespaces, inputs: content.Inputs, generated: content.Generated,
	}
	for _, resource := range content.Resources {
		r.resources[resource.Name] = true
	}
	return r, err
}

func (p *pass) recipe() (*recipe, error) {
	if p.live.GVK == v1alpha1.TemplateInstanceKind {
		return p.compile(p.live)
	}
	if p.binding.Revision == "" {
		return nil, problem.New(v1alpha1.ReasonInvalid, "%s has no spec.hubsync, so it was not made by hubsync", p.live.Ref())
	}
	revision, err := p.part(manifest.Ref{GroupVersionKind: v1alpha1.CompositionRevisionKind, Name: composite.RevisionCopy(p.Hub, p.binding.Revision)})
	if err != nil {
		return nil, err
	}
	r, err := p.compile(revision)
	// While the kind changes its version, a composite shows only the fields that both versions have.
	if err == nil && r.composes.APIVersion != p.live.GVK.GroupVersion().String() {
		return nil, problem.New(v1alpha1.ReasonWaiting, "the revision %s is for %s, and the member now serves %s", p.binding.Revision, r.composes.APIVersion, p.live.GVK.Version)
	}
	return r, err
}

// part returns something that the hub has delivered for this composite.
func (p *pass) part(ref manifest.Ref) (*kube.Object, error) {
	o, err := p.watches.Get(composite.Managed(ref.GroupVersionKind, p.Hub), ref.Namespace, ref.Name)
	if err == nil && o == nil {
		err = problem.New(v1alpha1.ReasonWaiting, "%s is not on the member; the hub delivers it again", ref)
	}
	return o, err
}

func (p *pass) secret(ctx context.Context, s *v1alpha1.SecretVersion) (map[string][]byte, error) {
	if s == nil {
		return nil, nil
	}
	ref := manifest.Ref{GroupVersionKind: manifest.SecretKind, Namespace: v1alpha1.SystemNamespace, Name: s.Name}
	if err := p.catchUp(ctx, ref, *s); err != nil {
		return nil, err
	}
	o, err := p.part(ref)
	if err != nil {
		return nil, err
	}
	return kube.Data(o)
}

// catchUp makes sure that the watch shows the Secret that was delivered ahead of this composite, or a later one. When sync runs in
// another process, the composite can arrive first. Versions have no order, so one that differs is settled by a read, once.
func (p *pass) catchUp(ctx context.Context, ref manifest.Ref, wanted v1alpha1.SecretVersion) error {
	store, err := p.watches.Follow(composite.Managed(ref.GroupVersionKind, p.Hub), ref.Namespace, ref.Name)
	if _, known := p.secretVersions.Get(wanted); err != nil || known {
		return err
	}
	if o := store.Get(ref.Namespace, ref.Name); o == nil || o.Annotations[v1alpha1.AnnotationSecretVersion] != wanted.Version {
		if o, err = p.cache.Client.Get(ctx, ref); err != nil {
			return apply.Explain(ref, err)
		}
		if o != nil && o.Labels[v1alpha1.LabelHub] == p.Hub {
			store.Wrote(o)
		}
	}
	p.secretVersions.Add(wanted, nil)
	return nil
}

// input gathers what rendering needs. It resolves the references first, as they fill in the composite's spec.
func (p *pass) input(ctx context.Context, r *recipe) (render.Input, error) {
	in := render.Input{Claim: p.binding.Claim, Cluster: p.binding.Cluster}
	resolver := references.Resolver{
		Applier: p.own, Store: p.store, NeedReady: p.previewed == nil && !p.previous.begun(),
		Target: func(ref manifest.Ref) (*kube.Object, error) {
			target, err := p.watches.Get(composite.Managed(ref.GroupVersionKind, p.Hub), "", ref.Name)
			if p.loadUnwritten(ref.ID()) != nil {
				p.prompt.Wake(ref.ID())
			}
			return target, err
		},
	}
	resolved, targets, err := resolver.Resolve(ctx, p.live, p.binding.References)
	if err != nil {
		return in, err
	}
	if resolved.Digest() != p.live.Digest() {
		return in, problem.ErrPending // the reply shows a newer intent than this pass has read
	}
	in.Composite, in.References = composite.Visible(resolved), targets

	inputs, err := p.secret(ctx, p.binding.Inputs)
	if err != nil {
		return in, err
	}
	in.Inputs = composite.SplitInputs(inputs)
	for _, input := range r.inputs {
		if in.Inputs[input.Name] == nil {
			in.Inputs[input.Name] = map[string][]byte{}
		}
	}
	in.Generated, err = p.generated(ctx, r)
	return in, err
}

func (p *pass) generated(ctx context.Context, r *recipe) (map[string]string, error) {
	if len(r.generated) == 0 {
		return nil, nil
	}
	stored, err := p.secret(ctx, p.binding.Generated)
	if err != nil {
		return nil, err
	}
	values := make(map[string]string, len(r.generated))
	for _, g := range r.generated {
		value := stored[g.Name]
		if p.binding.Depth > 0 {
			if value = stored[composite.SeedKey]; value != nil {
				value = composite.Derive(value, p.owner, g)
			}
		}
		if value == nil {
			return nil, fmt.Errorf("generated.%s: %w", g.Name, problem.New(v1alpha1.ReasonWaiting, "the hub has not delivered it yet"))
		}
		values[g.Name] = string(value)
	}
	return values, nil
}
