package render_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"hubsync.dev/hubsync/sync/render"
)

func TestCheck(t *testing.T) {
	one := func(fields string) string { return "resources: [{name: a, " + configMap("a") + ", " + fields + "}]" }
	for text, want := range map[string]string{
		probe(`"${spec.imag}"`):                                `resources[probe]: template.x: ${spec.imag}: spec has no field "imag"; it has extra, image,`,
		probe(`"${spec.?limits.memory}"`):                      `spec.limits has no field "memory"`,
		probe(`"${composite.spec['imag']}"`):                   `has no field "imag"`,
		probe(`"${spec.users.filter(u, true).map(u, u.nam)}"`): `u has no field "nam"`,
		probe(`"${spec.image.tag}"`):                           `spec.image is of type string`,
		probe(`"${spec.replicas + 'a'}"`):                      `no matching overload for '_+_' applied to '(int, string)'`,
		probe(`"${claim.nam}"`):                                `claim has no field "nam"`,
		probe(`"${resources.other}"`):                          `resources has no "other"; it has probe`,
		probe(`"${inputs.other.a}"`):                           `inputs has no "other"`,
		probe(`"${generated.other}"`):                          `generated has no "other"`,
		probe(`"${references.other}"`):                         `references has no "other"`,
		probe(`"${resources[spec.image]}"`):                    `resources must be followed by a literal name`,
		probe(`"${HOME}"`):                                     `undeclared reference to 'HOME'`,
		probe(`"${A:-b}"`):                                     `write $${ for a literal`,
		probe(`"${spec.image"`):                                `has no closing }`,
		probe(`"${item}"`):                                     `item is defined only`,
		probe(`"${self}"`):                                     `self is defined only in readyWhen`,
		probe(`"a ${spec.tags}"`):                              `cannot be part of a string`,
		probe(`"${spec.image.matches('(')}"`):                  `missing closing )`,
		probe(`"${resources.probe.status}"`):                   `needs itself`,
		probe(`"${` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `}"`): `recursion`,
		`status: {uri: a}`:                                               `status.uri: in the definition's schema, status has no field "uri"`,
		`status: {db: {hostname: a}}`:                                    `status.db has no field "hostname"`,
		`status: {count: "${spec.image}"}`:                               `status.count: is of type string, but the definition's schema says integer`,
		`status: {count: "n${spec.replicas}"}`:                           `status.count: is of type string`,
		`status: {hosts: [1]}`:                                           `status.hosts[0]: is of type integer`,
		`status: {hosts: "${spec.users}"}`:                               `status.hosts[*]: is of type object`,
		`status: {db: "${spec.limits}"}`:                                 `has no field "cpu"`,
		`status: {conditions: []}`:                                       `status.conditions: is written by hubsync`,
		`connectionDetails: {"a b": c}`:                                  `connectionDetails`,
		`values: [a]`:                                                    `values: must be a map`,
		one(`when: spec.image`):                                          `when: ${spec.image} is of type string; it must be true or false`,
		one(`when: "${true} && ${true}"`):                                `must be one expression`,
		one(`forEach: spec.replicas`):                                    `it must be a list or a map`,
		one(`dependsOn: [b]`):                                            `dependsOn[0]: resources has no "b"`,
		one(`ignoreFields: [{path: "a["}]`):                              `ignoreFields[0].path`,
		one(`ignoreFields: [{path: metadata}]`):                          `holds the object's identity`,
		one(`ifExists: adopt`):                                           `ifExists: "adopt" is not Fail or Adopt`,
		one(`base: {}`):                                                  `exactly one of template, base and manifestsFrom`,
		one(`patches: [{type: PatchSet, patchSetName: x}]`):              `resources[a]: patches[0]`,
		one(`patches: [{fromFieldPath: spec.image, toFieldPath: kind}]`): `may not change apiVersion or kind`,
		`resources: [{name: a, template: {apiVersion: v1, kind: "${spec.image}"}}]`:                                        `template.kind: must be literal`,
		`resources: [{name: a, base: {kind: ConfigMap}}]`:                                                                  `base.apiVersion: is required`,
		`resources: [{name: a, base: {apiVersion: v1, kind: Pod, metadata: {labels: {v: 1}}}}]`:                            `base.metadata.labels[v]: must be a string`,
		`resources: [{name: a, manifestsFrom: {configMapRef: {name: m}}}]`:                                                 `holds no manifests`,
		`resources: [{name: a, ` + configMap("a") + `}, {name: a, ` + configMap("b") + `}]`:                                `resources[1].name: "a" is used twice`,
		`resources: [{name: a, forEach: spec.users, ` + configMap("${item.nam}") + `}]`:                                    `item has no field "nam"`,
		`resources: [{name: a-b, ` + configMap("a") + `}, {name: c, ` + configMap("${resources.a-b.x}") + `}]`:             `resources['a-b']`,
		`resources: [{name: a, dependsOn: [b], ` + configMap("a") + `}, {name: b, ` + configMap("${resources.a.x}") + `}]`: `is in a cycle: a -> b -> a`,
	} {
		t.Run(want, func(t *testing.T) { wantError(t, render.Check(content(t, text), testTypes(t)), want) })
	}
}

func TestTemplatesHaveNoClaim(t *testing.T) {
	for _, x := range []string{`"${claim.name}"`, `"${spec.?image}"`} {
		wantError(t, render.Check(content(t, probe(x)), render.Types{}), "a ClusterTemplate has no claim and no spec")
	}
	if err := render.Check(content(t, probe(`"${cluster.name}"`)+"status: {any: 1}"), render.Types{}); err != nil {
		t.Error(err)
	}
}

func TestManagementPolicies(t *testing.T) {
	all := []string{"*", "Observe", "Create", "Update", "Delete", "LateInitialize"}
	var accepted []string
	for set := range 1 << len(all) {
		var policies []string
		initials := ""
		for i, policy := range all {
			if set&(1<<i) != 0 {
				policies, initials = append(policies, strconv.Quote(policy)), initials+policy[:1]
			}
		}
		text := fmt.Sprintf("resources: [{name: a, %s, managementPolicies: [%s]}]", configMap("a"), strings.Join(policies, ","))
		if _, err := render.Compile(content(t, text)); err == nil {
			accepted = append(accepted, initials)
		}
	}
	slices.Sort(accepted)
	equal(t, "accepted", strings.Join(accepted, " "), " * O OC OCD OCDL OCL OCU OCUD OCUDL OCUL OD OL OU OUL")
}
