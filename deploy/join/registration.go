package join

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/install"
	"hubsync.dev/hubsync/deploy/target"
)

// open checks that a cluster is a hub, and returns the link to a member and the members it has.
func open(ctx context.Context, hub *target.Cluster, name, hubName string) (link, []v1alpha1.MemberCluster, error) {
	if len(validation.IsDNS1123Label(name))+len(validation.IsDNS1123Label(v1alpha1.MemberNamespace(name))) > 0 {
		return link{}, nil, fmt.Errorf("%q cannot be a member's name: use at most %d lower-case letters, digits and inner hyphens",
			name, validation.DNS1123LabelMaxLength-len(v1alpha1.MemberNamespace("")))
	}
	var members v1alpha1.MemberClusterList
	err := hub.List(ctx, &members)
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return link{}, nil, fmt.Errorf(`hubsync is not installed on the cluster at %s; point --kubeconfig and --context at the hub, or run "hubsync install" first`, hub.Config.Host)
	}
	if err != nil {
		return link{}, nil, hub.Explain(err)
	}
	hubName, err = install.HubName(ctx, hub, hubName)
	return link{Member: name, Hub: hubName}, members.Items, err
}

func named(members []v1alpha1.MemberCluster, name string) *v1alpha1.MemberCluster {
	if i := slices.IndexFunc(members, func(m v1alpha1.MemberCluster) bool { return m.Name == name }); i >= 0 {
		return &members[i]
	}
	return nil
}

// clusterID returns the id that a name is bound to, or "". Until the hub has seen the member, only join's own note tells.
func clusterID(m *v1alpha1.MemberCluster) string {
	if m == nil {
		return ""
	}
	return cmp.Or(m.Annotations[v1alpha1.AnnotationAcceptClusterID], m.Status.ClusterID, m.Annotations[v1alpha1.AnnotationClusterID])
}

func (j *joiner) checkName(members []v1alpha1.MemberCluster) error {
	switch {
	case strings.HasPrefix(j.Name, "hubsync-"):
		return fmt.Errorf("the name %s is reserved: names that start with hubsync- are those of hubsync's own Secrets; choose another", j.Name)
	case j.existing != nil && j.existing.DeletionTimestamp != nil:
		return fmt.Errorf("MemberCluster %s is being deleted; join again once it is gone", j.Name)
	case j.member == nil:
		if j.existing != nil && j.existing.Spec.Mode == v1alpha1.ModePush && !j.Replace {
			return fmt.Errorf("the name %s is taken by a Push member; choose another name, or switch that member to an agent by passing --member-kubeconfig or --replace", j.Name)
		}
		return nil
	}
	if id := clusterID(j.existing); id != "" && id != j.member.ID && !j.Replace {
		return fmt.Errorf("the name %s is taken by another cluster (id %s, while %s has %s); choose another name, or pass --replace if this cluster succeeds that one",
			j.Name, id, j.member, j.member.ID)
	}
	for i := range members {
		if other := &members[i]; other.Name != j.Name && clusterID(other) == j.member.ID {
			return fmt.Errorf(`%s is already joined as %s; use that name, or run "hubsync unjoin %[2]s" first`, j.member, other.Name)
		}
	}
	return nil
}

// register writes the MemberCluster. It leaves alone the labels, values and taints that are there.
func (j *joiner) register(ctx context.Context) error {
	m := &v1alpha1.MemberCluster{Name: j.Name}
	if j.existing != nil {
		m = j.existing.DeepCopy()
	}
	m.Spec.Mode, m.Spec.Leave, m.Spec.SecretRef = v1alpha1.ModeAgent, "", nil
	if j.Mode != v1alpha1.ModeAgent {
		m.Spec.Mode, m.Spec.SecretRef = v1alpha1.ModePush, &v1alpha1.NameRef{Name: j.pushSecret().GetName()}
	}
	if m.Labels == nil {
		m.Labels = map[string]string{}
	}
	maps.Copy(m.Labels, j.Labels)
	if j.member != nil {
		if id := clusterID(m); id != "" && id != j.member.ID {
			metav1.SetMetaDataAnnotation(&m.ObjectMeta, v1alpha1.AnnotationAcceptClusterID, j.member.ID)
		}
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, v1alpha1.AnnotationClusterID, j.member.ID)
	}
	return save(ctx, j.hub, j.existing, m)
}

// save creates a MemberCluster, or writes how it differs from the one that was read.
func save(ctx context.Context, hub *target.Cluster, read, m *v1alpha1.MemberCluster) (err error) {
	if read == nil {
		err = hub.Create(ctx, m)
	} else {
		err = hub.Patch(ctx, m, client.MergeFrom(read))
	}
	if err != nil {
		return hub.Explain(fmt.Errorf("write MemberCluster %s: %w", m.Name, err))
	}
	hub.Tell("applied MemberCluster %s", m.Name)
	return nil
}

// awaitCondition waits until a condition of a member is true for its present spec.
func awaitCondition(ctx context.Context, hub *target.Cluster, name, conditionType string) error {
	return hub.Await(ctx, func(ctx context.Context) (string, error) {
		var m v1alpha1.MemberCluster
		if err := hub.Get(ctx, client.ObjectKey{Name: name}, &m); err != nil {
			return "", hub.Explain(err)
		}
		condition := meta.FindStatusCondition(m.Status.Conditions, conditionType)
		if condition == nil || cmp.Or(condition.ObservedGeneration, m.Status.ObservedGeneration) != m.Generation {
			return fmt.Sprintf(`the hub has not reported on %s; check that "hubsync hub" is running`, name), nil
		}
		if condition.Status == metav1.ConditionTrue {
			return "", nil
		}
		return fmt.Sprintf("%s is not %s: %s: %s", name, strings.ToLower(conditionType), condition.Reason, condition.Message), nil
	})
}
