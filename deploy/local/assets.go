package local

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	kubernetesVersion = "1.34.3"
	etcdVersion       = "3.6.17"

	// envtest publishes only some patch releases.
	envtestVersion = "1.34.x"
	setupEnvtest   = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.24.1"

	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	kubectl           = "kubectl"
)

// Copies of tools/etcd/go.mod and go.sum, which "make generate" keeps current.
var (
	//go:embed etcd.mod
	etcdMod []byte
	//go:embed etcd.sum
	etcdSum []byte
)

// Assets returns a folder that holds etcd, kube-apiserver, kubectl and, where it can be had, kube-controller-manager.
// KUBEBUILDER_ASSETS wins. Otherwise it is a folder in the user's cache, which the first call fills,
// telling progress (which may be nil) what it does.
func Assets(ctx context.Context, progress io.Writer) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		for _, name := range []string{etcd, apiServer} {
			if !holds(dir, name) {
				return "", fmt.Errorf("KUBEBUILDER_ASSETS names %s, which has no %s; add it, or unset the variable to have it fetched", dir, name)
			}
		}
		return filepath.Abs(dir)
	}
	if progress == nil {
		progress = io.Discard
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a cache folder: %w; set KUBEBUILDER_ASSETS instead", err)
	}
	dir := filepath.Join(cache, "hubsync", fmt.Sprintf("kubernetes-%s-etcd-%s-%s-%s", kubernetesVersion, etcdVersion, runtime.GOOS, runtime.GOARCH))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	return dir, fill(ctx, dir, progress)
}

// fill fetches what dir lacks. A program gets its name only once it is whole, so an interrupted run is harmless.
func fill(ctx context.Context, dir string, progress io.Writer) error {
	work := filepath.Join(dir, "work")
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	defer os.RemoveAll(work)

	_, err := exec.LookPath("micromamba")
	conda := err == nil
	if !holds(dir, apiServer) || !holds(dir, kubectl) || conda && !holds(dir, controllerManager) {
		fetch, source, programs := fromEnvtest, "envtest's releases", []string{kubectl, apiServer}
		if conda {
			fetch, source, programs = fromConda, "conda-forge", append(programs, controllerManager)
		}
		fmt.Fprintf(progress, "Fetching Kubernetes from %s into %s\n", source, dir)
		bin, err := fetch(ctx, work)
		if err != nil {
			return fmt.Errorf("fetch Kubernetes from %s, or set KUBEBUILDER_ASSETS: %w", source, err)
		}
		for _, name := range programs {
			if err := os.Rename(filepath.Join(bin, name), filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	if !holds(dir, etcd) {
		fmt.Fprintf(progress, "Building etcd %s into %s\n", etcdVersion, dir)
		if err := buildEtcd(ctx, work); err != nil {
			return fmt.Errorf("build etcd, or set KUBEBUILDER_ASSETS: %w", err)
		}
		return os.Rename(filepath.Join(work, etcd), filepath.Join(dir, etcd))
	}
	return nil
}

func fromConda(ctx context.Context, work string) (string, error) {
	prefix := filepath.Join(work, "conda")
	_, err := run(ctx, work, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge",
		"kubernetes-server="+kubernetesVersion, "kubernetes-client="+kubernetesVersion)
	return filepath.Join(prefix, "bin"), err
}

func fromEnvtest(ctx context.Context, work string) (string, error) {
	bin, err := run(ctx, work, "go", "run", setupEnvtest, "use", envtestVersion, "--bin-dir", work, "--print", "path")
	if err != nil {
		return "", err
	}
	return bin, os.Chmod(bin, 0o700) //nolint:gosec // A folder, which setup-envtest leaves read-only.
}

func buildEtcd(ctx context.Context, work string) error {
	if err := errors.Join(
		os.MkdirAll(work, 0o750),
		os.WriteFile(filepath.Join(work, "go.mod"), etcdMod, 0o600),
		os.WriteFile(filepath.Join(work, "go.sum"), etcdSum, 0o600),
	); err != nil {
		return err
	}
	_, err := run(ctx, work, "go", "build", "-buildvcs=false", "-o", etcd, "go.etcd.io/etcd/server/v3")
	return err
}

func run(ctx context.Context, dir, program string, args ...string) (string, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = dir, &stderr, time.Second
	cmd.Env = append(os.Environ(), "GOWORK=off", "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, args[0], err, lastLines(stderr.String()))
	}
	return strings.TrimSpace(string(out)), nil
}

func holds(dir, program string) bool {
	_, err := os.Stat(filepath.Join(dir, program))
	return err == nil
}
