package main

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/manifest"
)

type object = map[string]any

const namespace = "tenant"

var (
	claimKind      = schema.GroupVersionKind{Group: "bench.example.org", Version: "v1", Kind: "Tenant"}
	deploymentKind = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}
	memberKind     = v1alpha1.GroupVersion.WithKind("MemberCluster")
)

// workload is what a claim asks for.
type workload struct {
	// objects begins with a ConfigMap of the claim's name, which holds its parameter.
	objects func(name, param string) []object
	// patched composes by patches and not by CEL. With referring, every second claim refers to the one before it.
	patched, referring bool
}

var workloads = map[string]workload{
	"five":        {objects: five(0)},
	"large":       {objects: five(100_000)},
	"patches":     {objects: five(0), patched: true},
	"references":  {objects: five(0), referring: true},
	"wide":        {objects: wide},
	"deployments": {objects: deployment},
}

func named(apiVersion, kind, name string, m object) object {
	m["apiVersion"], m["kind"], m["metadata"] = apiVersion, kind, object{"name": name, "namespace": namespace}
	return m
}

func clusterScoped(apiVersion, kind, name string, spec object) object {
	return object{"apiVersion": apiVersion, "kind": kind, "metadata": object{"name": name}, "spec": spec}
}

func configMap(name, param string, padding int) object {
	data := object{"param": param}
	for i := 1; i < 20; i++ {
		data[fmt.Sprintf("key%02d", i)] = fmt.Sprintf("a fixed configuration value, number %02d", i) + strings.Repeat("x", padding/19)
	}
	return named("v1", "ConfigMap", name, object{"data": data})
}

func five(padding int) func(name, param string) []object {
	const rbac = "rbac.authorization.k8s.io"
	return func(name, param string) []object {
		return []object{
			configMap(name, param, padding),
			named("v1", "Secret", name, object{"type": "Opaque", "data": object{"value": []byte("not a real secret")}}),
			named("v1", "ServiceAccount", name, object{}),
			named(rbac+"/v1", "Role", name, object{"rules": []object{{"apiGroups": []string{""}, "resources": []string{"configmaps"}, "verbs": []string{"get", "list", "watch"}}}}),
			named(rbac+"/v1", "RoleBinding", name, object{
				"roleRef":  object{"apiGroup": rbac, "kind": "Role", "name": name},
				"subjects": []object{{"kind": "ServiceAccount", "name": name, "namespace": namespace}},
			}),
		}
	}
}

func wide(name, param string) []object {
	objects := []object{configMap(name, param, 0)}
	for i := 1; i < 200; i++ {
		objects = append(objects, configMap(fmt.Sprint(name, "-", i), "fixed", 0))
	}
	return objects
}

func deployment(name, param string) []object {
	labels := object{"app": name}
	return []object{
		configMap(name, param, 0),
		named("apps/v1", "Deployment", name, object{"spec": object{"replicas": 1, "selector": object{"matchLabels": labels}, "template": object{
			"metadata": object{"labels": labels},
			"spec": object{"containers": []object{{
				"name": "app", "image": "example.org/app:1", "ports": []object{{"containerPort": 8080}},
				"envFrom":   []object{{"configMapRef": object{"name": name}}},
				"resources": object{"requests": object{"cpu": "100m", "memory": "64Mi"}},
			}}},
		}}}),
		named("v1", "Service", name, object{"spec": object{"clusterIP": "None", "selector": labels, "ports": []object{{"port": 8080}}}}),
	}
}

// claim asks for a workload's objects on some members.
type claim struct {
	name, param string
	members     []int
	// peer is the claim that it refers to, if any.
	peer string
	refs []manifest.Ref
}

func memberName(i int) string { return fmt.Sprint("member", i) }

func (s shape) claim(i int) *claim {
	name := func(i int) string { return fmt.Sprintf("t%05d", i) }
	c, first := &claim{name: name(i), param: "created"}, i
	if s.referring && i < s.claims {
		if first = i / 2; i%2 == 1 {
			c.peer = name(i - 1)
		}
	}
	for j := range s.fanout {
		c.members = append(c.members, (first+j)%s.members)
	}
	for _, o := range s.objects(c.name, c.param) {
		c.refs = append(c.refs, manifest.RefOf(o))
	}
	return c
}

func (c *claim) ref(kind schema.GroupVersionKind) manifest.Ref {
	return manifest.Ref{GroupVersionKind: kind, Namespace: namespace, Name: c.name}
}

func (c *claim) manifest() object {
	var names []string
	for _, m := range c.members {
		names = append(names, memberName(m))
	}
	spec := object{"param": c.param, "placement": object{"clusterNames": names}}
	if c.peer != "" {
		spec["peer"] = c.peer
	}
	return named(claimKind.GroupVersion().String(), claimKind.Kind, c.name, object{"spec": spec})
}

func claimSchema(status object) object {
	text := object{"type": "string"}
	return object{"openAPIV3Schema": object{"type": "object", "properties": object{
		"spec":   object{"type": "object", "properties": object{"param": text, "peer": text, "peerName": text}},
		"status": status,
	}}}
}

// floorCRD serves the claim kind where no hub does.
func floorCRD() object {
	open := object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}
	schema := apply.Set(claimSchema(open), open, "openAPIV3Schema", "properties", "spec", "properties", "placement")
	return clusterScoped("apiextensions.k8s.io/v1", "CustomResourceDefinition", "tenants."+claimKind.Group, object{
		"group": claimKind.Group, "scope": "Namespaced", "names": object{"kind": claimKind.Kind, "plural": "tenants"},
		"versions": []object{{"name": "v1", "served": true, "storage": true, "subresources": object{"status": object{}}, "schema": schema}},
	})
}

func (w workload) definition() object {
	spec := object{
		"group": claimKind.Group, "names": object{"kind": "XTenant", "plural": "xtenants"}, "claimNames": object{"kind": claimKind.Kind, "plural": "tenants"},
		"versions": []object{{"name": "v1", "served": true, "referenceable": true, "schema": claimSchema(object{"type": "object"})}},
	}
	if w.referring {
		spec["references"] = []object{{"name": "peer", "kind": claimKind.Kind, "refField": "spec.peer", "fromFieldPath": "metadata.name", "toFieldPath": "spec.peerName"}}
	}
	return clusterScoped(v1alpha1.GroupVersion.String(), "ClaimDefinition", "xtenants."+claimKind.Group, spec)
}

// composition renders the objects, with a suffix on the parameter.
func (w workload) composition(suffix string) object {
	var resources []object
	for i, o := range w.objects("${claim.name}", "${spec.param}"+suffix) {
		resources = append(resources, object{"name": fmt.Sprint("r", i), "template": o})
	}
	if w.patched {
		name := func(to string) object { return object{"fromFieldPath": "spec.claimRef.name", "toFieldPath": to} }
		format := []object{{"type": "string", "string": object{"type": "Format", "fmt": "%s" + suffix}}}
		more := map[string][]object{
			"ConfigMap":   {{"fromFieldPath": "spec.param", "toFieldPath": "data.param", "transforms": format}},
			"RoleBinding": {name("roleRef.name"), name("subjects[0].name")},
		}
		for i, o := range w.objects("unset", "unset") {
			resources[i] = object{"name": fmt.Sprint("r", i), "base": o, "patches": append(more[manifest.RefOf(o).Kind], name("metadata.name"))}
		}
	}
	return clusterScoped(v1alpha1.GroupVersion.String(), "Composition", "tenant", object{
		"compositeTypeRef": object{"apiVersion": claimKind.GroupVersion().String(), "kind": "XTenant"}, "resources": resources,
	})
}
