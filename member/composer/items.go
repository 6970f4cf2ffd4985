package composer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/render"
)

// item is a rendered object, located on this member.
type item struct {
	*render.Object
	ref    manifest.Ref
	policy policy
	place  int
}

// locate gives an object the namespace that its kind calls for. pending holds the scopes of kinds that are not served yet.
func (p *pass) locate(ctx context.Context, o *render.Object, pending map[schema.GroupKind]bool) (manifest.Ref, error) {
	ref := o.Ref
	namespaced, defined := pending[ref.GroupKind()]
	if !defined {
		resource, err := p.cache.Client.Resource(ctx, ref.GroupVersionKind)
		if err != nil {
			return ref, err
		}
		namespaced = resource.Namespaced
	}
	switch {
	case !namespaced:
		ref.Namespace = ""
	case ref.Namespace != "":
	case p.binding.Claim != nil:
		ref.Namespace = p.binding.Claim.Namespace
	default:
		return ref, problem.New(v1alpha1.ReasonRenderFailed, "%s needs a metadata.namespace, as a template has no namespace of its own", ref)
	}
	return ref, nil
}

// items locates and checks all that was rendered. Any fault here stops the pass before it writes.
func (p *pass) items(ctx context.Context, r *recipe, out *render.Output) ([]item, error) {
	defined, namespaces := map[schema.GroupKind]bool{}, map[string]bool{}
	for _, o := range out.Objects {
		switch o.Ref.GroupKind() {
		case manifest.CRDKind.GroupKind():
			scope, _, _ := unstructured.NestedString(o.Manifest, "spec", "scope")
			defined[composite.KindOfCRD(o.Manifest)] = scope != "Cluster"
		case manifest.NamespaceKind.GroupKind():
			namespaces[o.Ref.Name] = policyOf(o.Resource).create
		}
	}
	items, seen := make([]item, 0, len(out.Objects)), make(map[manifest.ID]string, len(out.Objects))
	for place, o := range out.Objects {
		ref, err := p.locate(ctx, o, defined)
		switch other, twice := seen[ref.ID()]; {
		case meta.IsNoMatchError(err) && len(o.Resource.DependsOn) > 0:
			err = nil // what it depends on may be the operator that installs its CRD
		case err != nil:
			err = apply.Explain(ref, err)
		case twice:
			err = problem.New(v1alpha1.ReasonRenderFailed, "%s is also rendered by the resource %s", ref, other)
		case !namespaces[ref.Namespace] && !p.openNamespace(r, o, ref):
			var inherited bool
			if inherited, err = p.createdBy(p.above(), ref.Namespace); err == nil && !inherited {
				err = namespaceNotAllowed(ref)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("resources[%s]: %w", o.Resource.Name, err)
		}
		seen[ref.ID()] = o.Resource.Name
		items = append(items, item{Object: o, ref: ref, policy: policyOf(o.Resource), place: place})
	}
	return items, nil
}

func namespaceNotAllowed(ref manifest.Ref) error {
	return problem.New(v1alpha1.ReasonNamespaceNotAllowed,
		"%s is outside the claim's namespace; choose that or one that the claim creates, or have %q added to the Composition's allowedNamespaces", ref, ref.Namespace)
}

// openNamespace reports whether an object's namespace is allowed whether or not this composite creates it.
func (p *pass) openNamespace(r *recipe, o *render.Object, ref manifest.Ref) bool {
	claim := p.binding.Claim
	return ref.Namespace == "" || claim == nil || ref.Namespace == claim.Namespace || (o.TrustedNamespace && o.Ref.Namespace != "") ||
		slices.ContainsFunc(r.allowedNamespaces, func(pattern string) bool {
			matches, _ := path.Match(pattern, ref.Namespace)
			return matches && (ref.Namespace != v1alpha1.SystemNamespace || pattern == ref.Namespace)
		})
}

// mayEnter reports whether an object's namespace is open, or is one that this composite or one above it did create.
func (p *pass) mayEnter(r *recipe, o *render.Object, ref manifest.Ref) (bool, error) {
	if p.openNamespace(r, o, ref) {
		return true, nil
	}
	return p.createdBy(append(p.above(), p.owner), ref.Namespace)
}

// createdBy reports whether one of the owners has a namespace, and did not adopt it.
func (p *pass) createdBy(owners []string, name string) (bool, error) {
	if len(owners) == 0 {
		return false, nil
	}
	namespace, err := p.watches.Get(composite.Managed(manifest.NamespaceKind, p.Hub), "", name)
	return namespace != nil && !apply.Adopted(namespace) && slices.ContainsFunc(owners, func(owner string) bool { return p.own.Owns(namespace, owner, "") }), err
}

// visible returns the live object of an item, if it is the composite's or one that it observes.
func (p *pass) visible(r *recipe, it item) (*kube.Object, error) {
	store, err := p.watches.Store(composite.Managed(it.ref.GroupVersionKind, p.Hub))
	if err != nil {
		return nil, ignoreAbsent(err)
	}
	known, _ := p.inventory.get(it.ref.ID())
	if live := store.Get(it.ref.Namespace, it.ref.Name); live != nil && p.own.Owns(live, p.owner, known.uid) {
		return live, nil
	}
	if !it.policy.observesOthers() {
		return nil, nil
	}
	if may, err := p.mayEnter(r, it.Object, it.ref); !may {
		return nil, err
	}
	return p.byName(it.ref)
}

// byName watches one object that need not be ours, with the rights of the composition's service account.
func (p *pass) byName(ref manifest.Ref) (*kube.Object, error) {
	selection := kube.Only(ref)
	selection.User = p.binding.User
	live, err := p.watches.Get(selection, ref.Namespace, ref.Name)
	return live, apply.Explain(ref, err)
}

// observer answers the renderer's questions about the member.
type observer struct {
	*pass
	ctx    context.Context //nolint:containedctx // the renderer is pure, and has no context to hand on
	recipe *recipe
}

func (o observer) find(object *render.Object) (*kube.Object, error) {
	ref, err := o.locate(o.ctx, object, nil)
	if err != nil {
		return nil, ignoreAbsent(err)
	}
	return o.visible(o.recipe, item{Object: object, ref: ref, policy: policyOf(object.Resource)})
}

// Object implements render.Live.
func (o observer) Object(object *render.Object) (map[string]any, error) {
	live, err := o.find(object)
	if live == nil {
		return nil, err
	}
	return live.Content(), err
}

// ConnectionDetails implements render.Live.
func (o observer) ConnectionDetails(object *render.Object) (map[string][]byte, error) {
	live, err := o.find(object)
	if live == nil {
		return nil, err
	}
	var secret *kube.Object
	if o.nests(object.Ref.GroupKind()) {
		secret, err = o.watches.Get(composite.Managed(manifest.SecretKind, o.Hub), v1alpha1.SystemNamespace, composite.ConnectionSecret(live.ID()))
	} else {
		secret, err = o.publishedBy(live)
	}
	if secret == nil {
		return nil, err
	}
	data, decodeErr := kube.Data(secret)
	return data, errors.Join(err, decodeErr)
}

// publishedBy returns the Secret that an object's controller has written for it. A tenant may have chosen
// its name, so it counts only if it names the object as its owner.
func (o observer) publishedBy(live *kube.Object) (*kube.Object, error) {
	spec, err := kube.Spec[struct {
		Ref v1alpha1.ObjectRef `json:"writeConnectionSecretToRef"`
	}](live)
	ref := manifest.Ref{GroupVersionKind: manifest.SecretKind, Namespace: cmp.Or(spec.Ref.Namespace, live.Namespace), Name: spec.Ref.Name}
	if err != nil || ref.Name == "" || ref.Namespace == "" {
		return nil, err
	}
	secret, err := o.byName(ref)
	if secret == nil || !apply.OwnedBy(secret, live.UID) {
		return nil, err
	}
	return secret, err
}
