// Package subject finds what a command is about: the claim, template or Composition that KIND/NAME names.
// It needs only discovery, so it serves a user who can read nothing but one namespace.
package subject

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// Sort says which kinds a command takes.
type Sort int

// The sorts, which can be joined with |.
const (
	Claims Sort = 1 << iota
	Templates
	Compositions

	// Placed are the kinds that are placed on members.
	Placed = Claims | Templates
)

// The hub's kinds that commands read as plain objects.
var (
	CompositionKind = v1alpha1.GroupVersion.WithKind("Composition")
	DefinitionKind  = v1alpha1.GroupVersion.WithKind("ClaimDefinition")
	MemberKind      = v1alpha1.GroupVersion.WithKind("MemberCluster")
)

// Kind is a kind that the hub serves, at its preferred version.
type Kind struct {
	schema.GroupVersionKind
	Sort Sort
	// Names are the singular, the plural and the short names.
	Names []string
}

// Hub is the connection of a command.
type Hub struct {
	*kube.Client
	Config *rest.Config
	// Namespace is that of -n or of the context.
	Namespace string

	kinds []Kind
}

// Connect makes no request yet.
func Connect(cluster *cli.Cluster) (*Hub, error) {
	config, err := cluster.Config()
	if err != nil {
		return nil, err
	}
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	return &Hub{Client: client, Config: config, Namespace: cluster.Namespace()}, nil
}

// Kinds returns the hub's kinds of these sorts. They are looked up once.
func (h *Hub) Kinds(ctx context.Context, sorts Sort) ([]Kind, error) {
	if h.kinds == nil {
		if err := h.Rediscover(ctx); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(h.kinds), func(k Kind) bool { return k.Sort&sorts == 0 }), nil
}

// Rediscover looks up the hub's kinds again.
func (h *Hub) Rediscover(ctx context.Context) error {
	client, err := discovery.NewDiscoveryClientForConfig(h.Config)
	if err != nil {
		return err
	}
	// The discovery client takes no context, and an interrupt must not wait for its timeout.
	type answer struct {
		kinds []Kind
		err   error
	}
	done := make(chan answer, 1)
	go func() {
		kinds, err := discover(client)
		done <- answer{kinds, err}
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case a := <-done:
		if a.err != nil {
			return fmt.Errorf("ask the hub at %s for its kinds: %w; check --kubeconfig and --context", h.Host(), a.err)
		}
		if !slices.ContainsFunc(a.kinds, func(k Kind) bool { return k.Sort == Templates }) {
			return fmt.Errorf(`%s is not a hub; check --kubeconfig and --context, or run "hubsync install"`, h.Host())
		}
		h.kinds = a.kinds
		return nil
	}
}

func discover(client discovery.DiscoveryInterface) ([]Kind, error) {
	lists, err := client.ServerPreferredResources()
	// A broken aggregated API, such as that of metrics, serves no claims.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	var kinds []Kind
	for _, list := range lists {
		for _, r := range list.APIResources {
			kind := Kind{GroupVersionKind: schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind)}
			switch {
			case kind.GroupKind() == v1alpha1.ClusterTemplateKind.GroupKind():
				kind.Sort = Templates
			case kind.GroupKind() == CompositionKind.GroupKind():
				kind.Sort = Compositions
			case r.Namespaced && slices.Contains(r.Categories, "claim"):
				kind.Sort = Claims
			default:
				continue
			}
			kind.Names = append([]string{strings.ToLower(r.Kind), r.Name, r.SingularName}, r.ShortNames...)
			kinds = append(kinds, kind)
		}
	}
	slices.SortFunc(kinds, func(a, b Kind) int { return strings.Compare(a.GroupKind().String(), b.GroupKind().String()) })
	return kinds, nil
}

// Kind resolves a kind, plural or short name in any case, which may be followed by ".group" or ".version.group".
func (h *Hub) Kind(ctx context.Context, word string, sorts Sort) (Kind, error) {
	kinds, err := h.Kinds(ctx, sorts)
	if err != nil {
		return Kind{}, err
	}
	return match(kinds, word)
}

func match(kinds []Kind, word string) (Kind, error) {
	name, group, _ := strings.Cut(strings.ToLower(word), ".")
	found := slices.DeleteFunc(slices.Clone(kinds), func(k Kind) bool {
		return name == "" || !slices.Contains(k.Names, name) || (group != "" && group != k.Group && group != k.Version+"."+k.Group)
	})
	switch len(found) {
	case 0:
		return Kind{}, fmt.Errorf("%q is not a kind that this command takes; the hub has: %s", word, strings.Join(words(kinds), ", "))
	case 1:
		return found[0], nil
	}
	var choices []string
	for _, k := range found {
		choices = append(choices, k.Names[0]+"."+k.Group)
	}
	return Kind{}, fmt.Errorf("%q can be %s; write one of those", word, strings.Join(choices, " or "))
}

// words gives the shortest clear way to write each kind.
func words(kinds []Kind) []string {
	var all []string
	for _, k := range kinds {
		word := k.Names[0]
		if slices.ContainsFunc(kinds, func(other Kind) bool {
			return other.GroupKind() != k.GroupKind() && slices.Contains(other.Names, word)
		}) {
			word += "." + k.Group
		}
		all = append(all, word)
	}
	return all
}

// Resolve reads the arguments "KIND/NAME" or "KIND NAME". A claim is in the hub's Namespace.
func (h *Hub) Resolve(ctx context.Context, args []string, sorts Sort) (manifest.Ref, error) {
	parts := strings.Split(strings.Join(args, "/"), "/")
	if len(parts) != 2 || parts[0] == "" || parts[1] == "" {
		return manifest.Ref{}, fmt.Errorf("%q is not KIND/NAME, such as clustertemplate/baseline", strings.Join(args, " "))
	}
	kind, err := h.Kind(ctx, parts[0], sorts)
	ref := manifest.Ref{GroupVersionKind: kind.GroupVersionKind, Name: parts[1]}
	if kind.Sort == Claims {
		ref.Namespace = h.Namespace
	}
	return ref, err
}

// ErrNotFound is in the error of Read for an object that does not exist.
var ErrNotFound = errors.New("does not exist")

// Read is Get for an object that must exist.
func (h *Hub) Read(ctx context.Context, ref manifest.Ref) (*kube.Object, error) {
	o, err := h.Get(ctx, ref)
	switch {
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", ref, err)
	case o == nil && ref.Namespace != "":
		return nil, fmt.Errorf("%s %w; check the name, and -n", ref, ErrNotFound)
	case o == nil:
		return nil, fmt.Errorf("%s %w; check the name", ref, ErrNotFound)
	}
	return o, nil
}

// Status reads the status of a claim or template.
func Status(o *kube.Object) (v1alpha1.SyncStatus, error) {
	return kube.Status[v1alpha1.SyncStatus](o)
}

// Decision reads the recorded decision of a claim or template. One that has none is on no member.
func Decision(o *kube.Object) (d v1alpha1.Decision) {
	_ = json.Unmarshal([]byte(o.Annotations[v1alpha1.AnnotationDecision]), &d)
	return d
}

// Args writes an object as the arguments that name it.
func Args(id manifest.ID) string {
	args := strings.ToLower(id.Kind) + "/" + id.Name
	if id.Namespace != "" {
		args += " -n " + id.Namespace
	}
	return args
}
