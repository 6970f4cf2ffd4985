package join

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/chart"
	"hubsync.dev/hubsync/deploy/target"
	"hubsync.dev/hubsync/sync/credentials"
	"hubsync.dev/hubsync/sync/deliver"
)

// AnnotationJoined marks what join made, with "<hub>/<member>". Nothing without that mark is overwritten or deleted.
const AnnotationJoined = v1alpha1.KeyPrefix + "joined"

const (
	rbacAPI            = rbacv1.GroupName + "/v1"
	clusterRoleBinding = "ClusterRoleBinding"
)

type object = unstructured.Unstructured

// link is one member of one hub, and names the objects that connect them.
type link credentials.Identity

func (l link) mark() string { return l.Hub + "/" + l.Member }

func (l link) owns(live *object) bool {
	return live != nil && live.GetAnnotations()[AnnotationJoined] == l.mark()
}

func (l link) marked(objects ...*object) []*object {
	for _, o := range objects {
		annotate(o, map[string]string{AnnotationJoined: l.mark()})
	}
	return objects
}

func annotate(o *object, more map[string]string) {
	annotations := maps.Clone(more)
	maps.Copy(annotations, o.GetAnnotations())
	o.SetAnnotations(annotations)
}

// pushAccount is the hub's identity on the member.
func (l link) pushAccount() types.NamespacedName {
	return types.NamespacedName{Namespace: v1alpha1.SystemNamespace, Name: "hubsync-push-" + l.Hub}
}

// agentAccount is the agent's identity on the hub.
func (l link) agentAccount() types.NamespacedName {
	return types.NamespacedName{Namespace: v1alpha1.MemberNamespace(l.Member), Name: "agent"}
}

// pushOnMember returns the ServiceAccount, Role, RoleBinding and ClusterRoleBinding of a Push member, in that order.
func (l link) pushOnMember(clusterRole string) []*object {
	account := l.pushAccount()
	self := rule("", []any{"serviceaccounts"}, "get", "delete")
	lease := rule("coordination.k8s.io", []any{"leases"}, "get", "create", "patch", "delete")
	self["resourceNames"], lease["resourceNames"] = []any{account.Name}, []any{l.pushLease().GetName()}
	objects := accountWithRole(account, self, lease)
	return l.marked(append(objects, binding(clusterRoleBinding, "", account, "ClusterRole", clusterRole))...)
}

// pushLease is made by the hub, with the account's token. Once that is revoked, the hub cannot give it up.
func (l link) pushLease() *object {
	ref := deliver.PushLease(l.Hub)
	return target.Object(ref.GroupVersion().String(), ref.Kind, ref.Namespace, ref.Name)
}

// agentOnHub returns an agent's namespace on the hub, and the identity that is confined to it.
func (l link) agentOnHub() []*object {
	account := l.agentAccount()
	return l.marked(append([]*object{target.Namespace(account.Namespace)}, accountWithRole(account,
		rule(v1alpha1.GroupVersion.Group, []any{"deliveries"}, "get", "list", "watch"),
		rule(v1alpha1.GroupVersion.Group, []any{"deliveries/status"}, "patch"),
		rule("", []any{"secrets"}, "get", "list", "watch", "create", "patch", "delete"),
		rule("coordination.k8s.io", []any{"leases"}, "get", "create", "patch", "update"),
	)...)...)
}

// agentOnMember returns the agent's part of the chart.
func (l link) agentOnMember(values chart.Values) ([]*object, error) {
	values.Component = chart.Agent
	objects, err := chart.Render(values)
	return l.marked(objects...), err
}

// pushSecret is on the hub, and agentSecret on the member. fill gives either its content.
func (l link) pushSecret() *object { return l.secret(l.Member) }

func (l link) agentSecret() *object { return l.secret(credentials.AgentSecretName) }

func (l link) secret(name string) *object {
	return l.marked(target.Object("v1", "Secret", v1alpha1.SystemNamespace, name))[0]
}

func fill(secret *object, credential credentials.Credential, more map[string][]byte) error {
	kubeconfig, err := credential.Kubeconfig()
	data := map[string]any{v1alpha1.KubeconfigKey: base64.StdEncoding.EncodeToString(kubeconfig)}
	for key, value := range more {
		data[key] = base64.StdEncoding.EncodeToString(value)
	}
	secret.Object["data"] = data
	annotate(secret, credential.Policy.Annotations())
	return err
}

// accountWithRole returns a ServiceAccount that has these rights in its namespace, and may renew its own token.
func accountWithRole(account types.NamespacedName, rules ...any) []*object {
	renew := rule("", []any{"serviceaccounts/token"}, "create")
	renew["resourceNames"] = []any{account.Name}
	role := target.Object(rbacAPI, "Role", account.Namespace, account.Name)
	role.Object["rules"] = append(rules, renew)
	return []*object{
		target.Object("v1", rbacv1.ServiceAccountKind, account.Namespace, account.Name),
		role,
		binding("RoleBinding", account.Namespace, account, "Role", account.Name),
	}
}

func rule(group string, resources []any, verbs ...any) map[string]any {
	return map[string]any{"apiGroups": []any{group}, "resources": resources, "verbs": verbs}
}

func binding(kind, namespace string, account types.NamespacedName, roleKind, role string) *object {
	o := target.Object(rbacAPI, kind, namespace, account.Name)
	o.Object["roleRef"] = map[string]any{"apiGroup": rbacv1.GroupName, "kind": roleKind, "name": role}
	o.Object["subjects"] = []any{map[string]any{"kind": rbacv1.ServiceAccountKind, "namespace": account.Namespace, "name": account.Name}}
	return o
}

// checkFree refuses manifests whose objects exist and belong to someone else.
func (l link) checkFree(ctx context.Context, cluster *target.Cluster, objects ...*object) error {
	for _, o := range objects {
		live, err := cluster.Find(ctx, o)
		if err != nil {
			return err
		}
		if live == nil || l.owns(live) {
			continue
		}
		if mark := live.GetAnnotations()[AnnotationJoined]; mark != "" {
			return fmt.Errorf("%s is already joined as %s (hub/member), which %s belongs to; unjoin that first, with --member-kubeconfig, or delete that object if its hub is gone",
				cluster, mark, target.Describe(o))
		}
		if live.GetAnnotations()["meta.helm.sh/release-name"] != "" {
			return fmt.Errorf("%s on %s belongs to a Helm release; pass --credentials-only to leave the agent to Helm", target.Describe(o), cluster)
		}
		return fmt.Errorf("%s on %s exists, and hubsync join did not make it; choose another name, or delete it", target.Describe(o), cluster)
	}
	return nil
}

// removeOwn deletes those of the manifests' objects that belong to this link, in order.
func (l link) removeOwn(ctx context.Context, cluster *target.Cluster, objects ...*object) error {
	for _, o := range objects {
		live, err := cluster.Find(ctx, o)
		if l.owns(live) && live.GetDeletionTimestamp() == nil {
			err = cluster.Remove(ctx, live)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
