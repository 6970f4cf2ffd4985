package imports

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	template    = "apiVersion: v1\r\nkind: ServiceAccount\r\nmetadata:\r\n  name: sync\r\n  namespace: {{.Namespace}}\r\n"
	composition = `{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: c}, spec: {
  compositeTypeRef: {apiVersion: example.org/v1, kind: X}, mode: Pipeline, pipeline: [{step: s, functionRef: {name: function-kcl}}]}}`
)

func TestCommand(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"account.yml": "\ufeff" + template, "README.md": "a: [", ".hidden.yaml": "a: ["} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		args                []string
		stdout, stderr, err string
	}{
		{args: []string{"-f", dir, "-n", "ops"}, stdout: "  values:\n    namespace: ops\n", stderr: "account.yml:1: "},
		{args: []string{"-f", "-", "--allow-loss=functions"}, stdout: "kind: Composition", stderr: "note: stdin:1: Composition c: spec.pipeline[0]"},
		{args: []string{"-f", dir, "-f", "-"}, err: "function-kcl"},
		{args: []string{"-f", "-", "--allow-loss=all"}, err: `"all" is not one of functions, `},
		{args: []string{"-f", "-", "--composed-by=Crossplane"}, err: "not one of Hubsync, Member"},
		{args: []string{"-f", filepath.Join(dir, "absent.yaml")}, err: "absent.yaml"},
		{args: []string{"-f", t.TempDir()}, err: "the folder has no .yaml, .yml or .json file"},
		{args: []string{"-f", os.DevNull}, err: "holds no Kubernetes object"},
		{args: []string{}, err: "-f FILE"},
	} {
		var stdout, stderr bytes.Buffer
		cmd := Command()
		cmd.Flags().StringP("namespace", "n", "", "")
		cmd.SilenceUsage, cmd.SilenceErrors = true, true
		cmd.SetArgs(c.args)
		cmd.SetIn(strings.NewReader(composition))
		cmd.SetOut(&stdout)
		cmd.SetErr(&stderr)
		err := cmd.Execute()
		if (err != nil) != (c.err != "") || err != nil && (!strings.Contains(err.Error(), c.err) || stdout.Len() > 0) ||
			!strings.Contains(stdout.String(), c.stdout) || !strings.Contains(stderr.String(), c.stderr) {
			t.Errorf("%q: got %v\nstdout: %s\nstderr: %s", c.args, err, &stdout, &stderr)
		}
	}
}
