// Package target is a cluster that a command puts hubsync's own objects on, with errors that say what to do.
package target

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
)

const requestTimeout = 20 * time.Second

// Role is what a cluster is to the command.
type Role struct{ name, flags string }

// The roles.
var (
	Hub    = Role{"hub", "--kubeconfig and --context"}
	Member = Role{"member", "--member-kubeconfig and --member-context"}
)

// Cluster is a cluster that has answered.
type Cluster struct {
	client.Client
	Config *rest.Config
	// ID is the UID of the namespace kube-system.
	ID string

	role     Role
	progress io.Writer
}

// Connect checks that a cluster answers. Each change to it is told to progress, which may be nil.
func Connect(ctx context.Context, role Role, config *rest.Config, progress io.Writer) (*Cluster, error) {
	c := &Cluster{Config: rest.CopyConfig(config), role: role, progress: progress}
	c.Config.Timeout, c.Config.QPS = requestTimeout, -1
	c.Config.WarningHandler = rest.NewWarningWriter(io.Discard, rest.WarningWriterOptions{})
	if progress != nil {
		c.Config.WarningHandler = rest.NewWarningWriter(progress, rest.WarningWriterOptions{Deduplicate: true})
	}
	core, err := corev1client.NewForConfig(c.Config)
	if err != nil {
		return nil, fmt.Errorf("the %s's kubeconfig cannot be used: %w; check %s", role.name, err, role.flags)
	}
	system, err := core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%s is not a Kubernetes cluster's API server; check %s", config.Host, role.flags)
	}
	if err != nil {
		return nil, c.Explain(err)
	}
	c.ID = string(system.UID)

	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(corev1.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	c.Client, err = client.New(c.Config, client.Options{Scheme: scheme, FieldOwner: v1alpha1.InstallFieldManager})
	return c, err
}

// String names the cluster for people.
func (c *Cluster) String() string { return "the " + c.role.name + " at " + c.Config.Host }

// Explain adds to an error of the cluster which one it is, and the next step.
func (c *Cluster) Explain(err error) error {
	var (
		certificate *tls.CertificateVerificationError
		transport   *url.Error
	)
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%s refuses the credential, which is wrong, expired or revoked: %w; log in again, or check %s", c, err, c.role.flags)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%s does not allow this: %w; use an administrator's credential, or check %s", c, err, c.role.flags)
	case errors.As(err, &certificate):
		return fmt.Errorf("%s has a certificate that the kubeconfig does not trust: %w; check %s", c, certificate, c.role.flags)
	case errors.As(err, &transport):
		return fmt.Errorf("%s is unreachable: %w; check the network, and %s", c, transport.Err, c.role.flags)
	}
	return fmt.Errorf("%s: %w", c, err)
}

// Tell writes a line of progress.
func (c *Cluster) Tell(format string, args ...any) {
	if c.progress != nil {
		fmt.Fprintf(c.progress, "%s: %s\n", c.role.name, fmt.Sprintf(format, args...))
	}
}

// Object returns a manifest that holds only a reference.
func Object(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(schema.FromAPIVersionAndKind(apiVersion, kind))
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// Namespace returns the manifest of a namespace.
func Namespace(name string) *unstructured.Unstructured { return Object("v1", "Namespace", "", name) }

// Describe names an object for people.
func Describe(object *unstructured.Unstructured) string {
	return manifest.RefOf(object.Object).String()
}

// Find returns the live object of a manifest, or nil if there is none.
func (c *Cluster) Find(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := Object(object.GetAPIVersion(), object.GetKind(), "", "")
	err := c.Get(ctx, client.ObjectKeyFromObject(object), live)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil //nolint:nilnil // Absence is an answer.
	}
	if err != nil {
		return nil, c.Explain(fmt.Errorf("read %s: %w", Describe(object), err))
	}
	return live, nil
}

// Put applies the manifests in order, and leaves the server's answer in each.
func (c *Cluster) Put(ctx context.Context, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.ForceOwnership); err != nil {
			return c.Explain(fmt.Errorf("apply %s: %w", Describe(object), err))
		}
		c.Tell("applied %s", Describe(object))
	}
	return nil
}

// Remove deletes the objects that exist, in order. One that has a UID is deleted only if it is still that object.
func (c *Cluster) Remove(ctx context.Context, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		var preconditions client.Preconditions
		if uid := object.GetUID(); uid != "" {
			preconditions.UID = &uid
		}
		switch err := c.Delete(ctx, object.DeepCopy(), preconditions, client.PropagationPolicy(metav1.DeletePropagationBackground)); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return c.Explain(fmt.Errorf("delete %s: %w", Describe(object), err))
		default:
			c.Tell("deleted %s", Describe(object))
		}
	}
	return nil
}

// Await asks pending what is still missing until that is nothing. When the context ends, the error holds the last answer.
// An error of pending does not end the wait either, as API servers restart.
func (c *Cluster) Await(ctx context.Context, pending func(context.Context) (string, error)) error {
	last := "no answer"
	told := time.Now()
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		missing, err := pending(ctx)
		switch {
		case err == nil && missing == "":
			return true, nil
		case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
			return false, err
		case err == nil:
			last = missing
		case ctx.Err() == nil:
			last = err.Error()
		}
		if time.Since(told) > 10*time.Second {
			told = time.Now()
			c.Tell("waiting: %s", last)
		}
		return false, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("timed out: %s", last)
	}
	return err
}

// AwaitGone waits for an object that is being deleted. One that is not is left alone.
func (c *Cluster) AwaitGone(ctx context.Context, object *unstructured.Unstructured) error {
	return c.Await(ctx, func(ctx context.Context) (string, error) {
		live, err := c.Find(ctx, object)
		if live == nil || live.GetDeletionTimestamp() == nil {
			return "", err
		}
		return fmt.Sprintf("%s on %s is still being deleted", Describe(object), c), nil
	})
}
