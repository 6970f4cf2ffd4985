package definitions

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/watch"
)

var roleKind = rbacv1.SchemeGroupVersion.WithKind("ClusterRole")

// roles aggregate a claim kind into the edit and view roles, and into the hub's own. Only the hub may write a claim's status.
func roles(def *v1alpha1.ClaimDefinition) []rbacv1.ClusterRole {
	claims, read := def.Spec.ClaimNames.Plural, []string{"get", "list", "watch"}
	role := func(name string, into []string, resources []string, verbs ...string) rbacv1.ClusterRole {
		labels := map[string]string{}
		for _, label := range into {
			labels[label] = "true"
		}
		return rbacv1.ClusterRole{
			APIVersion: roleKind.GroupVersion().String(), Kind: roleKind.Kind,
			Name: "hubsync:claims:" + def.Name + ":" + name, Labels: labels,
			Rules: []rbacv1.PolicyRule{{APIGroups: []string{def.Spec.Group}, Resources: resources, Verbs: slices.Concat(read, verbs)}},
		}
	}
	const aggregateTo = rbacv1.GroupName + "/aggregate-to-"
	return []rbacv1.ClusterRole{
		role("hub", []string{v1alpha1.KeyPrefix + "aggregate-to-hub"}, []string{claims, claims + "/status"}, "patch"),
		role("edit", []string{aggregateTo + "edit", aggregateTo + "admin"}, []string{claims}, "create", "update", "patch", "delete", "deletecollection"),
		role("view", []string{aggregateTo + "view"}, []string{claims}),
	}
}

func (r *reconciler) ensureRoles(ctx context.Context, pass *watch.Pass[string], def *v1alpha1.ClaimDefinition) error {
	for _, role := range roles(def) {
		store, err := pass.Follow(composite.Managed(roleKind, r.Hub), "", role.Name)
		if err != nil {
			return err
		}
		m, err := kube.ToManifest(&role)
		if err != nil {
			return err
		}
		in, err := apply.NewIntent(m, apply.Marks{Hub: r.Hub, Owner: idOf(def)})
		if err != nil {
			return err
		}
		if _, err := r.applier.Ensure(ctx, apply.Fixed(in, store)); err != nil {
			return err
		}
	}
	return nil
}
