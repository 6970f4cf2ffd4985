package fleet

import (
	"fmt"
	"strings"
	"testing"

	"hubsync.dev/hubsync/apis/v1alpha1"
	. "hubsync.dev/hubsync/test/testbed"
)

// define serves the composite kind X<kind> in the test's own group, with the claim kind <kind>.
func define(s *Scenario, kind, more string) {
	s.T.Helper()
	s.Hub.Apply(fmt.Sprintf(`{apiVersion: hubsync.dev/v1alpha1, kind: ClaimDefinition, metadata: {name: x%[2]ss.$NS.example.org}, spec: {
 group: $NS.example.org, names: {kind: X%[1]s, plural: x%[2]ss}, claimNames: {kind: %[1]s, plural: %[2]ss}, %[3]s
 versions: [{name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object, properties: {
  spec: {type: object, properties: {text: {type: string}, dbRef: {type: object, properties: {name: {type: string}}}}}}}}}]}}`, kind, strings.ToLower(kind), more))
	s.Hub.Wait("hubsync.dev/v1alpha1/ClaimDefinition//x"+strings.ToLower(kind)+"s.$NS.example.org", Ready)
}

// echo is a Composition for a kind of define, whose ConfigMap holds a prefix and spec.text.
func echo(kind, name, prefix string) string {
	return fmt.Sprintf(`{apiVersion: hubsync.dev/v1alpha1, kind: Composition, metadata: {name: $NS-%s}, spec: {compositeTypeRef: {apiVersion: $NS.example.org/v1, kind: X%s},
 resources: [{name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "%s"}, data: {text: "%s${spec.text}"}}}]}}`, strings.ToLower(kind), kind, name, prefix)
}

func TestDiffOfNestedAndReferringClaims(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		define(s, "Part", "")
		define(s, "User", "references: [{name: db, kind: Thing.test.example.org, refField: spec.dbRef, fromFieldPath: status.s.host, toFieldPath: spec.text}],")
		s.Hub.Apply(echo("Part", "${claim.name}-part", "") + "\n---\n" + echo("User", "${claim.name}", ""))
		s.Compose(`status: {s: {host: "${spec.p.host}"}}
resources:
- {name: slow, when: "${spec.p.host == 'zed'}", readyWhen: "${has(self.data)}", template: {apiVersion: v1, kind: ConfigMap, metadata: {name: slow}}}
- {name: part, when: "${has(spec.p.text)}", template: {apiVersion: $NS.example.org/v1, kind: XPart, metadata: {name: "$NS-${claim.name}"}, spec: {text: "${spec.p.text}"}}}`)
		user := func(name, target string) string {
			return "{apiVersion: $NS.example.org/v1, kind: User, metadata: {name: " + name + ", namespace: $NS}, spec: {dbRef: {name: " + target + "}}}"
		}
		const onA = ", placement: {clusterNames: [$A]}"
		s.Claim("p: {host: one, text: old}")
		s.Hub.Apply(user("app", "it"))
		s.Hub.Wait("$NS.example.org/v1/User/$NS/app", Ready)
		part, app := s.A.Is(ConfigMap("it-part")), s.A.Is(ConfigMap("app"))

		shows(s, exits(s, 1, "diff", "-f", claimFile(s, "it", "p: {host: one, text: new}"+onA)), "change ConfigMap $NS/it-part", "- text: old + text: new", "1 to change", "not User")
		shows(s, exits(s, 1, "diff", "-f", claimFile(s, "it", "p: {host: one}"+onA)), "remove ConfigMap $NS/it-part", "not !")
		shows(s, exits(s, 1, "diff", "-f", claimFile(s, "new", "p: {host: one, text: fresh}, placement: {clusterNames: [$B]}")), "add ConfigMap $NS/new-part", "not !")
		shows(s, exits(s, 1, "diff", "-f", file(s, echo("Part", "${claim.name}-part", "very-"))), "Thing $NS/it on $A", "+ text: very-old")

		// What a claim hands to those that refer to it changes them too, and they move with it.
		shows(s, exits(s, 1, "diff", "-f", claimFile(s, "it", "p: {host: two, text: old}"+onA)), "User $NS/app on $A", "- text: one + text: two", "not !")
		shows(s, exits(s, 1, "diff", "-f", file(s, user("second", "it"))), "add ConfigMap $NS/second", "+ text: one", "not !")
		shows(s, exits(s, 1, "diff", "-f", file(s, echo("User", "${claim.name}", "db-"))), "- text: one + text: db-one", "not !")
		shows(s, exits(s, 1, "diff", "-f", claimFile(s, "it", "p: {host: one, text: old}, placement: {clusterNames: [$B]}")),
			"add ConfigMap $NS/app", "remove ConfigMap $NS/app", "On 2 members: 2 to add, 2 to remove")
		shows(s, exits(s, 1, "diff", "-f", file(s, user("a", "z")), "-f", claimFile(s, "z", "p: {host: zed}"+onA)), "add ConfigMap $NS/a", "+ text: zed", "not !")
		shows(s, exits(s, 2, "diff", "-f", file(s, user("app", "typo"))), "UnresolvedReference")

		s.A.Is(ConfigMap("it-part"), Unchanged(part))
		s.A.Is(ConfigMap("app"), Unchanged(app))
	})
}

func TestDiffOfAdoptionAndRecreation(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.A.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: $NS}, data: {kept: x, colour: grey}}")
		resources := func(options string) string {
			return `resources:
  - {name: taken, when: "${has(spec.p.adopt)}", ifExists: Adopt, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {colour: red}}}
  - {name: fixed, ` + options + `template: {apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}, immutable: true, data: {size: "${spec.p.size}"}}}`
		}
		s.Compose(resources("ifImmutable: Recreate, "))
		s.Claim("p: {size: small}")
		s.Hub.Wait(Claim, Ready)
		theirs, fixed := s.A.Is(ConfigMap("theirs")), s.A.Is(ConfigMap("fixed"))
		edited := claimFile(s, "it", "p: {size: large, adopt: true}, placement: {clusterNames: [$A]}")

		shows(s, exits(s, 1, live(s, "diff", "-f", edited)...), "adopt ConfigMap $NS/theirs", "- colour: grey + colour: red kept: x", "recreate ConfigMap $NS/fixed", "- size: small + size: large", "not !")
		shows(s, exits(s, 1, "diff", "--rendered", "-f", edited), "add ConfigMap $NS/theirs", "change ConfigMap $NS/fixed")
		shows(s, exits(s, 2, live(s, "diff", "-f", edited, "-f", file(s, compositionHead+"  "+resources("")))...), "! Immutable")
		shows(s, exits(s, 1, live(s, "diff", "-f", edited, "-f", file(s, compositionHead+"  "+resources("ifImmutable: Recreate, protect: true, ")))...), "! RemovalHeld", "not recreate")
		s.A.Is(ConfigMap("theirs"), Unchanged(theirs))
		s.A.Is(ConfigMap("fixed"), Unchanged(fixed))

		s.Claim("p: {size: small, adopt: true}")
		s.Hub.Wait(Claim, Ready)
		shows(s, exits(s, 1, live(s, "diff", "-f", claimFile(s, "it", "p: {size: small}, placement: {clusterNames: [$A]}"))...), "release ConfigMap $NS/theirs", "not - kept")
	})
}

func TestDiffOfAKindThatTheMemberComposes(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		define(s, "Disk", "composedBy: "+string(v1alpha1.ComposedByMember)+",")
		s.A.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: xdisks.$NS.example.org}, spec: {group: $NS.example.org, scope: Cluster,
 names: {kind: XDisk, plural: xdisks}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
		disk := func(text, member string) string {
			return "{apiVersion: $NS.example.org/v1, kind: Disk, metadata: {name: it, namespace: $NS}, spec: {text: " + text + ", placement: {clusterNames: [" + member + "]}}}"
		}
		s.Hub.Apply(disk("one", "$A"))
		composite := s.A.Wait(s.Composite("$NS.example.org/v1/Disk/$NS/it"))
		s.Hub.Wait("$NS.example.org/v1/Disk/$NS/it", `cond.Synced.status == "True"`)

		exits(s, 0, "diff", "-f", file(s, disk("one", "$A")))
		shows(s, exits(s, 1, "diff", "-f", file(s, strings.Replace(disk("one", "$A"), "name: it", "name: new", 1))), "add XDisk new-", "not !")
		shows(s, exits(s, 1, "diff", "-f", file(s, disk("two", "$A"))), "change XDisk it-", "- text: one + text: two", "not !")
		shows(s, exits(s, 2, live(s, "diff", "-f", file(s, disk("one", "$B")))...), "remove XDisk it-", "UnknownKind")
		s.A.Is(composite.Ref().Encode(), Unchanged(composite))
	})
}
