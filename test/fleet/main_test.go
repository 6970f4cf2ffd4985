// Package fleet tests the commands for running a fleet, and how hubsync fits other tools, on real API servers and in both modes.
package fleet

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"hubsync.dev/hubsync/deploy/local"
	. "hubsync.dev/hubsync/test/testbed"
)

var stage = NewStage(local.Options{})

func TestMain(m *testing.M) { Main(m) }

// settings is a composition whose ConfigMap holds the claim's spec.p.
const settings = `
resources:
- name: map
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${claim.name}"}, data: "${spec.?p}"}
`

// exits runs hubsync, checks its exit code, and returns its output followed by its error.
func exits(s *Scenario, want int, args ...string) string {
	s.T.Helper()
	for i := range args {
		args[i] = s.Expand(args[i])
	}
	out, err := s.Run(args...)
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, out = exit.ExitCode(), out+string(exit.Stderr)
	} else {
		Must(s.T, err)
	}
	if code != want {
		s.T.Fatalf("hubsync %v exits with %d, want %d:\n%s", args, code, want, out)
	}
	s.T.Logf("hubsync %s\n%s", strings.Join(args, " "), out)
	return out
}

// shows checks that a text has each part, and none that starts with "not ". A run of spaces counts as one.
func shows(s *Scenario, text string, parts ...string) {
	s.T.Helper()
	squeezed := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		wanted, unwanted := strings.CutPrefix(s.Expand(part), "not ")
		if strings.Contains(squeezed, wanted) == unwanted {
			s.T.Errorf("want %q in:\n%s", s.Expand(part), text)
		}
	}
}

func file(s *Scenario, text string) string {
	path := filepath.Join(s.T.TempDir(), "file.yaml")
	Must(s.T, os.WriteFile(path, []byte(s.Expand(text)), 0o600))
	return path
}

// tenant returns the --kubeconfig of a user who may do nothing but these verbs, to the Things of the test's namespace.
func tenant(s *Scenario, verbs string) string {
	s.Hub.Apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: tenant, namespace: $NS}, rules: [{apiGroups: [test.example.org], resources: [things], verbs: [` + verbs + `]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: tenant, namespace: $NS},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant}, subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: $NS}]}`)
	config, err := clientcmd.Load(s.Hub.Kubeconfig)
	Must(s.T, err)
	for _, user := range config.AuthInfos {
		user.Impersonate = s.NS
	}
	config.Contexts[config.CurrentContext].Namespace = s.NS
	path := filepath.Join(s.T.TempDir(), "tenant.kubeconfig")
	Must(s.T, clientcmd.WriteToFile(*config, path))
	Eventually(s.T, func() error { _, err := s.Run("status", "thing", "--kubeconfig="+path); return err })
	return "--kubeconfig=" + path
}

// kubectl returns the real program, set to work on a cluster.
func kubectl(t testing.TB, c *Cluster, args ...string) *exec.Cmd {
	assets, err := local.Assets(context.Background(), io.Discard)
	Must(t, err)
	cache := filepath.Join(filepath.Dir(c.KubeconfigPath), "kubectl-cache")
	return exec.CommandContext(t.Context(), filepath.Join(assets, "kubectl"), append([]string{"--kubeconfig=" + c.KubeconfigPath, "--cache-dir=" + cache}, args...)...)
}

func runKubectl(s *Scenario, c *Cluster, args ...string) string {
	s.T.Helper()
	for i := range args {
		args[i] = s.Expand(args[i])
	}
	out, err := kubectl(s.T, c, args...).CombinedOutput()
	if err != nil {
		s.T.Errorf("kubectl %v: %v:\n%s", args, err, out)
	}
	return string(out)
}
