package join_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/install"
	"hubsync.dev/hubsync/deploy/join"
	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/deploy/target"
	"hubsync.dev/hubsync/sync/credentials"
)

// The tests take turns on one hub and one member. No hubsync controller runs unless a test starts it.
var (
	hubPlane    *local.Cluster
	hub, member *target.Cluster
	// hubAsMember stands for a second cluster.
	hubAsMember *target.Cluster
	told        transcript
)

func TestMain(m *testing.M) {
	if err := run(m); errors.Is(err, local.ErrNoControllerManager) {
		log.Print("skipped: ", err)
	} else if err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M) (err error) {
	ctx := context.Background()
	if hubPlane, err = local.Start(ctx, local.Options{Name: "hub", ControllerManager: true}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, hubPlane.Stop()) }()
	memberPlane, err := local.Start(ctx, local.Options{Name: "member", ControllerManager: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, memberPlane.Stop()) }()
	if err := install.CRDs(ctx, hubPlane.Config); err != nil {
		return err
	}
	if hub, err = target.Connect(ctx, target.Hub, hubPlane.Config, &told); err != nil {
		return err
	}
	if hubAsMember, err = target.Connect(ctx, target.Member, hubPlane.Config, &told); err != nil {
		return err
	}
	if member, err = target.Connect(ctx, target.Member, memberPlane.Config, &told); err != nil {
		return err
	}
	m.Run()
	return nil
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) has(text string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !strings.Contains(t.text.String(), text) {
		return fmt.Errorf("%q is not in:\n%s", text, &t.text)
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	err := check()
	for deadline := time.Now().Add(2 * time.Minute); err != nil && time.Now().Before(deadline); err = check() {
		time.Sleep(50 * time.Millisecond)
	}
	must(t, err)
}

// joined joins the member for the length of the test.
func joined(t *testing.T, options join.Options) {
	t.Helper()
	must(t, join.Join(t.Context(), hub, member, options))
	t.Cleanup(func() { must(t, unjoin(member, join.UnjoinOptions{Name: options.Name})) })
}

// unjoin also plays the hub's part, which is to report that a leaving member is vacated.
func unjoin(member *target.Cluster, options join.UnjoinOptions) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- join.Unjoin(ctx, hub, member, options) }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(20 * time.Millisecond):
		}
		var m v1alpha1.MemberCluster
		if hub.Get(ctx, client.ObjectKey{Name: options.Name}, &m) == nil && m.Spec.Leave != "" {
			meta.SetStatusCondition(&m.Status.Conditions, metav1.Condition{
				Type: v1alpha1.ConditionVacated, Status: metav1.ConditionTrue, Reason: "Done", ObservedGeneration: m.Generation,
			})
			_ = hub.Status().Update(ctx, &m) // The next round tries again.
		}
	}
}

func registration(t *testing.T, name string) *v1alpha1.MemberCluster {
	t.Helper()
	var m v1alpha1.MemberCluster
	must(t, hub.Get(t.Context(), client.ObjectKey{Name: name}, &m))
	return &m
}

func credentialIn(t *testing.T, cluster *target.Cluster, name string) (credentials.Credential, *rest.Config) {
	t.Helper()
	var secret corev1.Secret
	must(t, cluster.Get(t.Context(), client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: name}, &secret))
	credential, err := credentials.Read(&secret)
	must(t, err)
	config, err := credential.Config()
	must(t, err)
	return credential, config
}

func secret(name string) *unstructured.Unstructured {
	return target.Object("v1", "Secret", v1alpha1.SystemNamespace, name)
}

// awaitMarked waits until the objects that join has marked on a cluster are exactly these.
func awaitMarked(t *testing.T, cluster *target.Cluster, want string) {
	t.Helper()
	eventually(t, func() error {
		var got []string
		for _, kind := range []string{
			"v1 Secret", "v1 ServiceAccount", "apps/v1 Deployment",
			"rbac.authorization.k8s.io/v1 Role", "rbac.authorization.k8s.io/v1 RoleBinding", "rbac.authorization.k8s.io/v1 ClusterRoleBinding",
		} {
			var list unstructured.UnstructuredList
			apiVersion, name, _ := strings.Cut(kind, " ")
			list.SetAPIVersion(apiVersion)
			list.SetKind(name)
			must(t, cluster.List(t.Context(), &list))
			for _, item := range list.Items {
				if item.GetAnnotations()[join.AnnotationJoined] != "" {
					got = append(got, name+"/"+item.GetName())
				}
			}
		}
		if got := strings.Join(got, " "); got != want {
			return fmt.Errorf("%s has %q, want %q", cluster, got, want)
		}
		return nil
	})
}
