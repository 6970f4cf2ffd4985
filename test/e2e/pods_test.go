//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/sync/credentials"
)

// pods stands in for a cluster's nodes. It runs each Deployment in hubsync-system as processes, with that Deployment's
// arguments, probes and ServiceAccount, restarts those that end, and writes its status. Only the ports differ.
type pods struct {
	cluster *cluster
	client  kubernetes.Interface
	dir     string

	mu       sync.Mutex
	running  []*pod
	launched int
}

type pod struct {
	*local.Process
	owner types.UID
	ports map[string]*local.Port
}

func startPods(t *testing.T, c *cluster) *pods {
	t.Helper()
	p := &pods{cluster: c, client: kubernetes.NewForConfigOrDie(c.Config), dir: t.TempDir()}
	var loop sync.WaitGroup
	loop.Go(func() {
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			if err := p.converge(ctx); err != nil && ctx.Err() == nil {
				t.Logf("pods of %s: %v", c.name, err)
			}
		}, 500*time.Millisecond)
	})
	t.Cleanup(func() {
		loop.Wait()
		for _, pod := range p.running {
			must(t, pod.stop())
		}
		if t.Failed() {
			for name, text := range p.logs(t) {
				t.Logf("log of %s on %s:\n%s", name, c.name, text[max(0, len(text)-8000):])
			}
		}
	})
	return p
}

func (p *pods) converge(ctx context.Context) error {
	deployments := p.client.AppsV1().Deployments(v1alpha1.SystemNamespace)
	list, err := deployments.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = slices.DeleteFunc(p.running, func(pod *pod) bool {
		if pod.Err() == nil && slices.ContainsFunc(list.Items, func(d appsv1.Deployment) bool { return d.UID == pod.owner }) {
			return false
		}
		err = errors.Join(err, pod.stop())
		return true
	})
	for _, d := range list.Items {
		status := appsv1.DeploymentStatus{ObservedGeneration: d.Generation}
		container := d.Spec.Template.Spec.Containers[0]
		for _, pod := range p.running {
			if pod.owner == d.UID {
				status.Replicas++
				if pod.passes(ctx, container.LivenessProbe) && pod.passes(ctx, container.ReadinessProbe) {
					status.ReadyReplicas++
				}
			}
		}
		if status.Replicas < *d.Spec.Replicas {
			err = errors.Join(err, p.launch(ctx, &d))
		}
		if status.ReadyReplicas != d.Status.ReadyReplicas || status.ObservedGeneration != d.Status.ObservedGeneration {
			status.UpdatedReplicas, status.AvailableReplicas = status.Replicas, status.ReadyReplicas
			status.Conditions = []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
				{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
			}
			d.Status = status
			_, failed := deployments.UpdateStatus(ctx, &d, metav1.UpdateOptions{})
			err = errors.Join(err, client.IgnoreNotFound(failed))
		}
	}
	return err
}

func (p *pods) launch(ctx context.Context, d *appsv1.Deployment) (err error) {
	p.launched++
	base := filepath.Join(p.dir, fmt.Sprintf("%s-%d", d.Name, p.launched))
	spec := d.Spec.Template.Spec
	if err := p.writeKubeconfig(ctx, base+".kubeconfig", spec.ServiceAccountName); err != nil {
		return err
	}
	started := &pod{owner: d.UID, ports: map[string]*local.Port{}}
	args := append(slices.Clone(spec.Containers[0].Args), "--kubeconfig="+base+".kubeconfig")
	for _, port := range spec.Containers[0].Ports {
		if started.ports[port.Name], err = local.ReservePort(ctx); err != nil {
			return err
		}
		for i := range args {
			args[i] = strings.Replace(args[i], fmt.Sprintf("=:%d", port.ContainerPort), "="+started.ports[port.Name].Address(), 1)
		}
	}
	cmd := exec.Command(*binary, args...) //nolint:noctx // It runs until stop.
	// As in the image, there is no home folder, and none for temporary files.
	cmd.Env = []string{"TMPDIR=" + os.DevNull}
	if started.Process, err = local.StartProcess(cmd, base+".log"); err == nil {
		p.running = append(p.running, started)
	}
	return err
}

func (p *pods) writeKubeconfig(ctx context.Context, path, account string) (err error) {
	var credential credentials.Credential
	if credential.Server, err = credentials.ServerOf(p.cluster.Config); err != nil {
		return err
	}
	name := types.NamespacedName{Namespace: v1alpha1.SystemNamespace, Name: account}
	if credential.Token, err = credentials.Issue(ctx, p.cluster.Config, name, time.Hour); err != nil {
		return err
	}
	kubeconfig, err := credential.Kubeconfig()
	return errors.Join(err, os.WriteFile(path, kubeconfig, 0o600))
}

// killLeader kills the replica whose metrics say that it leads.
func (p *pods) killLeader(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pod := range p.running {
		if strings.Contains(pod.get(ctx, "metrics", "/metrics"), `leader_election_master_status{name="hubsync-hub"} 1`) {
			return pod.Kill()
		}
	}
	return errors.New("no replica says that it leads")
}

func (p *pods) logs(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(p.dir, "*.log"))
	must(t, err)
	logs := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		logs[filepath.Base(path)] = string(text)
	}
	return logs
}

func (p *pod) passes(ctx context.Context, probe *corev1.Probe) bool {
	return p.get(ctx, probe.HTTPGet.Port.StrVal, probe.HTTPGet.Path) != ""
}

// get returns the body of a successful answer, and otherwise "".
func (p *pod) get(ctx context.Context, port, path string) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.ports[port].Address()+path, nil)
	if err != nil {
		return ""
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}

func (p *pod) stop() error {
	err := p.Kill()
	for _, port := range p.ports {
		err = errors.Join(err, port.Release())
	}
	return err
}
