//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/chart"
	"hubsync.dev/hubsync/deploy/install"
	"hubsync.dev/hubsync/deploy/target"
	"hubsync.dev/hubsync/sync/credentials"
)

// TestFleet follows one fleet through its life. After the first step, each step finds and leaves
// every member joined and one claim, "hello", Ready on all.
func TestFleet(t *testing.T) {
	f := newFleet(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"install and join", f.begin},
		{"drift is repaired", f.drift},
		{"rules and dashboard find their metrics", f.monitoring},
		{"claim kinds aggregate into edit and view", f.aggregation},
		{"secrets travel both ways", f.secrets},
		{"a change is rolled out", f.rollout},
		{"members are discovered", f.discovery},
		{"the leader is killed under load", f.failover},
		{"tokens are renewed", f.renewal},
		{"modes are switched", f.switchModes},
		{"unjoin keeps workloads", f.unjoinKeep},
		{"unjoin purges", f.unjoinPurge},
		{"unjoin abandons", f.unjoinAbandon},
		{"the hub lacked no right", f.noRefusals},
		{"uninstall keeps claims and workloads", f.uninstall},
		{"everything is removed", f.end},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (f *fleet) begin(t *testing.T) {
	f.install(t, f.discover(t))
	for _, member := range f.members {
		f.join(t, member, member.mode)
	}
	err := f.try(t.Context(), "join", f.members[0].name, "--member-kubeconfig="+f.members[1].kubeconfig)
	if err == nil || !strings.Contains(err.Error(), "is taken by another cluster") {
		t.Errorf("joining under another member's name gave %v", err)
	}
	must(t, f.hub.Put(t.Context(), target.Namespace(team)))
	f.applyExamples(t, "baseline/template.yaml", "greeting/definition.yaml", "greeting/composition.yaml", "greeting/claim.yaml")
	f.settle(t, map[string]words{"hello": {"en": "Hello", "fr": "Bonjour"}})
}

func (f *fleet) drift(t *testing.T) {
	for _, member := range f.members {
		must(t, member.Delete(t.Context(), target.Object("v1", "ConfigMap", team, "hello")))
	}
	f.settle(t, map[string]words{"hello": {"en": "Hello", "fr": "Bonjour"}})
	f.change(t)
}

func (f *fleet) aggregation(t *testing.T) {
	ctx := t.Context()
	for role, writes := range map[string]bool{"admin": true, "edit": true, "view": false} {
		bindings := kubernetes.NewForConfigOrDie(f.hub.Config).RbacV1().RoleBindings(team)
		_, err := bindings.Create(ctx, &rbacv1.RoleBinding{
			Name:     role,
			RoleRef:  rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role}},
		}, metav1.CreateOptions{})
		must(t, err)
		config := rest.CopyConfig(f.hub.Config)
		config.Impersonate.UserName = role
		tenant, err := client.New(config, client.Options{DryRun: new(true)})
		must(t, err)

		claim := greeting("hello")
		eventually(t, func() error { return tenant.Get(ctx, client.ObjectKeyFromObject(claim), claim) })
		eventually(t, func() error {
			err := tenant.Delete(ctx, claim)
			return unless(writes && err == nil || !writes && apierrors.IsForbidden(err), "deleting a claim as %s gave %v", role, err)
		})
		if err := tenant.Status().Update(ctx, claim); !apierrors.IsForbidden(err) {
			t.Errorf("writing a claim's status as %s gave %v, want Forbidden", role, err)
		}
	}
}

func (f *fleet) failover(t *testing.T) {
	const claims, rounds = 60, 8
	ctx := t.Context()
	defer f.keepUIDs(t)()
	leader := f.leader(t)
	want := f.members[0].held(t)

	// Every claim is created and changed, and a third are deleted. The leader dies once the first has reached a member.
	var writers errgroup.Group
	for i := range claims {
		name := fmt.Sprint("load-", i)
		text := func(round int) words { return words{fmt.Sprint("round-", round): name} }
		if i%3 != 0 {
			want[name] = text(rounds - 1)
		}
		writers.Go(func() (err error) {
			for round := range rounds {
				err = errors.Join(err, greet(ctx, f.hub.Cluster, name, text(round)))
			}
			if i%3 == 0 {
				err = errors.Join(err, f.hub.Delete(ctx, greeting(name)))
			}
			return err
		})
	}
	eventually(t, func() error { return unless(len(f.members[0].held(t)) > 1, "no claim has arrived") })
	var killed error
	if f.hub.pods != nil {
		killed = f.hub.pods.killLeader(ctx)
	} else {
		pod, _, _ := strings.Cut(leader, "_")
		killed = f.hub.Delete(ctx, target.Object("v1", "Pod", v1alpha1.SystemNamespace, pod), client.GracePeriodSeconds(0))
	}
	must(t, errors.Join(killed, writers.Wait()))
	eventually(t, func() error { return unless(f.leader(t) != leader, "%s still leads", leader) })
	f.settle(t, want)

	for i := range claims {
		must(t, f.hub.Remove(ctx, greeting(fmt.Sprint("load-", i))))
	}
	f.change(t)
}

func (f *fleet) leader(t *testing.T) string {
	t.Helper()
	lease := install.Lease(chart.Hub)
	must(t, f.hub.Get(t.Context(), client.ObjectKeyFromObject(lease), lease))
	holder, _, _ := unstructured.NestedString(lease.Object, "spec", "holderIdentity")
	return holder
}

func (f *fleet) renewal(t *testing.T) {
	for _, member := range f.members {
		f.join(t, member, member.mode, "--token-lifetime=10m", "--token-renew-after=3s")
		holder, secret := f.hub, target.Object("v1", "Secret", v1alpha1.SystemNamespace, member.name)
		if member.mode == "agent" {
			holder = member
			secret.SetName(credentials.AgentSecretName)
		}
		read := func() string {
			must(t, holder.Get(t.Context(), client.ObjectKeyFromObject(secret), secret))
			return fmt.Sprint(secret.Object["data"])
		}
		first := read()
		eventually(t, func() error { return unless(read() != first, "%s is not renewed", target.Describe(secret)) })
		f.change(t)
		f.join(t, member, member.mode)
	}
}

func (f *fleet) switchModes(t *testing.T) {
	defer f.keepUIDs(t)()
	for range 2 {
		for _, member := range f.members {
			member.mode = map[string]string{"push": "agent", "agent": "push"}[member.mode]
			f.join(t, member, member.mode)
			secret, err := f.hub.Find(t.Context(), target.Object("v1", "Secret", v1alpha1.SystemNamespace, member.name))
			must(t, err)
			if (secret != nil) != (member.mode == "push") {
				t.Errorf("in mode %s, the hub holds a credential for %s: %t", member.mode, member.name, secret != nil)
			}
		}
		f.change(t)
	}
}

func (f *fleet) uninstall(t *testing.T) {
	defer f.keepUIDs(t)()
	f.twice(t, "uninstall")
	eventually(t, func() error { return unless(!f.hub.runs(t, chart.Hub), "the hub still runs") })
	claim, err := f.hub.Find(t.Context(), greeting("hello"))
	must(t, err)
	if claim == nil || claim.GetDeletionTimestamp() != nil {
		t.Fatal("the claim was deleted")
	}
	f.install(t)
	f.change(t)
}

func (c *cluster) runs(t *testing.T, component chart.Component) bool {
	t.Helper()
	if c.pods != nil {
		c.pods.mu.Lock()
		defer c.pods.mu.Unlock()
		return len(c.pods.running) > 0
	}
	pods, err := kubernetes.NewForConfigOrDie(c.Config).CoreV1().Pods(v1alpha1.SystemNamespace).
		List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=" + string(component)})
	must(t, err)
	return len(pods.Items) > 0
}

func (f *fleet) end(t *testing.T) {
	ctx := t.Context()
	must(t, f.hub.Remove(ctx, greeting("hello")))
	f.settle(t, map[string]words{})
	api := v1alpha1.GroupVersion.String()
	for _, object := range []*unstructured.Unstructured{
		target.Object(api, "ClusterTemplate", "", "baseline"),
		target.Object(api, "Composition", "", "greeting"),
		target.Object(api, "ClaimDefinition", "", "xgreetings.example.org"),
	} {
		must(t, f.hub.Remove(ctx, object))
		f.hub.awaitAbsent(t, object)
	}
	f.hub.awaitAbsent(t, target.Object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "greetings.example.org"))
	f.hub.awaitAbsent(t, target.Object("rbac.authorization.k8s.io/v1", "ClusterRole", "", "hubsync:claims:xgreetings.example.org:edit"))
	for _, member := range f.members {
		f.twice(t, "unjoin", member.name, "--purge", "--member-kubeconfig="+member.kubeconfig)
	}
	must(t, f.hub.Remove(ctx, target.Namespace(team)))
	// The CRDs go only once the garbage collector has removed the last revision and Delivery.
	eventually(t, func() error {
		must(t, f.try(ctx, "uninstall"))
		return f.hub.absent(t, target.Object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "memberclusters.hubsync.dev"))
	})
}

// noRefusals finds rights that the chart forgot even where the hub got by without them.
func (f *fleet) noRefusals(t *testing.T) {
	if f.hub.pods == nil {
		t.Skip("only the logs of local processes are read")
	}
	for line := range strings.Lines(strings.Join(slices.Collect(maps.Values(f.hub.pods.logs(t))), "\n")) {
		// The rights for a claim kind come a moment after the kind.
		if strings.Contains(line, "hubsync-system:hubsync-hub") && strings.Contains(line, "forbidden") && !strings.Contains(line, "example.org") {
			t.Error(line)
		}
	}
}

func (c *cluster) absent(t *testing.T, object *unstructured.Unstructured) error {
	t.Helper()
	live, err := c.Find(t.Context(), object)
	must(t, err)
	return unless(live == nil, "%s is still on %s: %v", target.Describe(object), c.name, live)
}

func (c *cluster) awaitAbsent(t *testing.T, object *unstructured.Unstructured) {
	t.Helper()
	eventually(t, func() error { return c.absent(t, object) })
}
