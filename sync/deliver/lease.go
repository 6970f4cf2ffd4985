package deliver

import (
	"context"
	"errors"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

const (
	// PushLeaseDuration is how long a hub's hold on a member outlasts its last renewal.
	PushLeaseDuration = 20 * time.Second
	// HeartbeatInterval is how often an agent renews its heartbeat, and HeartbeatDuration how long one lasts.
	HeartbeatInterval = 5 * time.Second
	HeartbeatDuration = 25 * time.Second
)

// PushLease is the Lease, on a member, by which a hub in Push mode keeps out another hub of its name, and that hub's agent.
// An agent that has orders holds it for its hub.
func PushLease(hub string) manifest.Ref {
	return manifest.Ref{GroupVersionKind: manifest.LeaseKind, Namespace: v1alpha1.SystemNamespace, Name: "hubsync-push-" + hub}
}

// AgentHolder goes in front of the hub's id when that hub's agent holds the PushLease.
const AgentHolder = "agent/"

// TakeLease renews the very version of a Lease that held is, or with nil creates it.
func TakeLease(ctx context.Context, client *kube.Client, ref manifest.Ref, held *kube.Object, holder string) (*kube.Object, error) {
	m := apply.IfAbsent(apply.Stub(ref))
	if held != nil {
		m = apply.Set(apply.Set(m, string(held.UID), "metadata", "uid"), held.ResourceVersion, "metadata", "resourceVersion")
	}
	return RenewLease(ctx, client, m, holder, PushLeaseDuration)
}

// Heartbeat is the Lease, on the hub, that a member's agent renews.
func Heartbeat(member string) manifest.Ref {
	return manifest.Ref{GroupVersionKind: manifest.LeaseKind, Namespace: v1alpha1.MemberNamespace(member), Name: "heartbeat"}
}

// RenewLease applies a Lease that m names and may add to.
func RenewLease(ctx context.Context, client *kube.Client, m map[string]any, holder string, duration time.Duration) (*kube.Object, error) {
	m = apply.Set(m, map[string]any{
		"holderIdentity": holder, "leaseDurationSeconds": int64(duration.Seconds()), "renewTime": time.Now().UTC().Format(metav1.RFC3339Micro),
	}, "spec")
	return client.Send(ctx, manifest.RefOf(m), kube.Patch{Type: types.ApplyPatchType, Manager: prepareManager}, m)
}

// LeaseWatcher tells whether a Lease is being renewed. It goes by when it saw the Lease change,
// so that clocks need not agree. Only at first sight does it go by the time in the Lease.
type LeaseWatcher struct {
	version string
	seen    time.Time
}

// Observe returns the Lease's holder, and how long it has left. A nil Lease has none.
func (w *LeaseWatcher) Observe(lease *kube.Object, duration time.Duration) (holder string, left time.Duration) {
	if lease == nil {
		return "", 0
	}
	spec, _ := kube.Spec[coordinationv1.LeaseSpec](lease) // one that cannot be read has no holder
	if lease.ResourceVersion != w.version {
		first := w.version == ""
		w.version, w.seen = lease.ResourceVersion, time.Now()
		if renewed := spec.RenewTime; first && renewed != nil && renewed.Time.Before(w.seen) {
			w.seen = renewed.Time
		}
	}
	return ptr.Deref(spec.HolderIdentity, ""), duration - time.Since(w.seen)
}

// Facts identify and describe a cluster.
type Facts struct{ ID, Version, Endpoint string }

// Identify asks a cluster for its id, the UID of its kube-system namespace, and for its version.
func Identify(ctx context.Context, client *kube.Client) (Facts, error) {
	facts := Facts{Endpoint: client.Host()}
	system, err := client.GetMetadata(ctx, manifest.Ref{GroupVersionKind: manifest.NamespaceKind, Name: metav1.NamespaceSystem})
	if err != nil {
		return facts, err
	}
	version, err := client.Version(ctx)
	facts.ID, facts.Version = Fact(string(system.UID)), Fact(version)
	if err == nil && facts.ID == "" {
		err = errors.New("its kube-system namespace has no UID")
	}
	return facts, err
}

// Fact bounds what a member says of itself.
func Fact(text string) string { return strings.ToValidUTF8(text[:min(len(text), 253)], "") }
