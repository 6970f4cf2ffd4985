package rollouts

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/inputs"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

func (s *step) owner() manifest.ID {
	return manifest.ID{GroupKind: v1alpha1.RolloutKind.GroupKind(), Name: s.key.RolloutName()}
}

// snapshot follows the Secret with a release's inputs. It returns nil if there is none.
func (s *step) snapshot(name string) (*watch.Store, *kube.Object, error) {
	store, err := s.watches.Follow(composite.Managed(manifest.SecretKind, s.Hub), v1alpha1.SystemNamespace, name)
	return store, store.Get(v1alpha1.SystemNamespace, name), err
}

// release returns the release of a revision with its inputs as they are now. It keeps a copy of those, as members
// whose turn has not come, and a rollback, need them after they have changed.
func (s *step) release(ctx context.Context, revision *catalog.Revision) (v1alpha1.Release, error) {
	if revision == nil {
		return v1alpha1.Release{}, problem.New(v1alpha1.ReasonInvalidComposition, "there is no revision")
	}
	release := v1alpha1.Release{Revision: revision.Name}
	if len(revision.Spec.Content.Inputs) == 0 {
		return release, nil
	}
	objects, err := inputs.Read(s.watches, revision.Spec.Content.Inputs)
	if err != nil {
		return release, err
	}
	data, err := objects.Data()
	if err != nil {
		return release, err
	}
	// The same values are the same release, whatever else of their objects has changed.
	for _, known := range releases(s.Progress) {
		if known.Revision != revision.Name || known.Inputs == "" {
			continue
		}
		_, secret, err := s.snapshot(known.Inputs)
		if err != nil {
			return release, err
		}
		if secret == nil && s.restored() {
			return release, catalog.ReleaseUnknown(s.key, "the Secret "+known.Inputs+", with a release's inputs, is gone")
		} else if secret == nil {
			continue
		}
		if stored, err := kube.Data(secret); err == nil && maps.EqualFunc(stored, data, bytes.Equal) {
			return known, nil
		}
	}
	release.Inputs = manifest.Name("release-"+s.key.Name, revision.Name, objects.Version())
	store, _, err := s.snapshot(release.Inputs)
	if err != nil {
		return release, err
	}
	in, err := apply.NewIntent(apply.Secret(v1alpha1.SystemNamespace, release.Inputs, data), apply.Marks{Hub: s.Hub, Owner: s.owner()})
	if err == nil {
		_, err = s.applier.Ensure(ctx, apply.Fixed(in, store))
	}
	if err != nil && !errors.Is(err, problem.ErrPending) {
		err = errors.New(err.Error()) // no fault of the source, so it is tried again
	}
	return release, err
}

// parts returns the Secrets that members get for the releases' inputs.
func (s *step) parts(releases []v1alpha1.Release) (map[string]*apply.Intent, error) {
	parts := map[string]*apply.Intent{}
	for _, release := range releases {
		if release.Inputs == "" {
			continue
		}
		_, secret, err := s.snapshot(release.Inputs)
		if err != nil {
			return nil, err
		}
		if secret == nil {
			continue
		}
		data, err := kube.Data(secret)
		if err != nil {
			return nil, err
		}
		// A snapshot never changes, so its name is its version.
		copied := v1alpha1.SecretVersion{Name: manifest.Name("inputs-"+release.Revision, s.Hub, release.Inputs), Version: release.Inputs}
		if parts[release.Inputs], err = deliver.NewSecretPart(copied, data, s.Hub, s.owner()); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// collect deletes the snapshots of releases other than these.
func (s *step) collect(ctx context.Context, kept []v1alpha1.Release) error {
	store, err := s.watches.Store(composite.Managed(manifest.SecretKind, s.Hub))
	errs := []error{err}
	for _, secret := range store.Marked(s.owner().Encode()) {
		if secret.Namespace == v1alpha1.SystemNamespace && secret.Labels[v1alpha1.LabelPart] == "" &&
			!slices.ContainsFunc(kept, func(r v1alpha1.Release) bool { return r.Inputs == secret.Name }) {
			_, err := s.applier.Delete(ctx, store, secret)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
