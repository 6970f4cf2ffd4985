package join_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/join"
	"hubsync.dev/hubsync/deploy/target"
	"hubsync.dev/hubsync/hub/tokens"
	"hubsync.dev/hubsync/sync/credentials"
)

var quickly = credentials.Policy{Lifetime: credentials.MinLifetime, RenewAfter: time.Second}

// start runs something until the test ends, and gives its result.
func start(t *testing.T, runnable manager.Runnable, logs *transcript) <-chan error {
	t.Helper()
	logger := funcr.New(func(_, line string) { fmt.Fprintln(logs, line) }, funcr.Options{})
	result, stopped := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(stopped)
		result <- runnable.Start(logr.NewContext(t.Context(), logger))
	}()
	t.Cleanup(func() { <-stopped })
	return result
}

func listSecrets(ctx context.Context, config *rest.Config, namespace string) error {
	_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Secrets(namespace).List(ctx, metav1.ListOptions{})
	return err
}

// awaitRenewal waits until a Secret's data has changed twice, so that a renewed token has got its own successor.
func awaitRenewal(t *testing.T, cluster *target.Cluster, name string) {
	t.Helper()
	seen := map[string]bool{}
	eventually(t, func() error {
		live, err := cluster.Find(t.Context(), secret(name))
		must(t, err)
		if seen[fmt.Sprint(live.Object["data"])] = true; len(seen) < 3 {
			return errors.New("the token has not been renewed twice")
		}
		return nil
	})
}

func TestHubRenewsPushTokensThatAreDue(t *testing.T) {
	joined(t, join.Options{Name: "due", Tokens: quickly})
	must(t, join.Join(t.Context(), hub, hubAsMember, join.Options{Name: "fresh"}))
	t.Cleanup(func() { must(t, unjoin(hubAsMember, join.UnjoinOptions{Name: "fresh"})) })
	fresh, _ := credentialIn(t, hub, "fresh")

	log.SetLogger(logr.Discard())
	mgr, err := manager.New(hubPlane.Config, manager.Options{Metrics: server.Options{BindAddress: "0"}})
	must(t, err)
	must(t, tokens.Setup(mgr))
	start(t, mgr, &transcript{})

	awaitRenewal(t, hub, "due")
	due, config := credentialIn(t, hub, "due")
	must(t, listSecrets(t.Context(), config, metav1.NamespaceSystem))
	if life := due.Token.Expires.Sub(due.Token.Issued); life != quickly.Lifetime {
		t.Errorf("the new token lives %s, want %s", life, quickly.Lifetime)
	}
	if now, _ := credentialIn(t, hub, "fresh"); now != fresh {
		t.Error("a token that was not due was renewed")
	}

	must(t, member.Remove(t.Context(), target.Object("v1", "ServiceAccount", due.Token.Account.Namespace, due.Token.Account.Name)))
	eventually(t, func() error {
		var events corev1.EventList
		must(t, hub.List(t.Context(), &events, client.InNamespace(v1alpha1.SystemNamespace)))
		var messages transcript
		for _, event := range events.Items {
			fmt.Fprintln(&messages, event.Message)
		}
		return messages.has(`was revoked; run "hubsync join due`)
	})
	must(t, join.Join(t.Context(), hub, member, join.Options{Name: "due", Tokens: quickly}))
	awaitRenewal(t, hub, "due")
}

func TestAgentKeepsItsCredential(t *testing.T) {
	ctx := t.Context()
	if _, err := credentials.LoadAgent(ctx, member.Config); !errors.Is(err, credentials.ErrNotJoined) {
		t.Fatalf("before joining: %v", err)
	}
	options := join.Options{Name: "keeper", Mode: v1alpha1.ModeAgent, Tokens: quickly}
	namespace := v1alpha1.MemberNamespace(options.Name)
	joined(t, options)

	must(t, hubPlane.Halt())
	agent, err := credentials.LoadAgent(ctx, member.Config)
	must(t, err)
	var logs transcript
	result := start(t, agent, &logs)
	eventually(t, func() error { return logs.has("Could not renew") })
	must(t, hubPlane.Restart(ctx))
	awaitRenewal(t, member, credentials.AgentSecretName)
	connection := kubernetes.NewForConfigOrDie(agent.HubConfig).CoreV1().Secrets(namespace)
	use := func() error { _, err := connection.List(ctx, metav1.ListOptions{}); return err }
	must(t, use())

	must(t, hub.Remove(ctx, target.Object("v1", "ServiceAccount", namespace, "agent")))
	eventually(t, func() error { return logs.has("hubsync-member-keeper/agent was revoked") })
	must(t, logs.has("hubsync join keeper --mode agent"))
	must(t, join.Join(ctx, hub, member, options))
	awaitRenewal(t, member, credentials.AgentSecretName)
	eventually(t, use)

	must(t, join.Join(ctx, hub, member, join.Options{Name: options.Name, HubServer: "https://moved.example.org"}))
	if err := <-result; !errors.Is(err, credentials.ErrRejoined) {
		t.Errorf("with a new hub address the agent ended with %v", err)
	}

	agent, err = credentials.LoadAgent(ctx, member.Config)
	must(t, err)
	must(t, unjoin(member, join.UnjoinOptions{Name: options.Name}))
	if err := <-start(t, agent, &logs); !errors.Is(err, credentials.ErrNotJoined) {
		t.Errorf("after unjoin the agent ended with %v", err)
	}
}

func TestAgentTokenIsConfinedToItsNamespace(t *testing.T) {
	ctx := t.Context()
	joined(t, join.Options{Name: "own", Mode: v1alpha1.ModeAgent})
	must(t, join.Join(ctx, hub, hubAsMember, join.Options{Name: "neighbour", Mode: v1alpha1.ModeAgent}))
	t.Cleanup(func() { must(t, unjoin(hubAsMember, join.UnjoinOptions{Name: "neighbour"})) })
	_, config := credentialIn(t, member, credentials.AgentSecretName)
	agent, err := client.New(config, client.Options{Scheme: hub.Scheme()})
	must(t, err)
	own := v1alpha1.MemberNamespace("own")
	eventually(t, func() error { return listSecrets(ctx, config, own) })

	patch := client.RawPatch(types.MergePatchType, []byte("{}"))
	list := func(o *unstructured.Unstructured) error {
		var all unstructured.UnstructuredList
		all.SetGroupVersionKind(o.GroupVersionKind())
		return agent.List(ctx, &all, client.InNamespace(o.GetNamespace()))
	}
	check := func(what string, allowed bool, err error) {
		t.Helper()
		if apierrors.IsForbidden(err) == allowed || apierrors.IsUnauthorized(err) {
			t.Errorf("%s: allowed should be %t, got %v", what, allowed, err)
		}
	}
	for _, namespace := range []string{own, v1alpha1.MemberNamespace("neighbour"), v1alpha1.SystemNamespace, metav1.NamespaceDefault} {
		in := func(apiVersion, kind string) *unstructured.Unstructured {
			return target.Object(apiVersion, kind, namespace, "probe")
		}
		delivery := in(v1alpha1.GroupVersion.String(), "Delivery")
		_, issue := credentials.Issue(ctx, config, types.NamespacedName{Namespace: namespace, Name: "agent"}, time.Hour)
		for what, err := range map[string]error{
			"list Deliveries":   list(delivery),
			"answer a Delivery": agent.Status().Patch(ctx, delivery, patch),
			"list Secrets":      list(in("v1", "Secret")),
			"create a Secret":   agent.Create(ctx, in("v1", "Secret")),
			"create a Lease":    agent.Create(ctx, in("coordination.k8s.io/v1", "Lease")),
			"request a token":   issue,
		} {
			check(what+" in "+namespace, namespace == own, err)
		}
		check("change a Delivery in "+namespace, false, agent.Patch(ctx, delivery, patch))
		check("create a RoleBinding in "+namespace, false, agent.Create(ctx, in("rbac.authorization.k8s.io/v1", "RoleBinding")))
	}
	for _, kind := range []string{"Delivery", "MemberCluster", "Composition", "CompositionRevision"} {
		check("list every "+kind, false, list(target.Object(v1alpha1.GroupVersion.String(), kind, "", "")))
	}
	check("list every Secret", false, list(target.Object("v1", "Secret", "", "")))
}
