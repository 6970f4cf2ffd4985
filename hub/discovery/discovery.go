// Package discovery makes MemberClusters from Cluster API's Clusters and SIG Multicluster's ClusterProfiles.
// It only creates and updates: a source that goes leaves its member, and all that is placed there, as it is.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/conditions"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// Options configure discovery. Whoever can write the sources in one of these namespaces can add a member,
// which then receives what is placed on it, Secrets too. So there is no way to say "all".
type Options struct {
	Hub     string
	Watches *watch.Cache
	// ClusterAPI and ClusterProfiles list the namespaces to take each kind of source from.
	ClusterAPI, ClusterProfiles []string
}

const (
	// settle lets one round serve a burst of changes.
	settle = 100 * time.Millisecond
	// kindRetry is how often a kind that is not installed is looked for.
	kindRetry = 10 * time.Second
)

var memberKind = v1alpha1.GroupVersion.WithKind("MemberCluster")

type controller struct {
	Options
	applier  apply.Applier
	recorder events.EventRecorder
	task     work.Task
	holds    *watch.Holds[struct{}]
	// told holds the faults of the last round, so that each is told once.
	told map[string]bool
}

// Setup adds the controller, if a namespace is listed.
func Setup(mgr ctrl.Manager, options Options) error {
	namespaces := slices.Concat(options.ClusterAPI, options.ClusterProfiles)
	for _, namespace := range namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("members cannot be discovered in %q, which is not the name of a namespace; list each by its name", namespace)
		}
	}
	if len(namespaces) == 0 {
		return nil
	}
	c := &controller{
		Options: options, recorder: mgr.GetEventRecorder("hubsync"),
		applier: apply.OnHub(options.Watches.Client, options.Hub),
	}
	c.task = work.NewTask("discovery", c.discover)
	c.holds = watch.NewHolds(options.Watches, func(struct{}) { c.task.After(settle) }, func(_, _ *kube.Object) { c.task.After(settle) })
	return mgr.Add(c)
}

// Start implements manager.Runnable.
func (c *controller) Start(ctx context.Context) error {
	c.task.Wake()
	return c.task.Run(ctx)
}

// round is one look at every source. It makes no request where nothing has changed.
type round struct {
	*controller
	watches *watch.Pass[struct{}]
	faults  map[string]bool
	again   time.Duration
}

func (c *controller) discover(ctx context.Context) (time.Duration, error) {
	r := &round{controller: c, watches: c.holds.Begin(struct{}{}), faults: map[string]bool{}}
	defer r.watches.End()
	for _, namespace := range c.ClusterAPI {
		r.tell(ctx, nil, r.scan(ctx, clusterAPI, namespace))
	}
	for _, namespace := range c.ClusterProfiles {
		r.tell(ctx, nil, r.scan(ctx, clusterProfiles, namespace))
	}
	c.told = r.faults
	return r.again, nil
}

func (r *round) scan(ctx context.Context, kind sourceKind, namespace string) error {
	gvk, served, err := r.Watches.Client.Served(ctx, kind.gvk)
	if err != nil {
		return err
	}
	if !served {
		return problem.New(v1alpha1.ReasonUnknownKind, "the hub does not serve %s; install its CRD", gvk.GroupKind()).After(kindRetry)
	}
	sources, sourcesErr := r.watches.Store(kube.Selection{GVK: gvk, Namespace: namespace})
	secrets, secretsErr := r.watches.Store(kube.Selection{GVK: manifest.SecretKind, Namespace: namespace, Labels: kind.secrets})
	members, membersErr := r.watches.Store(kube.Selection{GVK: memberKind})
	copies, copiesErr := r.watches.Store(composite.Managed(manifest.SecretKind, r.Hub))
	if meta.IsNoMatchError(sourcesErr) {
		return apply.ErrStale // it has moved on to another version
	}
	if err := errors.Join(sourcesErr, secretsErr, membersErr, copiesErr); err != nil {
		return err
	}
	for _, source := range byName(sources) {
		if !source.Deleting() && source.Annotations[annotationDiscover] != "false" {
			kubeconfig, err := kind.kubeconfig(source, secrets)
			var unprovided error // a member that has a credential of its own still follows its profile
			if err == nil && kubeconfig == nil && kind.gvk == clusterProfiles.gvk && !inAgentMode(members.Get("", source.Name)) {
				kubeconfig, unprovided = r.provided(source)
			}
			if err == nil {
				err = cmp.Or(r.register(ctx, source, kubeconfig, members, copies), unprovided)
			}
			r.tell(ctx, source, err)
		}
	}
	return nil
}

func inAgentMode(member *kube.Object) bool {
	if member == nil {
		return false
	}
	doc, _ := kube.Decode[v1alpha1.MemberCluster](member) // the API server has checked it
	return doc.Spec.Mode == v1alpha1.ModeAgent
}

func byName(store *watch.Store) []*kube.Object {
	return slices.SortedFunc(slices.Values(store.List()), func(a, b *kube.Object) int { return strings.Compare(a.Name, b.Name) })
}

// tell logs a new fault, and puts an Event on its source if it has one.
func (r *round) tell(ctx context.Context, source *kube.Object, err error) {
	if r.again = problem.Sooner(r.again, apply.RetryOf(err)); err == nil || errors.Is(err, problem.ErrPending) {
		return
	}
	fault := problem.From(err, v1alpha1.ReasonApplyFailed)
	message := fault.Message
	if source != nil {
		message = source.Ref().String() + ": " + message
	}
	if r.faults[message] = true; r.told[message] {
		return
	}
	logr.FromContextOrDiscard(ctx).Info("A member cannot be discovered", "cause", message)
	if source != nil {
		r.recorder.Eventf(conditions.Reference(source), nil, corev1.EventTypeWarning, fault.Reason, "Discover", "%s", fault.Message)
	}
}
