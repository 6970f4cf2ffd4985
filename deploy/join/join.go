// Package join connects members to a hub, and disconnects them. Every step can be repeated.
package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/discovery"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/chart"
	"hubsync.dev/hubsync/deploy/install"
	"hubsync.dev/hubsync/deploy/target"
	"hubsync.dev/hubsync/sync/credentials"
)

// Options say how to join. All but Name may be left out.
type Options struct {
	Name string
	// Mode is by default the one that the member has, and Push for a new one.
	Mode v1alpha1.Mode
	// HubName is needed only before the hub has recorded its name.
	HubName string
	// Labels are added to the MemberCluster.
	Labels map[string]string
	// HubServer is where an agent reaches the hub, and MemberServer where the hub reaches a Push member,
	// if not where their kubeconfigs say.
	HubServer, MemberServer string
	// ClusterRole is what hubsync may do on the member. By default it stays as it is, and is cluster-admin at first.
	ClusterRole string
	// Tokens is the policy of the token.
	Tokens credentials.Policy
	// Values are the chart's, for an agent. An empty image is the hub's, or FallbackImage if the hub is not in a pod.
	Values        *chart.Values
	FallbackImage string
	// CredentialsOnly leaves out of an agent's manifests all that the chart holds.
	CredentialsOnly bool
	// Replace binds a name that is taken to this cluster.
	Replace bool
	// Print, if set, gets an agent's manifests, and the member is not written to.
	Print func([]*unstructured.Unstructured) error
	// Wait returns only once the member is Ready.
	Wait bool
}

func (o *Options) validate(member *target.Cluster) error {
	if o.Mode != v1alpha1.ModeAgent && (o.Print != nil || o.CredentialsOnly) {
		return errors.New("--print and --credentials-only need --mode agent")
	}
	if member == nil && o.Print == nil {
		return errors.New("pass --member-kubeconfig, or --mode agent --print to have someone else apply the agent's manifests")
	}
	for _, server := range []string{o.HubServer, o.MemberServer} {
		if u, err := url.Parse(server); server != "" && (err != nil || u.Scheme != "https" || u.Host == "") {
			return fmt.Errorf("the server address %q must look like https://host:port", server)
		}
	}
	if problems := metavalidation.ValidateLabels(o.Labels, field.NewPath("--label")); len(problems) > 0 {
		return problems[0]
	}
	o.Tokens.Lifetime = cmp.Or(o.Tokens.Lifetime, credentials.DefaultLifetime)
	return o.Tokens.Validate()
}

type joiner struct {
	link
	Options
	hub, member *target.Cluster
	// existing is nil for a new name.
	existing *v1alpha1.MemberCluster
}

// Join makes a cluster a member, renews its credential if it is one, or switches its mode.
// It checks the name and both clusters before it writes. member may be nil if options.Print is set.
func Join(ctx context.Context, hub, member *target.Cluster, options Options) error {
	l, members, err := open(ctx, hub, options.Name, options.HubName)
	if err != nil {
		return err
	}
	existing := named(members, options.Name)
	if existing != nil {
		options.Mode = cmp.Or(options.Mode, existing.Spec.Mode)
	}
	if err := options.validate(member); err != nil {
		return err
	}
	j := &joiner{link: l, Options: options, hub: hub, member: member, existing: existing}
	if err := j.checkName(members); err != nil {
		return err
	}
	if member != nil && member.ID == hub.ID {
		member.Tell("this is the hub's own cluster, which becomes a member too")
	}
	if options.Mode == v1alpha1.ModeAgent {
		err = j.agent(ctx, members)
	} else {
		err = j.push(ctx)
	}
	if err != nil || !options.Wait {
		return err
	}
	return awaitCondition(ctx, hub, options.Name, v1alpha1.ConditionReady)
}

func (j *joiner) push(ctx context.Context) error {
	account, secret := j.pushAccount(), j.pushSecret()
	if j.existing == nil || j.existing.Spec.SecretRef == nil || j.existing.Spec.SecretRef.Name != secret.GetName() {
		if err := j.checkFree(ctx, j.hub, secret); err != nil {
			return err
		}
	}
	role, err := j.clusterRole(ctx)
	if err != nil {
		return err
	}
	objects := j.pushOnMember(role)
	if err := j.prepareMember(ctx, objects, role); err != nil {
		return err
	}
	if err := j.member.Put(ctx, target.Namespace(account.Namespace), objects[0]); err != nil {
		return err
	}
	// With its own token, unjoin must delete the account last. What is left then goes with the account.
	for _, o := range objects[1:3] {
		o.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: objects[0].GetKind(), Name: account.Name, UID: objects[0].GetUID()}})
	}
	if err := j.member.Put(ctx, objects[1:]...); err != nil {
		return err
	}
	credential, err := j.issue(ctx, j.member, account, j.MemberServer, "--member-server")
	if err != nil {
		return err
	}
	if err := fill(secret, credential, nil); err != nil {
		return err
	}
	if err := j.hub.Put(ctx, secret); err != nil {
		return err
	}
	// An agent stops before the hub starts to compose.
	if err := j.removeAgent(ctx, j.member); err != nil {
		return err
	}
	if err := j.register(ctx); err != nil {
		return err
	}
	return j.removeOwn(ctx, j.hub, target.Namespace(j.agentAccount().Namespace))
}

func (j *joiner) agent(ctx context.Context, members []v1alpha1.MemberCluster) error {
	onHub, secret := j.agentOnHub(), j.agentSecret()
	role, onMember, err := j.agentManifests(ctx)
	if err != nil {
		return err
	}
	onMember = append([]*object{secret}, onMember...)
	if err := j.hub.AwaitGone(ctx, onHub[0]); err != nil {
		return err
	}
	if err := j.checkFree(ctx, j.hub, onHub[0]); err != nil {
		return err
	}
	if j.Print == nil {
		if err := j.prepareMember(ctx, onMember, role); err != nil {
			return err
		}
	}
	if err := j.hub.Put(ctx, onHub...); err != nil {
		return err
	}
	credential, err := j.issue(ctx, j.hub, j.agentAccount(), j.HubServer, "--hub-server")
	if err != nil {
		return err
	}
	if err := fill(secret, credential, credentials.Identity(j.link).AgentData()); err != nil {
		return err
	}
	onMember = append([]*object{target.Namespace(v1alpha1.SystemNamespace)}, onMember...)
	if j.Print != nil {
		err = j.Print(onMember)
	} else {
		err = j.member.Put(ctx, onMember...)
	}
	if err != nil {
		return err
	}
	// The Secret goes first: once the MemberCluster has changed, nothing says which one it was.
	if err := j.removeKubeconfigs(ctx, j.hub, members); err != nil {
		return err
	}
	if err := j.register(ctx); err != nil {
		return err
	}
	if j.Print == nil {
		return j.removePush(ctx, j.member)
	}
	if j.existing != nil && j.existing.Spec.Mode == v1alpha1.ModePush {
		j.hub.Tell("holds no credential for %s any more; delete the ServiceAccount %s and the ClusterRoleBinding of that name on the member", j.Name, j.pushAccount())
	}
	return nil
}

func (j *joiner) agentManifests(ctx context.Context) (role string, objects []*object, err error) {
	if j.CredentialsOnly {
		return "", nil, nil
	}
	values := chart.Defaults(chart.Agent)
	fallback := cmp.Or(j.FallbackImage, values.Image)
	values.Image = ""
	if j.Values != nil {
		values = *j.Values
	}
	if values.Image == "" {
		image, err := install.Image(ctx, j.hub)
		if err != nil {
			return "", nil, err
		}
		values.Image = cmp.Or(image, fallback)
	}
	if values.Agent.ClusterRole, err = j.clusterRole(ctx); err != nil {
		return "", nil, err
	}
	objects, err = j.agentOnMember(values)
	return values.Agent.ClusterRole, objects, err
}

// clusterRole keeps the role that either mode has now, so that joining again never widens it unasked.
func (j *joiner) clusterRole(ctx context.Context) (string, error) {
	if j.ClusterRole == "" && j.member != nil {
		for _, name := range []string{j.pushAccount().Name, chart.Agent.Name()} {
			live, err := j.member.Find(ctx, target.Object(rbacAPI, clusterRoleBinding, "", name))
			if err != nil {
				return "", err
			}
			if live != nil {
				return roleOf(live), nil
			}
		}
	}
	return cmp.Or(j.ClusterRole, chart.Defaults(chart.Agent).Agent.ClusterRole), nil
}

func roleOf(binding *object) string {
	name, _, _ := unstructured.NestedString(binding.Object, "roleRef", "name")
	return name
}

// prepareMember checks that the manifests can be applied, and removes a binding to another role, which cannot be changed.
func (j *joiner) prepareMember(ctx context.Context, objects []*object, role string) error {
	if err := j.checkFree(ctx, j.member, objects...); err != nil {
		return err
	}
	i := slices.IndexFunc(objects, func(o *object) bool { return o.GetKind() == clusterRoleBinding })
	if i < 0 {
		return nil
	}
	live, err := j.member.Find(ctx, target.Object(rbacAPI, "ClusterRole", "", role))
	if err != nil {
		return err
	}
	if live == nil {
		return fmt.Errorf("%s has no ClusterRole %s; create it, or pass another --cluster-role", j.member, role)
	}
	if live, err = j.member.Find(ctx, objects[i]); live == nil || roleOf(live) == role {
		return err
	}
	return j.member.Remove(ctx, live)
}

// issue returns a credential for the cluster that the other side will dial. server, the value of flag, overrides its address.
func (j *joiner) issue(ctx context.Context, cluster *target.Cluster, account types.NamespacedName, server, flag string) (c credentials.Credential, err error) {
	c.Policy = j.Tokens
	if c.Server, err = credentials.ServerOf(cluster.Config); err != nil {
		return c, err
	}
	if c.Token, err = credentials.Issue(ctx, cluster.Config, account, c.Policy.Lifetime); err != nil {
		return c, cluster.Explain(err)
	}
	if server != "" {
		c.Server.URL = server
		return c, nil
	}
	if u, err := url.Parse(c.Server.URL); err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()) {
		cluster.Tell("%s cannot be reached from a pod; unless hubsync runs on this machine, join again with %s", c.Server.URL, flag)
	}
	// A gateway in front of the API server may take only its own tokens.
	config, err := c.Config()
	if err != nil {
		return c, err
	}
	config.Proxy, config.Timeout = cluster.Config.Proxy, cluster.Config.Timeout
	probe, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return c, err
	}
	err = probe.RESTClient().Get().AbsPath("/api").Do(ctx).Error()
	if apierrors.IsUnauthorized(err) {
		return c, fmt.Errorf("%s does not take ServiceAccount tokens at that address; pass the API server's own address with %s", cluster, flag)
	}
	return c, cluster.Explain(err)
}
