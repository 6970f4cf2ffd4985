//go:build e2e

package e2e

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/chart"
	"hubsync.dev/hubsync/deploy/target"
	"hubsync.dev/hubsync/sync/credentials"
)

// eachMode runs a step for a Push member and for an agent, and then joins that member again.
func (f *fleet) eachMode(t *testing.T, step func(t *testing.T, member *cluster, others []*cluster)) {
	t.Helper()
	for i, member := range f.members[:2] {
		if !t.Run(member.mode, func(t *testing.T) {
			step(t, member, slices.Delete(slices.Clone(f.members), i, i+1))
			f.hub.awaitAbsent(t, member.registration())
			f.hub.awaitAbsent(t, target.Object("v1", "Secret", v1alpha1.SystemNamespace, member.name))
			f.hub.awaitAbsent(t, target.Namespace(v1alpha1.MemberNamespace(member.name)))
			f.join(t, member, member.mode)
			f.change(t)
		}) {
			t.FailNow()
		}
	}
}

func (c *cluster) registration() *unstructured.Unstructured {
	return target.Object(v1alpha1.GroupVersion.String(), "MemberCluster", "", c.name)
}

// link is the object on a member without which the link to the hub is dead.
func (c *cluster) link() *unstructured.Unstructured {
	if c.mode == "agent" {
		return target.Object("v1", "Secret", v1alpha1.SystemNamespace, credentials.AgentSecretName)
	}
	return target.Object("v1", "ServiceAccount", v1alpha1.SystemNamespace, "hubsync-push-e2e")
}

func (f *fleet) unjoinKeep(t *testing.T) {
	defer f.keepUIDs(t)()
	f.eachMode(t, func(t *testing.T, member *cluster, others []*cluster) {
		before := member.held(t)
		args := []string{"unjoin", member.name}
		if member.mode == "agent" {
			args = append(args, "--member-kubeconfig="+member.kubeconfig)
		}
		f.twice(t, args...)
		member.awaitAbsent(t, member.link())
		eventually(t, func() error { return unless(!member.runs(t, chart.Agent), "the agent still runs") })
		f.change(t, others...)
		if diff := cmp.Diff(before, member.held(t)); diff != "" {
			t.Errorf("the member changed after it left:\n%s", diff)
		}
	})
}

func (f *fleet) unjoinPurge(t *testing.T) {
	f.eachMode(t, func(t *testing.T, member *cluster, others []*cluster) {
		f.twice(t, "unjoin", member.name, "--purge", "--member-kubeconfig="+member.kubeconfig)
		if held := member.held(t); len(held) > 0 {
			t.Errorf("the member still holds %v", held)
		}
		must(t, member.absent(t, target.Object("v1", "ServiceAccount", team, "deployer")))
		f.change(t, others...)
	})
}

func (f *fleet) unjoinAbandon(t *testing.T) {
	f.eachMode(t, func(t *testing.T, member *cluster, others []*cluster) {
		ctx := t.Context()
		before := member.held(t)
		must(t, member.Remove(ctx, member.link()))
		if member.mode == "agent" {
			// This is how someone who does not know unjoin gets rid of a dead member.
			must(t, f.hub.Remove(ctx, member.registration()))
			must(t, member.Remove(ctx, target.Object("apps/v1", "Deployment", v1alpha1.SystemNamespace, chart.Agent.Name())))
			eventually(t, func() error { return unless(!member.runs(t, chart.Agent), "the agent still runs") })
		} else {
			eventually(t, func() error {
				var m v1alpha1.MemberCluster
				must(t, f.hub.Get(ctx, client.ObjectKey{Name: member.name}, &m))
				return unless(meta.IsStatusConditionFalse(m.Status.Conditions, v1alpha1.ConditionReady), "with its token revoked, the member is %+v", m.Status)
			})
		}

		must(t, f.hub.Remove(ctx, greeting("hello")))
		for _, other := range others {
			other.awaitAbsent(t, target.Object("v1", "ConfigMap", team, "hello"))
		}
		if f.hub.absent(t, greeting("hello")) == nil {
			t.Fatal("the claim went although a member still holds it")
		}
		f.twice(t, "unjoin", member.name, "--abandon")
		f.settle(t, map[string]words{}, others...)
		if diff := cmp.Diff(before, member.held(t)); diff != "" {
			t.Errorf("the abandoned member changed:\n%s", diff)
		}
		f.change(t, others...)
	})
}
