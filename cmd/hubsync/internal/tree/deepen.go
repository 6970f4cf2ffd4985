package tree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/reach"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/member/composer"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// deepener adds to a tree what the user may read beyond the claim. Being refused is normal, and is not told.
type deepener struct {
	hub     *subject.Hub
	members reach.Members
	timeout time.Duration
}

func (d *deepener) deepen(ctx context.Context, o *kube.Object, t *tree) {
	compositeOf := sync.OnceValues(func() (manifest.Ref, error) { return d.compositeOf(ctx, o) })
	var group errgroup.Group
	group.SetLimit(16)
	for _, n := range t.Children {
		group.Go(func() error {
			switch err := d.member(ctx, n, compositeOf); {
			case errors.Is(err, reach.ErrNoCredential):
				n.Note = fmt.Sprintf("Agent mode; --member-kubeconfig %s=FILE shows every resource", n.Member)
			case err != nil && (!apierrors.IsForbidden(err) || slices.Contains(d.members.Given(), n.Member)):
				n.Note = "from the claim's status alone: " + err.Error()
			}
			return nil
		})
	}
	_ = group.Wait() // each node has its own note
	if n := d.composition(ctx, o); n != nil && t.Reason == v1alpha1.ReasonInvalidComposition {
		t.Children = slices.Insert(t.Children, 0, n)
	}
}

// composition returns the node of the claim's Composition, if that is at fault.
func (d *deepener) composition(ctx context.Context, o *kube.Object) *node {
	choice, err := kube.Spec[v1alpha1.CompositionChoice](o)
	if err != nil || choice.CompositionRef == nil {
		return nil
	}
	c, err := read[v1alpha1.Composition](ctx, d.hub, subject.CompositionKind, choice.CompositionRef.Name)
	if err != nil {
		return nil
	}
	if health := subject.HealthOf(c.Status.Conditions, c.Status.ObservedGeneration, c.Generation); !health.Ready {
		return &node{Object: "Composition " + c.Name, Health: health}
	}
	return nil
}

func read[T any](ctx context.Context, hub *subject.Hub, kind schema.GroupVersionKind, name string) (*T, error) {
	o, err := hub.Read(ctx, manifest.Ref{GroupVersionKind: kind, Name: name})
	if err != nil {
		return nil, err
	}
	return subject.Typed[T](o)
}

func (d *deepener) member(ctx context.Context, n *node, compositeOf func() (manifest.Ref, error)) error {
	mc, err := read[v1alpha1.MemberCluster](ctx, d.hub, subject.MemberKind, n.Member)
	if errors.Is(err, subject.ErrNotFound) {
		return nil // the node says so already
	} else if err != nil {
		return err
	}
	if health := subject.HealthOf(mc.Status.Conditions, 0, 0); !health.Ready && n.Reason == v1alpha1.ReasonMemberNotReady {
		n.Children = slices.Insert(n.Children, 0, &node{Object: "MemberCluster " + mc.Name, Health: health})
		return nil
	}
	if d.timeout == 0 {
		return nil
	}
	ref, err := compositeOf()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	config, err := d.members.Config(ctx, d.hub, mc)
	if err != nil {
		return err
	}
	client, err := kube.NewClient(config)
	if err != nil {
		return err
	}
	return resources(ctx, client, ref, n, 0)
}

// compositeOf names the composite of a claim or template, which is the same on every member.
func (d *deepener) compositeOf(ctx context.Context, o *kube.Object) (manifest.Ref, error) {
	hub, err := reach.HubName(ctx, d.hub)
	ref := manifest.Ref{GroupVersionKind: v1alpha1.TemplateInstanceKind, Name: manifest.CompositeName(hub, o.ID())}
	if err != nil || o.Namespace == "" {
		return ref, err
	}
	definitions, err := subject.ListTyped[v1alpha1.ClaimDefinition](ctx, d.hub.Client, subject.DefinitionKind)
	if err != nil {
		return ref, err
	}
	for _, def := range definitions {
		if names := def.Spec.ClaimNames; names != nil && def.Spec.Group == o.GVK.Group && names.Kind == o.GVK.Kind {
			ref.GroupVersionKind = def.CompositeKind()
			return ref, nil
		}
	}
	return ref, fmt.Errorf("no ClaimDefinition serves %s", o.GVK.GroupKind())
}

// resources gives a node a child for each object of a composite, and follows those that are composites themselves.
// The composer has judged their health, with the composition's readyWhen, so it is not judged again here.
func resources(ctx context.Context, client *kube.Client, ref manifest.Ref, n *node, depth int) error {
	live, err := client.Get(ctx, ref)
	if live == nil {
		return err
	}
	doc, err := composite.Read(live)
	if err != nil {
		return err
	}
	report := composite.ReportOf(live)
	// A status names only the first few that block. With no room left, or after a fault of the whole, the rest is not known.
	unknown := !report.Ready && (len(report.Blocking) == 0 || len(report.Blocking) >= 5)
	n.Children = blocking(report.Blocking)
	for _, entry := range doc.Status.Hubsync.Inventory {
		object, err := manifest.DecodeRef(entry.Object)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(n.Children, func(c *node) bool { return c.Object == object.String() })
		if i < 0 {
			i, n.Children = len(n.Children), append(n.Children, &node{Resource: entry.Resource, Object: object.String(), Ready: !unknown, Unknown: unknown})
		}
		nested := slices.ContainsFunc(doc.Spec.Hubsync.Nested, func(c v1alpha1.NestedComposition) bool { return c.Composite == object.GroupKind().String() })
		if nested && depth < composer.MaxDepth {
			if err := resources(ctx, client, object, n.Children[i], depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
