package join_test

import (
	"context"
	"maps"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/join"
	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/deploy/target"
	"hubsync.dev/hubsync/sync/credentials"
)

const (
	pushOnMember  = "ServiceAccount/hubsync-push-hub Role/hubsync-push-hub RoleBinding/hubsync-push-hub ClusterRoleBinding/hubsync-push-hub"
	agentOnMember = "Secret/hubsync-agent ServiceAccount/hubsync-agent Deployment/hubsync-agent Role/hubsync-agent RoleBinding/hubsync-agent ClusterRoleBinding/hubsync-agent"
	agentOnHub    = "ServiceAccount/agent Role/agent RoleBinding/agent"
)

func TestSwitchingModesLeavesOnlyTheNewLink(t *testing.T) {
	joined(t, join.Options{Name: "switch", Labels: map[string]string{"region": "us"}})
	uid := registration(t, "switch").UID
	for _, step := range []struct {
		mode, want      v1alpha1.Mode
		onHub, onMember string
	}{
		{"", v1alpha1.ModePush, "Secret/switch", pushOnMember},
		{v1alpha1.ModeAgent, v1alpha1.ModeAgent, agentOnHub, agentOnMember},
		{"", v1alpha1.ModeAgent, agentOnHub, agentOnMember},
		{v1alpha1.ModePush, v1alpha1.ModePush, "Secret/switch", pushOnMember},
		{v1alpha1.ModeAgent, v1alpha1.ModeAgent, agentOnHub, agentOnMember},
	} {
		must(t, join.Join(t.Context(), hub, member, join.Options{Name: "switch", Mode: step.mode, Labels: map[string]string{"ring": "1"}}))
		awaitMarked(t, hub, step.onHub)
		awaitMarked(t, member, step.onMember)
		m := registration(t, "switch")
		if m.UID != uid || m.Spec.Mode != step.want || (m.Spec.SecretRef != nil) != (step.want == v1alpha1.ModePush) {
			t.Fatalf("after --mode %q: UID %s and spec %+v, want UID %s and mode %s", step.mode, m.UID, m.Spec, uid, step.want)
		}
		if want := map[string]string{"region": "us", "ring": "1"}; !maps.Equal(m.Labels, want) {
			t.Fatalf("labels %v, want %v", m.Labels, want)
		}
	}
}

func TestUnjoinRemovesTheLink(t *testing.T) {
	for name, test := range map[string]struct {
		mode       v1alpha1.Mode
		kubeconfig bool
		abandon    bool
		left       string
	}{
		"push-by-itself":        {mode: v1alpha1.ModePush},
		"push-with-kubeconfig":  {mode: v1alpha1.ModePush, kubeconfig: true},
		"push-abandoned":        {mode: v1alpha1.ModePush, abandon: true, left: pushOnMember},
		"agent-by-itself":       {mode: v1alpha1.ModeAgent, left: agentOnMember},
		"agent-with-kubeconfig": {mode: v1alpha1.ModeAgent, kubeconfig: true},
	} {
		t.Run(name, func(t *testing.T) {
			joined(t, join.Options{Name: name, Mode: test.mode})
			var via *target.Cluster
			if test.kubeconfig {
				via = member
			}
			for range 2 {
				must(t, unjoin(via, join.UnjoinOptions{Name: name, Abandon: test.abandon}))
				awaitMarked(t, hub, "")
				awaitMarked(t, member, test.left)
				if err := hub.Get(t.Context(), client.ObjectKey{Name: name}, &v1alpha1.MemberCluster{}); client.IgnoreNotFound(err) != nil || err == nil {
					t.Fatalf("reading the MemberCluster gave %v, want NotFound", err)
				}
			}
			if test.left != "" && !test.abandon {
				must(t, told.has(`Run "hubsync unjoin `+name+` --member-kubeconfig FILE"`))
			}
			must(t, unjoin(member, join.UnjoinOptions{Name: name}))
			awaitMarked(t, member, "")
		})
	}
}

func TestUnjoinWithNoHubRunningCanBeUndone(t *testing.T) {
	joined(t, join.Options{Name: "stay"})
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	wantError(t, join.Unjoin(ctx, hub, nil, join.UnjoinOptions{Name: "stay", Purge: true}), `check that "hubsync hub" is running`)
	awaitMarked(t, member, pushOnMember)
	if leave := registration(t, "stay").Spec.Leave; leave != v1alpha1.LeavePurge {
		t.Fatalf("spec.leave is %q, want Purge", leave)
	}
	must(t, join.Join(t.Context(), hub, member, join.Options{Name: "stay"}))
	if leave := registration(t, "stay").Spec.Leave; leave != "" {
		t.Errorf("after joining again spec.leave is %q", leave)
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	joined(t, join.Options{Name: "taken"})
	must(t, hub.Put(t.Context(), secret("foreign"), target.Namespace(v1alpha1.MemberNamespace("foreign"))))
	discard := func([]*unstructured.Unstructured) error { return nil }
	agent := v1alpha1.ModeAgent
	for _, test := range []struct {
		want        string
		hub, member *target.Cluster
		options     join.Options
	}{
		{"the name taken is taken by another cluster", hub, hubAsMember, join.Options{Name: "taken"}},
		{"the name taken is taken by a Push member", hub, nil, join.Options{Name: "taken", Mode: agent, Print: discard}},
		{"is already joined as taken", hub, member, join.Options{Name: "second", Mode: agent}},
		{"hubsync is not installed on the cluster", member, hubAsMember, join.Options{Name: "swapped"}},
		{"hubsync join did not make it", hub, hubAsMember, join.Options{Name: "foreign"}},
		{"hubsync join did not make it", hub, hubAsMember, join.Options{Name: "foreign", Mode: agent}},
		{"cannot be a member's name", hub, hubAsMember, join.Options{Name: "East.1"}},
		{"has no ClusterRole nope", hub, member, join.Options{Name: "taken", ClusterRole: "nope"}},
		{"must look like https://host:port", hub, member, join.Options{Name: "taken", MemberServer: "east:6443"}},
		{"--label: Invalid value", hub, member, join.Options{Name: "taken", Labels: map[string]string{"a b": "c"}}},
		{"below the 10m0s", hub, member, join.Options{Name: "taken", Tokens: credentials.Policy{Lifetime: time.Minute}}},
		{"pass --member-kubeconfig", hub, nil, join.Options{Name: "alone"}},
	} {
		wantError(t, join.Join(t.Context(), test.hub, test.member, test.options), test.want)
	}
	wantError(t, unjoin(hubAsMember, join.UnjoinOptions{Name: "taken", Purge: true}), "is not taken")
	must(t, unjoin(nil, join.UnjoinOptions{Name: "foreign"}))
	for _, object := range []*unstructured.Unstructured{secret("foreign"), target.Namespace(v1alpha1.MemberNamespace("foreign"))} {
		if live, err := hub.Find(t.Context(), object); live == nil || live.GetDeletionTimestamp() != nil {
			t.Errorf("unjoin deleted %s, which is not its own (%v)", target.Describe(object), err)
		}
	}
	awaitMarked(t, hub, "Secret/taken")
	awaitMarked(t, member, pushOnMember)
}

func TestReplaceBindsTheNameToAnotherCluster(t *testing.T) {
	must(t, join.Join(t.Context(), hub, hubAsMember, join.Options{Name: "heir"}))
	t.Cleanup(func() { must(t, unjoin(hubAsMember, join.UnjoinOptions{Name: "heir"})) })
	joined(t, join.Options{Name: "heir", Replace: true})
	if id := registration(t, "heir").Annotations[v1alpha1.AnnotationAcceptClusterID]; id != member.ID {
		t.Errorf("the accepted id is %q, want %s", id, member.ID)
	}
}

func TestChosenRoleIsKeptUntilAnotherIsChosen(t *testing.T) {
	joined(t, join.Options{Name: "role"})
	for _, step := range []struct {
		options       join.Options
		binding, want string
	}{
		{join.Options{ClusterRole: "edit"}, "hubsync-push-hub", "edit"},
		{join.Options{}, "hubsync-push-hub", "edit"},
		{join.Options{Mode: v1alpha1.ModeAgent}, "hubsync-agent", "edit"},
		{join.Options{ClusterRole: "admin"}, "hubsync-agent", "admin"},
	} {
		step.options.Name = "role"
		must(t, join.Join(t.Context(), hub, member, step.options))
		binding, err := kubernetes.NewForConfigOrDie(member.Config).RbacV1().ClusterRoleBindings().Get(t.Context(), step.binding, metav1.GetOptions{})
		must(t, err)
		if want := (rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: step.want}); binding.RoleRef != want {
			t.Errorf("after %+v the role is %v, want %v", step.options, binding.RoleRef, want)
		}
	}
}

func TestPrintedManifestsJoinAnAgent(t *testing.T) {
	var printed []*unstructured.Unstructured
	must(t, join.Join(t.Context(), hub, nil, join.Options{
		Name: "printed", Mode: v1alpha1.ModeAgent, HubServer: "https://hub.example.org:6443",
		Print: func(objects []*unstructured.Unstructured) error { printed = objects; return nil },
	}))
	t.Cleanup(func() { must(t, unjoin(member, join.UnjoinOptions{Name: "printed"})) })
	awaitMarked(t, member, "")
	must(t, member.Put(t.Context(), printed...))
	awaitMarked(t, member, agentOnMember)
	agent, err := credentials.LoadAgent(t.Context(), member.Config)
	must(t, err)
	if agent.Identity != (credentials.Identity{Member: "printed", Hub: "hub"}) || agent.HubConfig.Host != "https://hub.example.org:6443" {
		t.Errorf("the agent is %+v of %s", agent.Identity, agent.HubConfig.Host)
	}
	// The hub has not learnt the cluster's id, so only the member can tell.
	wantError(t, join.Join(t.Context(), hub, member, join.Options{Name: "other", Mode: v1alpha1.ModeAgent}), "is already joined as hub/printed")
}

func TestWrongKubeconfigIsExplained(t *testing.T) {
	port, err := local.ReservePort(t.Context())
	must(t, err)
	defer func() { must(t, port.Release()) }()
	for want, spoil := range map[string]func(*rest.Config){
		"is unreachable":                     func(c *rest.Config) { c.Host = "https://" + port.Address() },
		"refuses the credential":             func(c *rest.Config) { c.BearerToken = "wrong" },
		"does not allow this":                func(c *rest.Config) { c.BearerToken = "" },
		"that the kubeconfig does not trust": func(c *rest.Config) { c.CAData = hub.Config.CAData },
	} {
		config := rest.CopyConfig(member.Config)
		spoil(config)
		_, err := target.Connect(t.Context(), target.Member, config, nil)
		wantError(t, err, want)
		wantError(t, err, "--member-kubeconfig")
	}
}
