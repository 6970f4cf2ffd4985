//go:build e2e

package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

func TestDemoRunsAnywhereAndEndsOnInterrupt(t *testing.T) {
	if *hubFlag != "" {
		t.Skip("the demo uses no given cluster")
	}
	temp := t.TempDir()
	cmd := exec.CommandContext(t.Context(), *binary, "demo")
	cmd.Dir, cmd.Env, cmd.Stderr = temp, append(os.Environ(), "TMPDIR="+temp), t.Output()
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	var tour strings.Builder
	for lines := bufio.NewScanner(out); lines.Scan() && !strings.Contains(lines.Text(), "Ctrl-C"); {
		tour.WriteString(lines.Text() + "\n")
	}
	for _, want := range []string{"is ready on 2 of 2", "west: ConfigMap team-a/hello holds map[en:Hello]\n", "east waits: Deployment team-a/shop", "export KUBECONFIG="} {
		if !strings.Contains(tour.String(), want) {
			t.Fatalf("%q is not in:\n%s", want, &tour)
		}
	}

	pattern := filepath.Join(temp, "hubsync-demo-*")
	kubeconfigs, err := filepath.Glob(filepath.Join(pattern, "*", "kubeconfig"))
	must(t, err)
	var clients []kubernetes.Interface
	for _, path := range kubeconfigs {
		config, err := clientcmd.BuildConfigFromFlags("", path)
		must(t, err)
		clients = append(clients, kubernetes.NewForConfigOrDie(config))
	}
	if len(clients) != 3 {
		t.Fatalf("found the kubeconfigs %v, want three", kubeconfigs)
	}

	must(t, cmd.Process.Signal(os.Interrupt))
	must(t, cmd.Wait())
	for _, client := range clients {
		if _, err := client.CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{}); !utilnet.IsConnectionRefused(err) {
			t.Errorf("after the demo an API server gave %v, want a refused connection", err)
		}
	}
	if left, _ := filepath.Glob(pattern); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}
