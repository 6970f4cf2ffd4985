// Package local starts Kubernetes control planes on loopback, for the demo, the tests and the benchmark.
// They have no nodes and run no pods.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const (
	startTimeout = 3 * time.Minute

	// etcd listens on sockets in the cluster's folder, where only their owner reaches it.
	// They are relative because a socket's path is limited to about 100 bytes.
	etcdClientURL = "unix://etcd:2379"
	etcdPeerURL   = "unix://etcd:2380"
)

// controllers make no pod and write no workload's status.
var controllers = []string{
	"clusterrole-aggregation-controller",
	"garbage-collector-controller",
	"namespace-controller",
	"persistentvolume-protection-controller",
	"persistentvolumeclaim-protection-controller",
	"resourcequota-controller",
	"root-ca-certificate-publisher-controller",
	"serviceaccount-controller",
	"serviceaccount-token-controller",
}

// ErrNoControllerManager is returned when Options.ControllerManager is set and the assets lack that program.
var ErrNoControllerManager = errors.New("there is no kube-controller-manager; put micromamba on PATH, or add the program to KUBEBUILDER_ASSETS")

// Options describe a control plane.
type Options struct {
	// Name is the name of the cluster and its kubeconfig context; "local" by default.
	Name string
	// Dir gets a subfolder Name with the data, logs and kubeconfig, which Stop keeps.
	// By default these go to a temporary folder, which Stop removes.
	Dir string
	// ControllerManager also runs garbage collection, namespace deletion, role aggregation and the like.
	ControllerManager bool
	// Fsync makes etcd flush its writes, as in production.
	Fsync bool
	// APIServerFlags are added to kube-apiserver's own.
	APIServerFlags []string
}

// Cluster is a running control plane.
type Cluster struct {
	Name string
	// Config is an administrator's connection, with inline credentials and no rate limit.
	Config *rest.Config
	// Kubeconfig is the same as a file's content, and KubeconfigPath is that file.
	Kubeconfig     []byte
	KubeconfigPath string

	options     Options
	assets, dir string
	port        *Port

	mu        sync.Mutex
	processes map[string]*Process
}

// Start starts a control plane and returns once it is ready. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c := &Cluster{Name: cmp.Or(options.Name, "local"), options: options, processes: map[string]*Process{}}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start cluster %s: %w", c.Name, err), c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if c.assets, err = Assets(ctx, os.Stderr); err != nil {
		return err
	}
	if c.options.ControllerManager && !holds(c.assets, controllerManager) {
		return ErrNoControllerManager
	}
	if err := c.makeDir(); err != nil {
		return err
	}
	if c.port, err = ReservePort(ctx); err != nil {
		return err
	}
	// The keys take a while to make, and etcd needs none.
	if err := c.spawn(etcd,
		"--data-dir=data",
		"--listen-client-urls="+etcdClientURL,
		"--advertise-client-urls="+etcdClientURL,
		"--listen-peer-urls="+etcdPeerURL,
		"--initial-advertise-peer-urls="+etcdPeerURL,
		"--initial-cluster=default="+etcdPeerURL,
		"--unsafe-no-fsync="+strconv.FormatBool(!c.options.Fsync),
		"--log-level=error",
	); err != nil {
		return err
	}
	if err := c.writeCredentials(); err != nil {
		return err
	}
	if err := c.startAPIServer(ctx); err != nil || !c.options.ControllerManager {
		return err
	}
	return c.startControllerManager(ctx)
}

func (c *Cluster) makeDir() (err error) {
	if c.options.Dir == "" {
		c.dir, err = os.MkdirTemp("", "hubsync-"+c.Name+"-")
		return err
	}
	if c.dir, err = filepath.Abs(filepath.Join(c.options.Dir, c.Name)); err != nil {
		return err
	}
	return os.MkdirAll(c.dir, 0o700)
}

func (c *Cluster) startAPIServer(ctx context.Context) error {
	flags := []string{
		"--etcd-servers=" + etcdClientURL,
		"--bind-address=" + loopback,
		"--advertise-address=" + loopback,
		"--secure-port=" + strconv.Itoa(c.port.Number),
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=" + certFile,
		"--tls-private-key-file=" + keyFile,
		"--token-auth-file=" + tokensFile,
		"--authorization-mode=RBAC",
		"--allow-privileged=true",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + signingKeyFile,
		"--service-account-signing-key-file=" + signingKeyFile,
	}
	if !c.options.ControllerManager {
		// These wait for what only the controller manager does.
		flags = append(flags, "--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection")
	}
	if err := c.spawn(apiServer, append(flags, c.options.APIServerFlags...)...); err != nil {
		return err
	}
	return c.await(ctx, apiServer, "/readyz", "/api/v1/namespaces/"+metav1.NamespaceSystem, "/api/v1/namespaces/"+metav1.NamespaceDefault)
}

func (c *Cluster) startControllerManager(ctx context.Context) error {
	if err := c.spawn(controllerManager,
		"--kubeconfig="+kubeconfigFile,
		"--controllers="+strings.Join(controllers, ","),
		"--leader-elect=false",
		"--secure-port=0",
		"--root-ca-file="+certFile,
		"--service-account-private-key-file="+signingKeyFile,
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
	); err != nil {
		return err
	}
	return c.await(ctx, controllerManager, "/api/v1/namespaces/default/serviceaccounts/default")
}

func (c *Cluster) spawn(program string, flags ...string) error {
	cmd := exec.Command(filepath.Join(c.assets, program), flags...) //nolint:noctx // It runs until Stop.
	cmd.Dir = c.dir
	process, err := StartProcess(cmd, filepath.Join(c.dir, program+".log"))
	if err == nil {
		c.processes[program] = process
	}
	return err
}

// await returns once the API server answers for every path, or a process has ended.
func (c *Cluster) await(ctx context.Context, program string, paths ...string) error {
	client, err := corev1.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	var last error
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		for _, process := range c.processes {
			if err := process.Err(); err != nil {
				return false, err
			}
		}
		for _, path := range paths {
			if last = client.RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error(); last != nil {
				return false, nil //nolint:nilerr // Not ready yet.
			}
		}
		return true, nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("%s is not ready after %s: %w; its log ends with:\n%s", program, startTimeout, last, c.processes[program].Tail())
	}
	return err
}

// Stop ends every process of the cluster. It can be called again.
func (c *Cluster) Stop() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := errors.Join(c.kill(controllerManager), c.kill(apiServer), c.kill(etcd))
	if c.port != nil {
		err = errors.Join(err, c.port.Release())
	}
	if c.options.Dir == "" {
		err = errors.Join(err, os.RemoveAll(c.dir))
	}
	return err
}

func (c *Cluster) kill(program string) error {
	defer delete(c.processes, program)
	return c.processes[program].Kill()
}

// Freeze suspends the API server: connections stay open, and nothing answers.
func (c *Cluster) Freeze() error { return c.setFrozen(true) }

// Thaw undoes Freeze.
func (c *Cluster) Thaw() error { return c.setFrozen(false) }

func (c *Cluster) setFrozen(frozen bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.processes[apiServer] == nil {
		return fmt.Errorf("the API server of cluster %s is not running", c.Name)
	}
	return c.processes[apiServer].setFrozen(frozen)
}

// Halt kills the API server, so that connections are refused until Restart.
func (c *Cluster) Halt() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.kill(apiServer)
}

// Restart kills the API server, if it runs, and starts it again with the same port, credentials and data.
func (c *Cluster) Restart(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.processes[etcd] == nil {
		return fmt.Errorf("cluster %s is stopped", c.Name)
	}
	if err := c.kill(apiServer); err != nil {
		return err
	}
	return c.startAPIServer(ctx)
}
