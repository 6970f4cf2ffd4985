package join

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/chart"
	"hubsync.dev/hubsync/deploy/install"
	"hubsync.dev/hubsync/deploy/target"
	"hubsync.dev/hubsync/sync/credentials"
)

// UnjoinOptions say how a member leaves.
type UnjoinOptions struct {
	Name, HubName string
	// Purge deletes the workloads, which otherwise stay.
	Purge bool
	// Abandon never contacts the member, and also frees claims from one whose MemberCluster is gone.
	Abandon bool
	// Progress gets what is done on a member that is reached with the hub's credential. It may be nil.
	Progress io.Writer
}

// Unjoin takes a member out of the fleet, and removes what Join made. member may be nil.
func Unjoin(ctx context.Context, hub, member *target.Cluster, options UnjoinOptions) error {
	if options.Abandon && (options.Purge || member != nil) {
		return errors.New("--abandon never contacts the member, so it excludes --purge and --member-kubeconfig")
	}
	l, members, err := open(ctx, hub, options.Name, options.HubName)
	if err != nil {
		return err
	}
	existing := named(members, options.Name)
	if id := clusterID(existing); member != nil && id != "" && id != member.ID {
		return fmt.Errorf("%s is not %s (it has the id %s, not %s); check --member-kubeconfig and --member-context", member, options.Name, member.ID, id)
	}
	if existing == nil && !options.Abandon {
		hub.Tell(`%s is not a member; if claims still wait for it, run "hubsync unjoin %[1]s --abandon"`, options.Name)
	} else if err := vacate(ctx, hub, existing, options); err != nil {
		return err
	}

	switch {
	case member != nil:
		if err := errors.Join(l.removeAgent(ctx, member), l.removePush(ctx, member)); err != nil {
			return err
		}
	case existing != nil && !options.Abandon:
		if err := l.revokePush(ctx, hub, existing, options.Progress); err != nil {
			hub.Tell(`did not clean up on the member: %v. Run "hubsync unjoin %s --member-kubeconfig FILE" to do that`, err, options.Name)
		}
	}
	if err := l.removeKubeconfigs(ctx, hub, members); err != nil {
		return err
	}
	if err := hub.Remove(ctx, target.Object(v1alpha1.GroupVersion.String(), "MemberCluster", "", options.Name)); err != nil {
		return err
	}
	// The account is deleted by itself to revoke its tokens at once, as a namespace takes a while.
	onHub := l.agentOnHub()
	return l.removeOwn(ctx, hub, onHub[1], onHub[0])
}

// vacate has the hub take everything off the member. A MemberCluster that is gone is made again to carry that instruction.
func vacate(ctx context.Context, hub *target.Cluster, existing *v1alpha1.MemberCluster, options UnjoinOptions) error {
	m := &v1alpha1.MemberCluster{Name: options.Name, Spec: v1alpha1.MemberClusterSpec{Mode: v1alpha1.ModeAgent}}
	if existing != nil {
		m = existing.DeepCopy()
	}
	m.Spec.Leave = v1alpha1.LeaveKeep
	next := `run the command again, or "hubsync join" to stay`
	if options.Purge {
		m.Spec.Leave, next = v1alpha1.LeavePurge, "run the command again, or with --abandon if the member is gone for good"
	}
	if err := save(ctx, hub, existing, m); err != nil {
		return err
	}
	if err := awaitCondition(ctx, hub, m.Name, v1alpha1.ConditionVacated); err != nil {
		return fmt.Errorf("%w; %s keeps leaving: %s", err, m.Name, next)
	}
	return nil
}

// revokePush removes the hub's identity from a member by means of that identity.
func (l link) revokePush(ctx context.Context, hub *target.Cluster, m *v1alpha1.MemberCluster, progress io.Writer) error {
	if m.Spec.Mode == v1alpha1.ModeAgent {
		return errors.New("the hub holds no credential for an agent's cluster")
	}
	var secret corev1.Secret
	err := hub.Get(ctx, client.ObjectKeyFromObject(l.pushSecret()), &secret)
	if err != nil || secret.Annotations[AnnotationJoined] != l.mark() {
		return client.IgnoreNotFound(err)
	}
	credential, err := credentials.Read(&secret)
	if err != nil {
		return err
	}
	config, err := credential.Config()
	if err != nil {
		return err
	}
	member, err := target.Connect(ctx, target.Member, config, progress)
	if err != nil {
		return err
	}
	objects := l.pushOnMember("")
	return errors.Join(l.removeOwn(ctx, member, objects[3]), member.Remove(ctx, l.pushLease()), l.removeOwn(ctx, member, objects[0]))
}

func (l link) removePush(ctx context.Context, member *target.Cluster) error {
	objects := l.pushOnMember("")
	account, err := member.Find(ctx, objects[0])
	if err != nil {
		return err
	}
	slices.Reverse(objects)
	if err := l.removeOwn(ctx, member, objects...); err != nil || !l.owns(account) {
		return err
	}
	return member.Remove(ctx, l.pushLease())
}

// removeAgent deletes the agent's Secret first: that stops the agent wherever it runs, while it still has the right to see it.
func (l link) removeAgent(ctx context.Context, member *target.Cluster) error {
	objects, err := l.agentOnMember(chart.Defaults(chart.Agent))
	if err != nil {
		return err
	}
	secret, err := member.Find(ctx, l.agentSecret())
	if l.owns(secret) {
		err = member.Remove(ctx, secret, install.Lease(chart.Agent))
	}
	if err != nil {
		return err
	}
	slices.Reverse(objects)
	return l.removeOwn(ctx, member, objects...)
}

// removeKubeconfigs deletes the Secret that join made for the member and the one that it refers to, unless another member uses it.
func (l link) removeKubeconfigs(ctx context.Context, hub *target.Cluster, members []v1alpha1.MemberCluster) error {
	shared := func(name string) bool {
		return slices.ContainsFunc(members, func(m v1alpha1.MemberCluster) bool {
			return m.Name != l.Member && m.Spec.SecretRef != nil && m.Spec.SecretRef.Name == name
		})
	}
	if m := named(members, l.Member); m != nil && m.Spec.SecretRef != nil && !shared(m.Spec.SecretRef.Name) {
		live, err := hub.Find(ctx, l.secret(m.Spec.SecretRef.Name))
		if live != nil && holdsKubeconfig(live) {
			err = hub.Remove(ctx, live)
		}
		if err != nil {
			return err
		}
	}
	if shared(l.Member) {
		return nil
	}
	return l.removeOwn(ctx, hub, l.pushSecret())
}

func holdsKubeconfig(secret *object) bool {
	data, _ := secret.Object["data"].(map[string]any)
	return data[v1alpha1.KubeconfigKey] != nil && secret.GetName() != credentials.AgentSecretName
}
