// Package reach connects a command to members: with the hub's own credential, or with one that the user gives.
package reach

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// ErrNoCredential is the answer for a member in Agent mode, unless the user has given a kubeconfig for it.
var ErrNoCredential = errors.New("the hub has no credential for a member in Agent mode")

// Members holds the kubeconfig files that the user has given, by member.
type Members struct{ files map[string]string }

// AddFlag declares --member-kubeconfig.
func (m *Members) AddFlag(cmd *cobra.Command) {
	cmd.Flags().StringToStringVar(&m.files, "member-kubeconfig", nil, "your own kubeconfig for a member, as NAME=FILE; repeats")
}

// Given lists the members that the user has given a kubeconfig for.
func (m *Members) Given() []string { return slices.Sorted(maps.Keys(m.files)) }

// Config returns the connection to a member, once the cluster behind it has proved to be that member.
func (m *Members) Config(ctx context.Context, hub *subject.Hub, member *v1alpha1.MemberCluster) (*rest.Config, error) {
	config, err := m.config(ctx, hub, member)
	if err != nil {
		return nil, err
	}
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	system, err := client.GetMetadata(ctx, manifest.Ref{GroupVersionKind: manifest.NamespaceKind, Name: "kube-system"})
	if err != nil {
		return nil, fmt.Errorf("reach it at %s: %w", client.Host(), err)
	}
	if id := member.Status.ClusterID; id != "" && string(system.UID) != id {
		return nil, fmt.Errorf("the kubeconfig leads to %s, which is another cluster", client.Host())
	}
	return config, nil
}

func (m *Members) config(ctx context.Context, hub *subject.Hub, member *v1alpha1.MemberCluster) (*rest.Config, error) {
	if path, given := m.files[member.Name]; given {
		// Loaded directly, so that an empty file never falls back to the cluster that this runs in.
		rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}
		file, err := rules.Load()
		if err != nil {
			return nil, fmt.Errorf("read --member-kubeconfig: %w", err)
		}
		return clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	}
	if member.Spec.Mode == v1alpha1.ModeAgent || member.Spec.SecretRef == nil {
		return nil, ErrNoCredential
	}
	ref := manifest.Ref{GroupVersionKind: manifest.SecretKind, Namespace: v1alpha1.SystemNamespace, Name: member.Spec.SecretRef.Name}
	secret, err := hub.Read(ctx, ref)
	if err != nil {
		return nil, err
	}
	data, err := kube.Data(secret)
	if err != nil {
		return nil, err
	}
	// Whoever writes that Secret must not get to run programs, or read files, on the user's machine.
	config, err := members.Trust{}.RESTConfig(data[v1alpha1.KubeconfigKey])
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig in %s is refused: it is not valid, or has an exec plugin or names a file", ref)
	}
	return config, nil
}

// HubName returns the name that the hub has recorded for itself.
func HubName(ctx context.Context, hub *subject.Hub) (string, error) {
	record, err := hub.Read(ctx, manifest.Ref{GroupVersionKind: manifest.ConfigMapKind, Namespace: v1alpha1.SystemNamespace, Name: "hubsync-hub"})
	if err != nil {
		return "", fmt.Errorf("find the hub's name: %w", err)
	}
	data, err := kube.Data(record)
	return string(data["name"]), err
}
