package discovery

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

const (
	// annotationDiscover set to "false" on a source has it passed over.
	annotationDiscover = v1alpha1.KeyPrefix + "discover"
	// labelNamespace, on a MemberCluster, is the namespace of its source. The source's author cannot choose it.
	labelNamespace = v1alpha1.KeyPrefix + "source-namespace"
)

// sourceKind says where a kind of source keeps its kubeconfigs.
type sourceKind struct {
	gvk schema.GroupVersionKind
	// secrets is their label selector, and key the key of the kubeconfig.
	secrets, key string
	belongs      func(secret, source *kube.Object) bool
}

var (
	clusterAPI = sourceKind{
		gvk:     schema.GroupVersionKind{Group: "cluster.x-k8s.io", Version: "v1beta2", Kind: "Cluster"},
		secrets: "cluster.x-k8s.io/cluster-name", key: "value",
		belongs: func(secret, source *kube.Object) bool { return secret.Name == source.Name+"-kubeconfig" },
	}
	clusterProfiles = sourceKind{
		gvk:     schema.GroupVersionKind{Group: "multicluster.x-k8s.io", Version: "v1alpha1", Kind: "ClusterProfile"},
		secrets: "x-k8s.io/cluster-inventory-consumer=hubsync", key: "Config",
		belongs: func(secret, source *kube.Object) bool {
			return secret.Labels["x-k8s.io/cluster-profile"] == source.Name
		},
	}
)

// kubeconfig returns that of a source, or nil while it has none.
func (k sourceKind) kubeconfig(source *kube.Object, secrets *watch.Store) ([]byte, error) {
	var found *kube.Object
	for _, secret := range secrets.List() {
		if k.belongs(secret, source) && (found == nil || secret.Name < found.Name) {
			found = secret
		}
	}
	if found == nil {
		return nil, nil
	}
	data, err := kube.Data(found)
	if err != nil {
		return nil, err
	}
	if len(data[k.key]) == 0 {
		return nil, problem.New(v1alpha1.ReasonInvalidKubeconfig, "%s has no key %q; put the cluster's kubeconfig there", found.Ref(), k.key)
	}
	// The hub may trust the Secrets of hubsync-system with more. A copy must not come by that trust.
	if _, err := (members.Trust{}).RESTConfig(data[k.key]); err != nil {
		return nil, problem.New(v1alpha1.ReasonInvalidKubeconfig, "the kubeconfig in %s is not valid, or has an exec plugin or names a file; it must hold its credential", found.Ref())
	}
	return data[k.key], nil
}

// register brings a source's MemberCluster, and the copy of its kubeconfig, in line.
// The fields that it does not set, such as taints and namespaceSelector, are the administrator's.
func (r *round) register(ctx context.Context, source *kube.Object, kubeconfig []byte, registered, copies *watch.Store) error {
	owner, live := source.ID().Encode(), registered.Get("", source.Name)
	switch {
	case live == nil && kubeconfig == nil:
		return nil
	case live != nil && live.Owner() != owner:
		return problem.New(v1alpha1.ReasonConflict, "the MemberCluster %s was not made from this; if it is the same cluster, annotate it with %s=%s",
			source.Name, v1alpha1.AnnotationOwner, owner)
	}
	secret := manifest.Name("discovered-"+source.Name, owner)
	if kubeconfig != nil {
		copied := apply.Secret(v1alpha1.SystemNamespace, secret, map[string][]byte{v1alpha1.KubeconfigKey: kubeconfig})
		if err := r.ensure(ctx, copied, apply.Marks{Hub: r.Hub, Owner: source.ID()}, copies); err != nil {
			return err
		}
	}
	member := apply.Stub(manifest.Ref{GroupVersionKind: memberKind, Name: source.Name})
	if kubeconfig != nil || copies.Get(v1alpha1.SystemNamespace, secret) != nil {
		member = apply.Set(member, secret, "spec", "secretRef", "name")
	}
	return r.ensure(ctx, member, apply.Marks{Hub: r.Hub, Owner: source.ID(), Labels: labelsOf(source)}, registered)
}

func (r *round) ensure(ctx context.Context, m map[string]any, marks apply.Marks, store *watch.Store) error {
	in, err := apply.NewIntent(m, marks)
	if err == nil {
		_, err = r.applier.Ensure(ctx, apply.Fixed(in, store))
	}
	return err
}

// labelsOf leaves out the labels by which a GitOps tool would take the MemberCluster for its own, and prune it.
func labelsOf(source *kube.Object) map[string]string {
	labels := map[string]string{labelNamespace: source.Namespace}
	for key, value := range source.Labels {
		if composite.Flows(key) || strings.HasPrefix(key, "topology.kubernetes.io/") {
			labels[key] = value
		}
	}
	return labels
}
