package main

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
)

type object = map[string]any

const namespace = "tenant"

var claimKind = schema.GroupVersionKind{Group: "bench.example.org", Version: "v1", Kind: "Tenant"}

// claim asks for five objects on some members. Its parameter is a key of the first, a ConfigMap.
type claim struct {
	name, param string
	members     []int
}

func memberName(i int) string { return fmt.Sprint("member", i) }

func (s shape) claim(i int) *claim {
	c := &claim{name: fmt.Sprintf("t%05d", i), param: "created"}
	for j := range s.fanout {
		c.members = append(c.members, (i+j)%s.members)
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
	return named(claimKind.GroupVersion().String(), claimKind.Kind, c.name, object{"spec": object{"param": c.param, "placement": object{"clusterNames": names}}})
}

func named(apiVersion, kind, name string, m object) object {
	m["apiVersion"], m["kind"], m["metadata"] = apiVersion, kind, object{"name": name, "namespace": namespace}
	return m
}

func clusterScoped(apiVersion, kind, name string, spec object) object {
	return object{"apiVersion": apiVersion, "kind": kind, "metadata": object{"name": name}, "spec": spec}
}

func (s shape) objects(c *claim) []object {
	const rbac = "rbac.authorization.k8s.io"
	data := object{"param": c.param}
	for i := 1; i < 20; i++ {
		data[fmt.Sprintf("key%02d", i)] = fmt.Sprintf("a fixed configuration value, number %02d", i) + strings.Repeat("x", s.padding/19)
	}
	return []object{
		named("v1", "ConfigMap", c.name, object{"data": data}),
		named("v1", "Secret", c.name, object{"type": "Opaque", "data": object{"value": []byte("not a real secret")}}),
		named("v1", "ServiceAccount", c.name, object{}),
		named(rbac+"/v1", "Role", c.name, object{"rules": []object{{"apiGroups": []string{""}, "resources": []string{"configmaps"}, "verbs": []string{"get", "list", "watch"}}}}),
		named(rbac+"/v1", "RoleBinding", c.name, object{
			"roleRef":  object{"apiGroup": rbac, "kind": "Role", "name": c.name},
			"subjects": []object{{"kind": "ServiceAccount", "name": c.name, "namespace": namespace}},
		}),
	}
}

// floorCRD serves the claim kind where no hub does.
func floorCRD() object {
	open := object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}
	return clusterScoped("apiextensions.k8s.io/v1", "CustomResourceDefinition", "tenants."+claimKind.Group, object{
		"group": claimKind.Group, "scope": "Namespaced", "names": object{"kind": claimKind.Kind, "plural": "tenants"},
		"versions": []object{{"name": "v1", "served": true, "storage": true, "subresources": object{"status": object{}}, "schema": object{"openAPIV3Schema": open}}},
	})
}

func definition() object {
	spec := object{"type": "object", "properties": object{"param": object{"type": "string"}}}
	return clusterScoped(v1alpha1.GroupVersion.String(), "ClaimDefinition", "xtenants."+claimKind.Group, object{
		"group": claimKind.Group, "names": object{"kind": "XTenant", "plural": "xtenants"}, "claimNames": object{"kind": claimKind.Kind, "plural": "tenants"},
		"versions": []object{{
			"name": "v1", "served": true, "referenceable": true,
			"schema": object{"openAPIV3Schema": object{"type": "object", "properties": object{"spec": spec}}},
		}},
	})
}

// composition renders the five objects, with param as the ConfigMap's parameter.
func (s shape) composition(param string) object {
	var resources []object
	for i, o := range s.objects(&claim{name: "${claim.name}", param: param}) {
		resources = append(resources, object{"name": fmt.Sprint("r", i), "template": o})
	}
	return clusterScoped(v1alpha1.GroupVersion.String(), "Composition", "tenant", object{
		"compositeTypeRef": object{"apiVersion": claimKind.GroupVersion().String(), "kind": "XTenant"}, "resources": resources,
	})
}
