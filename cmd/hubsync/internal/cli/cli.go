// Package cli holds what every command shares: kubectl's flags and exit codes.
package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Cluster is the cluster that kubectl's flags choose.
type Cluster struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

// AddFlags declares --kubeconfig, --context and -n.
func (c *Cluster) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "kubeconfig file; by default $KUBECONFIG, ~/.kube/config or the pod's service account")
	flags.StringVar(&c.overrides.CurrentContext, "context", "", "context of the kubeconfig to use")
	flags.StringVarP(&c.overrides.Context.Namespace, "namespace", "n", "", "namespace of the claims")
}

func (c *Cluster) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &c.overrides)
}

// Config returns the connection to the cluster. The API server's own fairness is its only rate limit.
func (c *Cluster) Config() (*rest.Config, error) {
	config, err := c.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no cluster is configured; pass --kubeconfig or set KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config.QPS = -1
	return config, nil
}

// Namespace returns the namespace of -n, else of the context, else "default".
func (c *Cluster) Namespace() string {
	if namespace, _, err := c.loader().Namespace(); err == nil {
		return namespace
	}
	return cmp.Or(c.overrides.Context.Namespace, "default")
}

// ExitError ends the program with a code of its own. Err may be nil, to print nothing.
type ExitError struct {
	Code int
	Err  error
}

func (e ExitError) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Code)
	}
	return e.Err.Error()
}

func (e ExitError) Unwrap() error { return e.Err }
