package language

import (
	"fmt"
	"strings"
	"testing"

	. "hubsync.dev/hubsync/test/testbed"
)

const (
	byName     = "{type: object, properties: {name: {type: string}}}"
	bySelector = "{type: object, properties: {matchLabels: {type: object, additionalProperties: {type: string}}}}"
	// hosts is a composition of Things that report their spec.p.host, and are Ready unless spec.p.down is set.
	hosts = `
resources: [{name: map, readyWhen: "!has(spec.p.down)", template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${claim.name}"}}}]
status: {s: {host: "${spec.p.host}"}}`
)

func thing(name string) string { return "test.example.org/v1/Thing/$NS/" + name }

func TestReferences(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		s.Compose(hosts)
		defineKind(s, "User", "host: {type: string}, dbRef: "+byName+", dbSelector: "+bySelector, `
references:
- {name: db, kind: Thing.test.example.org, refField: spec.dbRef, selectorField: spec.dbSelector, fromFieldPath: status.s.host, toFieldPath: spec.host}`)
		composeKind(s, "User", "user", `
resources:
- name: map
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${claim.name}"}, data: {host: "${spec.?host}", read: "${references.?db.status.s.host}"}}`)

		named := claimKind(s, "User", "named", "dbRef: {name: second}")
		s.Hub.Wait(named, Because("Ready", "UnresolvedReference", "no Thing second"))
		s.NamedClaim("second", "p: {host: one, down: true}\nplacement: {clusterNames: [$B]}")
		s.Hub.Wait(named, Because("Ready", "Waiting", "Thing second", "not Ready"))
		s.B.Absent(ConfigMap("named"))
		s.NamedClaim("second", "p: {host: two}\nplacement: {clusterNames: [$B]}")
		s.Hub.Wait(named, Ready, `self.status.clusters.map(c, c.name) == ["$B"] && !has(self.spec.host)`)
		s.B.Is(ConfigMap("named"), `self.data == {"host": "two", "read": "two"}`)
		var writers []string
		for _, entry := range s.B.Is(s.Composite(named)).ManagedFields {
			if fields := string(entry.FieldsV1.GetRawBytes()); strings.Contains(fields, `"f:host"`) {
				writers = append(writers, entry.Manager+" "+fields)
			}
		}
		if want := s.Expand(`hubsync.dev/$B/references {"f:spec":{"f:host":{}}}`); len(writers) != 1 || writers[0] != want {
			s.T.Errorf("the resolved field has the managers %q, not only %q", writers, want)
		}

		// A mistyped name takes the claim off none of the members that it has followed its target to.
		s.NamedClaim("wide", "p: {host: wide}\nplacement: {clusterNames: [$A, $B]}")
		follower := claimKind(s, "User", "follower", "dbRef: {name: wide}, placement: {onUnselect: Remove}")
		s.Hub.Wait(follower, Ready, "self.status.readyClusters == 2")
		s.Hub.Patch(follower, "spec: {dbRef: {name: wdie}}")
		s.Hub.Wait(follower, Because("Ready", "UnresolvedReference", "wdie"), "self.status.placedClusters == 2")
		s.A.Is(ConfigMap("follower"))
		s.B.Is(ConfigMap("follower"))

		// A selector keeps its choice, also when another comes to match.
		s.Hub.Patch(thing("second"), "metadata: {labels: {role: db}}")
		selecting := claimKind(s, "User", "selecting", "dbSelector: {matchLabels: {role: db}}")
		s.Hub.Wait(selecting, Ready)
		s.NamedClaim("first", "p: {host: other}\nplacement: {clusterNames: [$B]}")
		s.Hub.Patch(thing("first"), "metadata: {labels: {role: db}}")
		s.Hub.Wait(thing("first"), Ready)
		s.NamedClaim("second", "p: {host: three}\nplacement: {clusterNames: [$B]}")
		s.B.Wait(ConfigMap("named"), `self.data.host == "three"`)
		s.B.Wait(ConfigMap("selecting"), `self.data.host == "three"`)

		// They move with their target.
		s.NamedClaim("second", "p: {host: four}\nplacement: {clusterNames: [$A]}")
		for _, claim := range []string{named, selecting, thing("second")} {
			s.Hub.Wait(claim, Ready, `self.status.clusters.map(c, c.name) == ["$A"]`)
		}
		s.A.Is(ConfigMap("selecting"), `self.data.host == "four"`)
		s.B.Absent(ConfigMap("named"))

		target := s.A.Is(ConfigMap("second"))
		s.Hub.Delete(thing("second"))
		s.Hub.Wait(thing("second"), Because("Ready", "InUse", "User named", "User selecting"))
		claimKind(s, "User", "named", "")
		s.A.Wait(ConfigMap("named"), `!has(self.data)`)
		s.A.Is(ConfigMap("second"), Same(target))
		s.Hub.Delete(selecting)
		s.Hub.WaitGone(thing("second"))
		s.A.Absent(ConfigMap("selecting"))
	})
}

func TestAListItemThatSyncAndTheResolverShare(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		s.Compose(hosts)
		defineKind(s, "Router", `backends: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: {type: object, required: [name, port],
			properties: {name: {type: string}, port: {type: integer}, host: {type: string}, zone: {type: string}, ref: `+byName+", selector: "+bySelector+"}}}", `
references:
- name: backends
  kind: Thing.test.example.org
  refField: spec.backends[*].ref
  selectorField: spec.backends[*].selector
  fromFieldPath: status.s.host
  toFieldPath: spec.backends[*].host`)
		composeKind(s, "Router", "router", `
resources:
- name: map
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: router}, data: {routes: "${spec.backends.map(b, b.host + ':' + string(b.port)).join(' ')}"}}`)
		s.NamedClaim("a", "p: {host: host-a}")
		s.NamedClaim("b", "p: {host: host-b}")
		s.Hub.Patch(thing("a"), "metadata: {labels: {role: a}}")
		const items = "backends: [{name: a, port: %d, selector: {matchLabels: {role: a}}}, {name: plain, port: 2, host: given}, {name: b, port: 3, ref: {name: b}}]"
		router := claimKind(s, "Router", "it", fmt.Sprintf(items, 1))
		s.Hub.Wait(router, Ready)
		s.A.Is(ConfigMap("router"), `self.data.routes == "host-a:1 given:2 host-b:3"`)

		composite := s.A.Wait(s.Composite(router), Ready).Ref() // under load its status is written after the claim's
		const path = "/xrouters/"
		writesNothing(s, "$NS.example.org/v1"+path, func() {
			Must(s.T, s.A.ApplyAs("controller", "{apiVersion: $NS.example.org/v1, kind: XRouter, metadata: {name: "+composite.Name+"}, spec: {backends: [{name: a, zone: theirs}]}}"))
		})

		// Each change is one write, by the manager whose field it is.
		generation := s.A.Is(composite.Encode()).Generation
		claimKind(s, "Router", "it", fmt.Sprintf(items, 9))
		s.A.Wait(ConfigMap("router"), `self.data.routes == "host-a:9 given:2 host-b:3"`)
		s.NamedClaim("a", "p: {host: moved}")
		s.A.Wait(ConfigMap("router"), `self.data.routes == "moved:9 given:2 host-b:3"`)
		s.A.Holds(composite.Encode(), fmt.Sprint("self.metadata.generation == ", generation+2), `self.spec.backends[0].zone == "theirs"`)

		claimKind(s, "Router", "it", "backends: [{name: a, port: 9, ref: {name: b}}]")
		s.Hub.Wait(router, Ready)
		s.A.Is(ConfigMap("router"), `self.data.routes == "host-b:9"`)

		// Whoever keeps overwriting the resolved value is named, and no resource sees that value.
		routes := s.A.Is(ConfigMap("router"))
		Eventually(s.T, func() error {
			Must(s.T, s.A.ApplyAs("rival", "{apiVersion: $NS.example.org/v1, kind: XRouter, metadata: {name: "+composite.Name+"}, spec: {backends: [{name: a, host: theirs}]}}"))
			if status := fmt.Sprint(s.Hub.Get(router).Content()["status"]); !strings.Contains(status, `"rival" keeps changing spec.backends[name="a"].host`) {
				return fmt.Errorf("no fight in %s", status)
			}
			return nil
		})
		s.A.Wait(composite.Encode(), `self.spec.backends[0].host == "host-b"`)
		s.A.Is(ConfigMap("router"), Unchanged(routes))
	})
}
