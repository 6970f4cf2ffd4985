package claims

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/inputs"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// inputCache holds the Secret with each revision's inputs, which all its claims share.
type inputCache struct {
	mu      sync.Mutex
	secrets map[string]*atomic.Pointer[apply.Intent]
}

// resolve reads a revision's inputs, and has the plan woken when one changes.
func (c *inputCache) resolve(hub string, watches *watch.Pass[manifest.ID], revision *catalog.Revision) (v1alpha1.SecretVersion, deliver.Part, error) {
	secret := v1alpha1.SecretVersion{Name: manifest.Name("inputs-"+revision.Name, hub, revision.Name)}
	// Reading under the lock keeps a slow plan from putting back what it read earlier.
	c.mu.Lock()
	defer c.mu.Unlock()
	objects, err := inputs.Read(watches, revision.Spec.Content.Inputs)
	if err != nil {
		return secret, nil, err
	}
	secret.Version = objects.Version()
	current := c.secrets[revision.Name]
	if current == nil {
		if current = new(atomic.Pointer[apply.Intent]); c.secrets == nil {
			c.secrets = map[string]*atomic.Pointer[apply.Intent]{}
		}
		c.secrets[revision.Name] = current
	}
	if in := current.Load(); in != nil && in.Annotation(v1alpha1.AnnotationSecretVersion) == secret.Version {
		return secret, current.Load, nil
	}
	joined, err := objects.Data()
	if err != nil {
		return secret, nil, err
	}
	in, err := deliver.NewSecretPart(secret, joined, hub, revision.ID())
	if err == nil {
		current.Store(in)
	}
	return secret, current.Load, err
}

// keep forgets the inputs of revisions that are gone.
func (c *inputCache) keep(view *catalog.View) {
	known := map[string]bool{}
	for _, source := range view.Sources {
		for _, revision := range source.Revisions {
			known[revision.Name] = true
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.secrets, func(name string, _ *atomic.Pointer[apply.Intent]) bool { return !known[name] })
}

// generatedSecret is where an object's random strings are kept, on the hub. The members' copies have another name,
// as the hub may be its own member.
func (p *planning) generatedSecret() manifest.Ref {
	return manifest.Ref{GroupVersionKind: manifest.SecretKind, Namespace: v1alpha1.SystemNamespace, Name: generatedName(p.composite.Name)}
}

func generatedName(composite string) string { return "generated-" + composite }

// generate makes the random strings that are missing, and adds all to the recipe. None is ever made twice.
func (p *planning) generate(ctx context.Context, r *recipe, wanted []v1alpha1.Generated) error {
	if r.seeded {
		wanted = append(slices.Clip(wanted), v1alpha1.Generated{Name: composite.SeedKey, Length: 64})
	}
	if len(wanted) == 0 {
		return nil
	}
	ref := p.generatedSecret()
	store, err := p.watches.Follow(composite.Managed(manifest.SecretKind, p.Hub), ref.Namespace, ref.Name)
	if err != nil {
		return err
	}
	live := store.Get(ref.Namespace, ref.Name)
	data, complete, err := withGenerated(live, wanted)
	if err == nil && !complete {
		if live, err = p.storeGenerated(ctx, store, wanted); err == nil {
			data, err = kube.Data(live)
		}
	}
	if err != nil {
		return err
	}
	p.decision.Generated = true
	r.binding.Generated = &v1alpha1.SecretVersion{Name: "strings-" + p.composite.Name, Version: inputs.Version(live)}
	in, err := deliver.NewSecretPart(*r.binding.Generated, data, p.Hub, p.ID())
	r.parts = append(r.parts, fixed(in))
	return err
}

// withGenerated returns a Secret's data with all the wanted strings, and whether it had them.
func withGenerated(live *kube.Object, wanted []v1alpha1.Generated) (data map[string][]byte, complete bool, err error) {
	data, complete = map[string][]byte{}, true
	if live != nil {
		stored, err := kube.Data(live)
		if err != nil {
			return nil, false, err
		}
		maps.Copy(data, stored)
	}
	for _, g := range wanted {
		if len(data[g.Name]) == 0 {
			data[g.Name], complete = composite.Generate(g), false
		}
	}
	return data, complete, nil
}

func (p *planning) storeGenerated(ctx context.Context, store *watch.Store, wanted []v1alpha1.Generated) (*kube.Object, error) {
	// The finalizer goes first, or nothing would remove the Secret.
	if err := p.record(ctx); err != nil {
		return nil, err
	}
	ref := p.generatedSecret()
	result, err := p.applier.Ensure(ctx, apply.Target{Ref: ref, Owner: p.ID().Encode(), Store: store, Intent: func(live *kube.Object) (*apply.Intent, error) {
		if live == nil && p.recorded.Generated {
			return nil, problem.New(v1alpha1.ReasonInputNotFound, `%s, which holds the generated values, is gone; restore it, or to get new values take "generated" out of the annotation %s`,
				ref, v1alpha1.AnnotationDecision)
		}
		data, _, err := withGenerated(live, wanted)
		if err != nil {
			return nil, err
		}
		return apply.NewIntent(apply.Secret(ref.Namespace, ref.Name, data), apply.Marks{Hub: p.Hub, Owner: p.ID()})
	}})
	return result.Object, err
}
