package catalog

import (
	"cmp"
	"encoding/json"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render"
)

// Revision is a CompositionRevision, and what delivering it takes.
type Revision struct {
	*v1alpha1.CompositionRevision
	// Prepared is worked out when it is first needed.
	Prepared func() (*Prepared, error)
}

// Prepared is a revision in the forms that members get.
type Prepared struct {
	Kinds  []schema.GroupVersionKind
	Recipe v1alpha1.Recipe
	// Content goes inside a template's instance, and Copy beside a claim's composite.
	Content json.RawMessage
	Copy    *apply.Intent
}

// NewRevision wraps a revision, which must not be changed afterwards.
func NewRevision(hub string, revision *v1alpha1.CompositionRevision) *Revision {
	return &Revision{CompositionRevision: revision, Prepared: sync.OnceValues(func() (*Prepared, error) { return prepare(hub, revision) })}
}

// ID is the identity of a revision, as the owner of its parts.
func (r *Revision) ID() manifest.ID { return revisionID(r.Name) }

func revisionID(name string) manifest.ID {
	return manifest.ID{GroupKind: v1alpha1.CompositionRevisionKind.GroupKind(), Name: name}
}

func prepare(hub string, revision *v1alpha1.CompositionRevision) (*Prepared, error) {
	spec := revision.Spec
	program, err := render.Compile(&spec.Content)
	if err != nil {
		return nil, err
	}
	p := &Prepared{Kinds: program.Kinds(), Recipe: v1alpha1.Recipe{Revision: revision.Name}}
	for _, kind := range p.Kinds {
		p.Recipe.Kinds = append(p.Recipe.Kinds, manifest.EncodeKind(kind))
	}
	if account := spec.Content.ServiceAccount; account != nil {
		p.Recipe.User = "system:serviceaccount:" + cmp.Or(account.Namespace, v1alpha1.SystemNamespace) + ":" + account.Name
	}
	if p.Content, err = json.Marshal(spec.Content); err != nil {
		return nil, err
	}
	spec.Revision, spec.Content = 0, v1alpha1.Content{} // the number can change, and means nothing to a member
	fields, err := kube.ToManifest(&spec)
	if err != nil {
		return nil, err
	}
	ref := manifest.Ref{GroupVersionKind: v1alpha1.CompositionRevisionKind, Name: composite.RevisionCopy(hub, revision.Name)}
	p.Copy, err = deliver.NewPart(apply.Set(apply.Stub(ref), apply.Set(fields, p.Content, "content"), "spec"), hub, revisionID(revision.Name))
	return p, err
}
