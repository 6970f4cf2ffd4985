package deliver

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/crds"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

const (
	// prepareManager writes what all of a member's hubs share. None of them owns it, and none removes it.
	prepareManager = v1alpha1.KeyPrefix + "member"
	// prepareDelay leaves a CRD that has just been made the time to be served.
	prepareDelay = time.Second
)

// EnsureNamespace creates hubsync-system on a member that lacks it.
func EnsureNamespace(ctx context.Context, client *kube.Client) error {
	ref := manifest.Ref{GroupVersionKind: manifest.NamespaceKind, Name: v1alpha1.SystemNamespace}
	return ensureShared(ctx, client, apply.Stub(ref), "")
}

// prepare gives the member hubsync's namespace and the CRDs of what is delivered to every member.
func (d *Direct) prepare(ctx context.Context) (time.Duration, error) {
	err := EnsureNamespace(ctx, d.cache.Client)
	for _, plural := range []string{"compositionrevisions", "templateinstances"} {
		if err == nil {
			err = ensureCRD(ctx, d.cache.Client, plural)
		}
	}
	d.unprepared.Store(problem.From(err, v1alpha1.ReasonApplyFailed))
	return 0, err
}

func ensureCRD(ctx context.Context, client *kube.Client, plural string) error {
	data, err := crds.Files.ReadFile(fmt.Sprintf("%s_%s.yaml", v1alpha1.GroupVersion.Group, plural))
	if err != nil {
		return err
	}
	var crd map[string]any
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return err
	}
	digest := manifest.Hash(string(data))
	return ensureShared(ctx, client, apply.Set(crd, digest, "metadata", "annotations", v1alpha1.AnnotationDigest), digest)
}

func ensureShared(ctx context.Context, client *kube.Client, m map[string]any, digest string) error {
	ref := manifest.RefOf(m)
	live, err := client.Get(ctx, ref)
	if err == nil && (live == nil || (digest != "" && live.Digest() != digest)) {
		_, err = client.Send(ctx, ref, kube.Patch{Type: types.ApplyPatchType, Manager: prepareManager}, m)
	}
	return apply.Explain(ref, err)
}
