package local_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"hubsync.dev/hubsync/deploy/local"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLifeCycle(t *testing.T) {
	ctx := t.Context()
	cluster, err := local.Start(ctx, local.Options{ControllerManager: true})
	if errors.Is(err, local.ErrNoControllerManager) {
		cluster, err = local.Start(ctx, local.Options{})
	}
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Stop()) })
	accounts := kubernetes.NewForConfigOrDie(cluster.Config).CoreV1().ServiceAccounts("default")
	_, err = accounts.Create(ctx, &corev1.ServiceAccount{Name: "nobody"}, metav1.CreateOptions{})
	must(t, err)
	request, err := accounts.CreateToken(ctx, "nobody", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	must(t, err)
	config := rest.AnonymousClientConfig(cluster.Config)
	config.BearerToken = request.Status.Token
	nobody := kubernetes.NewForConfigOrDie(config).CoreV1().Secrets("default")

	must(t, cluster.Freeze())
	short, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	if _, err := nobody.List(short, metav1.ListOptions{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a frozen server gave %v, want no answer", err)
	}
	must(t, cluster.Thaw())

	must(t, cluster.Halt())
	must(t, cluster.Restart(ctx))
	if _, err := nobody.List(ctx, metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("after a restart, a token with no role gave %v, want Forbidden", err)
	}

	must(t, cluster.Stop())
	if _, err := os.Stat(filepath.Dir(cluster.KubeconfigPath)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the temporary folder after Stop: %v, want it gone", err)
	}
}

func TestFailedStartShowsTheLog(t *testing.T) {
	_, err := local.Start(t.Context(), local.Options{APIServerFlags: []string{"--no-such-flag"}})
	if err == nil || !strings.Contains(err.Error(), "unknown flag: --no-such-flag") {
		t.Errorf("got %v, want the API server's complaint", err)
	}
}

func TestIncompleteAssets(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	if _, err := local.Assets(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "has no etcd") {
		t.Errorf("got %v, want the missing program named", err)
	}
}

func TestPortsAreExclusive(t *testing.T) {
	seen := map[int]bool{}
	for range 200 {
		port, err := local.ReservePort(t.Context())
		must(t, err)
		t.Cleanup(func() { must(t, port.Release()) })
		if seen[port.Number] {
			t.Fatalf("port %d was given twice", port.Number)
		}
		seen[port.Number] = true
	}
}
