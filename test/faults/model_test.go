package faults

import (
	"fmt"
	"maps"
	"strings"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
)

const (
	configMaps = "v1/ConfigMap"
	secrets    = "v1/Secret"
	accounts   = "v1/ServiceAccount"
	roles      = "rbac.authorization.k8s.io/v1/Role"

	things       = "test.example.org/v1/Thing"
	xThings      = "test.example.org/v1/XThing"
	templates    = "hubsync.dev/v1alpha1/ClusterTemplate"
	instances    = "hubsync.dev/v1alpha1/TemplateInstance"
	compositions = "hubsync.dev/v1alpha1/Composition"
	revisions    = "hubsync.dev/v1alpha1/CompositionRevision"
	deliveries   = "hubsync.dev/v1alpha1/Delivery"

	// valueKey is the annotation in which each resource shows what it was rendered from.
	valueKey = "example.org/value"
	// following is the name of the slot whose object is named after its claim's suffix.
	following = "named"
)

var resourceKinds = []string{configMaps, secrets, accounts, roles}

// object identifies something on a cluster.
type object struct{ cluster, kind, name string }

// slot is one resource of a blueprint.
type slot struct{ kind, name string }

// blueprint is the content of a Composition or template.
type blueprint struct {
	slots     []slot
	value     int
	generated bool
}

// owner is a claim, or without a composition a template.
type owner struct {
	composition   string
	own           blueprint
	suffix, value int
	// members are named in the placement, unless selector is the label that chooses just them.
	members  []string
	selector string
}

// model says what the members should hold. It keeps each version of everything since the last quiet point.
type model struct {
	ns string
	// A nil owner is a deleted one.
	owners     map[string][]*owner
	blueprints map[string][]blueprint
}

func newModel(ns string) *model {
	return &model{ns: ns, owners: map[string][]*owner{}, blueprints: map[string][]blueprint{}}
}

func last[T any](versions []T) (latest T) {
	if len(versions) > 0 {
		latest = versions[len(versions)-1]
	}
	return latest
}

// objects gives what one version of an owner makes of one version of its Composition, each with its value.
func (m *model) objects(name string, o *owner, b blueprint) map[object]string {
	made := map[object]string{}
	if o == nil {
		return made
	}
	kind, id := xThings, manifest.ID{Namespace: m.ns, Name: name}
	id.Group, id.Kind = "test.example.org", "Thing"
	if o.composition == "" {
		kind, id, b = instances, manifest.ID{GroupKind: v1alpha1.ClusterTemplateKind.GroupKind(), Name: name}, o.own
	}
	for _, member := range o.members {
		made[object{member, kind, manifest.CompositeName(v1alpha1.DefaultHubName, id)}] = ""
		for _, s := range b.slots {
			made[object{member, s.kind, s.objectName(name, fmt.Sprint(o.suffix))}] = fmt.Sprintf("v%d-%d", b.value, o.value)
		}
	}
	return made
}

func (s slot) objectName(owner, suffix string) string {
	if s.name == following {
		return owner + "-" + s.name + suffix
	}
	return owner + "-" + s.name
}

// wanted is all that should exist now.
func (m *model) wanted() map[object]string {
	all := map[object]string{}
	for name, versions := range m.owners {
		if o := last(versions); o != nil {
			maps.Copy(all, m.objects(name, o, last(m.blueprints[o.composition])))
		}
	}
	return all
}

// staying is what every version since the last quiet point has wanted. The hub may see
// a claim and its Composition change in either order, so each version of one is paired with each of the other.
func (m *model) staying() map[object]string {
	all := map[object]string{}
	for name, versions := range m.owners {
		common := m.objects(name, nil, blueprint{})
		for i, o := range versions {
			blueprints := []blueprint{{}}
			if o != nil && o.composition != "" {
				blueprints = m.blueprints[o.composition]
			}
			for j, b := range blueprints {
				made := m.objects(name, o, b)
				if i+j == 0 {
					common = made
				}
				maps.DeleteFunc(common, func(key object, _ string) bool { _, ok := made[key]; return !ok })
			}
		}
		maps.Copy(all, common)
	}
	return all
}

// forget drops all but the latest versions.
func (m *model) forget() {
	for name, versions := range m.owners {
		if m.owners[name] = versions[len(versions)-1:]; last(versions) == nil {
			delete(m.owners, name)
		}
	}
	for name, versions := range m.blueprints {
		m.blueprints[name] = versions[len(versions)-1:]
	}
}

// yaml gives a blueprint's fields. Resources are numbered, so an object's id changes when one before it goes.
func (b blueprint) yaml(owner, suffix, value string) string {
	text := "  resources:\n"
	for i, s := range b.slots {
		cut := strings.LastIndex(s.kind, "/")
		data := ""
		if s.kind == secrets && b.generated {
			data = `, stringData: {token: "${generated.token}"}`
		}
		text += fmt.Sprintf("  - {name: r%d, template: {apiVersion: %s, kind: %s, metadata: {name: %q, namespace: $NS, annotations: {%s: \"v%d-%s\"}}%s}}\n",
			i, s.kind[:cut], s.kind[cut+1:], s.objectName(owner, suffix), valueKey, b.value, value, data)
	}
	if b.generated {
		text += "  generated: [{name: token}]\n"
	}
	return text
}

func (b blueprint) composition(name string) string {
	return "apiVersion: hubsync.dev/v1alpha1\nkind: Composition\nmetadata: {name: " + name + "}\nspec:\n" +
		"  compositeTypeRef: {apiVersion: test.example.org/v1, kind: XThing}\n" + b.yaml("${claim.name}", "${spec.p.suffix}", "${spec.p.value}")
}

func (o *owner) yaml(name string) string {
	placement := "  placement: {clusterNames: [" + strings.Join(o.members, ", ") + "]}\n"
	if o.selector != "" {
		placement = "  placement: {onUnselect: Remove, clusterSelector: {matchLabels: {" + o.selector + "}}}\n"
	}
	if o.composition == "" {
		return "apiVersion: hubsync.dev/v1alpha1\nkind: ClusterTemplate\nmetadata: {name: " + name + "}\nspec:\n" +
			placement + o.own.yaml(name, fmt.Sprint(o.suffix), fmt.Sprint(o.value))
	}
	return fmt.Sprintf("apiVersion: test.example.org/v1\nkind: Thing\nmetadata: {name: %s, namespace: $NS}\nspec:\n%s  compositionRef: {name: %s}\n  p: {suffix: \"%d\", value: \"%d\"}\n",
		name, placement, o.composition, o.suffix, o.value)
}

func (o *owner) ref(name string) string {
	if o.composition == "" {
		return templates + "//" + name
	}
	return things + "/$NS/" + name
}
