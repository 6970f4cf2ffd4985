package claims

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

// writeConnection keeps the Secret beside a claim in step with its members' connection details.
func (c *Controller) writeConnection(ctx context.Context, id manifest.ID, in *intention, answers map[string]outcome) error {
	if in.deleting || id.Namespace == "" || (in.connection == "" && len(c.secrets.Marked(id.Encode())) == 0) {
		return nil
	}
	if c.secrets.Err() != nil {
		return problem.ErrPending
	}
	if in.connection != "" {
		var stored map[string][]byte
		live := c.secrets.Get(id.Namespace, in.connection)
		if live != nil && live.Owner() == id.Encode() {
			stored, _ = kube.Data(live) // what cannot be read is replaced
		}
		if data := connectionData(in, answers, stored); len(data) > 0 || len(stored) > 0 {
			intent, err := apply.NewIntent(apply.Secret(id.Namespace, in.connection, data), apply.Marks{Hub: c.Hub, Owner: id})
			if err != nil {
				return err
			}
			result, err := c.applier.Ensure(ctx, apply.Fixed(intent, c.secrets))
			if fault := problem.From(err, ""); result.Foreign != nil {
				err = fault.After(foreignRetry) // no watch shows someone else's Secret
			}
			if err != nil {
				return fmt.Errorf("spec.writeConnectionSecretToRef: %w", err)
			}
		}
	}
	for _, old := range c.secrets.Marked(id.Encode()) {
		if old.Name != in.connection && isConnection(old, id, in.composite, nil) {
			if _, err := c.applier.Delete(ctx, c.secrets, old); err != nil {
				return err
			}
		}
	}
	return nil
}

// isConnection reports whether a Secret that is marked as a claim's is, or was, its connection Secret. A copy has the marks too.
func isConnection(secret *kube.Object, claim, composite manifest.ID, named *v1alpha1.NameRef) bool {
	applied := slices.ContainsFunc(secret.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == v1alpha1.HubFieldManager })
	return secret.Namespace == claim.Namespace && secret.Name != generatedName(composite.Name) && secret.Labels[v1alpha1.LabelPart] == "" &&
		((applied && !apply.Copied(secret)) || (named != nil && named.Name == secret.Name))
}

const foreignRetry = 10 * time.Second

// connectionData has one member's keys as they are, and those of several as <member>.<key>.
// A member that has not given its details keeps the ones that are stored.
func connectionData(in *intention, answers map[string]outcome, stored map[string][]byte) map[string][]byte {
	var chosen []string
	for member, t := range in.targets {
		// A slip that is held must not rename the other members' keys.
		listed := slices.ContainsFunc(slices.Collect(maps.Keys(stored)), func(key string) bool { return strings.HasPrefix(key, member+".") })
		if t.chosen || (listed && t.bundle.Action == v1alpha1.ActionObserve) {
			chosen = append(chosen, member)
		}
	}
	data, heard := map[string][]byte{}, false
	for _, member := range chosen {
		prefix := member + "."
		if len(chosen) == 1 {
			prefix = ""
		}
		answer := answers[member]
		if len(answer.Details) == 0 && (!answer.Ready || answer.fault != nil) {
			for key, value := range stored {
				if strings.HasPrefix(key, prefix) {
					data[key] = value
				}
			}
			continue
		}
		heard = true
		for key, value := range answer.Details {
			if len(in.connectionKeys) == 0 || slices.Contains(in.connectionKeys, key) {
				data[prefix+key] = value
			}
		}
	}
	if !heard {
		return stored
	}
	return data
}
