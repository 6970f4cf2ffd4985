package shares

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// The values of v1alpha1.LabelShare.
const (
	sortReplica = "replica"
	sortLock    = "member"
)

// RenewInterval is how often a Lease of this duration is renewed.
func RenewInterval(duration time.Duration) time.Duration { return min(duration/7, 2*time.Second) }

// inForce is how long after a renewal was sent its replica may write. The rest of the duration is for those writes to land.
func inForce(duration time.Duration) time.Duration { return duration * 4 / 5 }

func replicaName(id string) string { return manifest.Name("hubsync-replica", id) }

// lockName goes by the cluster, which may come back under another name while its former composer still runs.
func lockName(clusterID string) string { return manifest.Name("hubsync-composer", clusterID) }

func leaseRef(name string) manifest.Ref {
	return manifest.Ref{GroupVersionKind: manifest.LeaseKind, Namespace: v1alpha1.SystemNamespace, Name: name}
}

func now() string { return time.Now().UTC().Format(metav1.RFC3339Micro) }

// read returns a Lease's holder and duration. One that cannot be read has neither.
func read(lease *kube.Object) (holder string, duration time.Duration) {
	spec, _ := kube.Spec[struct {
		Holder  string `json:"holderIdentity"`
		Seconds int32  `json:"leaseDurationSeconds"`
	}](lease)
	return spec.Holder, time.Duration(spec.Seconds) * time.Second
}

// create makes a Lease that m names and may add to, unless it exists.
func (s *Shares) create(ctx context.Context, m map[string]any, sort, holder string) error {
	m = apply.Set(m, sort, "metadata", "labels", v1alpha1.LabelShare)
	m = apply.Set(m, map[string]any{"holderIdentity": holder, "leaseDurationSeconds": int64(s.duration.Seconds()), "acquireTime": now()}, "spec")
	created, err := s.client.Send(ctx, manifest.RefOf(m), kube.Patch{Type: types.ApplyPatchType, Manager: v1alpha1.HubFieldManager}, apply.IfAbsent(m))
	if err == nil {
		s.leases.Wrote(created)
	}
	return err
}

// edit changes a Lease if it passes the tests among the operations. It never creates one.
func (s *Shares) edit(ctx context.Context, name string, operations ...kube.Operation) error {
	edited, err := s.client.Edit(ctx, leaseRef(name), kube.Patch{Manager: v1alpha1.HubFieldManager}, operations...)
	if err == nil {
		s.leases.Wrote(edited)
	}
	return err
}

const holderPath = "/spec/holderIdentity"

// vacate takes the holder out of a replica's Lease, if the value at path is still that one. Its locks are then anyone's to delete.
func (s *Shares) vacate(ctx context.Context, name, path, value string) error {
	return s.edit(ctx, name, kube.Operation{Op: "test", Path: path, Value: value}, kube.Operation{Op: "replace", Path: holderPath, Value: ""})
}

func (s *Shares) remove(ctx context.Context, lease *kube.Object) error {
	terminating, err := s.client.Delete(ctx, lease.Ref(), lease.UID)
	if err == nil && terminating == nil {
		s.leases.Deleted(lease)
	}
	return err
}
