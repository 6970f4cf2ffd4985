package language

import (
	"fmt"
	"testing"

	. "hubsync.dev/hubsync/test/testbed"
)

func TestWhatIsNoLongerRenderedGoes(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		s.Compose(`
resources:
- name: optional
  when: spec.p.extra
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: optional}}
- name: list
  forEach: spec.p.users
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "user-${item}"}}
- name: map
  forEach: spec.p.tags
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "tag-${item.key}"}, data: {value: "${item.value}"}}
- name: named
  template: {apiVersion: v1, kind: Secret, metadata: {name: "${spec.p.name}", labels: "${spec.p.tags}"}, stringData: "${spec.p.tags}"}
- name: custom
  template: {apiVersion: language.example.org/v1, kind: Widget, metadata: {name: it}, spec: {tags: "${spec.p.tags}"}}
status: {s: {users: "${resources.list.map(o, o.metadata.name)}", extra: "${has(resources.optional)}"}}`)
		s.Claim("p: {extra: true, users: [a, b, c], tags: {k: one, l: two}, name: first}")
		s.Hub.Wait(Claim, Ready, `self.status.s == {"users": dyn(["user-a", "user-b", "user-c"]), "extra": dyn(true)}`)
		s.A.Is(ConfigMap("optional"))
		s.A.Is(ConfigMap("tag-l"), `self.data.value == "two"`)
		kept := s.A.Is(ConfigMap("user-c"))

		s.Claim("p: {extra: false, users: [c, a], tags: {k: one}, name: first}")
		s.Hub.Wait(Claim, Ready, `self.status.s.users == ["user-c", "user-a"] && !self.status.s.extra`)
		for _, name := range []string{"optional", "user-b", "tag-l"} {
			s.A.Absent(ConfigMap(name))
		}
		s.A.Is(ConfigMap("user-c"), Unchanged(kept))
		s.A.Is(secret("first"), `self.data.size() == 1 && has(self.metadata.labels.k) && !has(self.metadata.labels.l)`)

		// A rendering that fails changes nothing.
		s.Claim("p: {extra: false, users: [a, a], tags: {}, name: second}")
		s.Hub.Wait(Claim, Because("Synced", "RenderFailed", "two items give"))
		s.A.Is(ConfigMap("user-c"), Unchanged(kept))
		s.A.Absent(secret("second"))

		s.Claim("p: {extra: false, users: [], tags: {}, name: second}")
		s.Hub.Wait(Claim, Ready)
		s.A.Is(secret("second"))
		s.A.Absent(secret("first"))
		s.A.Absent(ConfigMap("user-c"))
		s.A.Is(widget("it"), `self.spec.tags == {}`)

		// Neither does a composition that does not fit the schema.
		s.Compose(`resources: [{name: typo, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${spec.q}"}}}]`)
		s.Hub.Wait(Composition, Because("Ready", "Invalid", "resources[typo]", `spec has no field "q"`))
		s.Hub.Wait(Claim, Because("Synced", "InvalidComposition", "stays in use"))
		s.A.Is(secret("second"))
	})
}

func TestOrderAndReadiness(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		s.Compose(`
resources:
- name: after
  dependsOn: [first]
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: after}, data: {v: "${spec.p.v}"}}
- name: reads
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: reads}, data: {id: "${resources.first.status.id}"}}
- name: watches
  when: resources.first.?status.phase.orValue('') == 'Up'
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: watches}}
- name: first
  readyWhen: self.status.phase == 'Up'
  template: {apiVersion: language.example.org/v1, kind: Widget, metadata: {name: first}, spec: {note: "${spec.p.v}"}}`)
		s.Claim("p: {v: one}")
		s.Hub.Wait(Claim, Because("Ready", "NotReady", "first", "readyWhen"), `cond.Synced.status == "True"`,
			`self.status.clusters[0].resources.map(r, r.name) == ["first", "after", "reads"]`)
		s.A.Absent(ConfigMap("reads"))

		s.A.PatchStatus(widget("first"), "status: {id: w-1, phase: Starting, observedGeneration: 1}")
		s.A.Wait(ConfigMap("reads"), `self.data.id == "w-1"`)
		s.A.Absent(ConfigMap("after"))
		s.A.PatchStatus(widget("first"), "status: {phase: Up}")
		s.Hub.Wait(Claim, Ready)
		s.A.Is(ConfigMap("after"))
		watches := s.A.Is(ConfigMap("watches"))

		// A change waits for what it depends on to be ready again.
		s.Claim("p: {v: two}")
		s.Hub.Wait(Claim, Because("Ready", "NotReady", "generation 2"))
		s.A.Is(ConfigMap("after"), `self.data.v == "one"`)

		// Observed state never prunes.
		s.A.PatchStatus(widget("first"), "status: {id: null, phase: Down, observedGeneration: 2}")
		s.Hub.Wait(Claim, Because("Ready", "NotReady", "readyWhen"))
		s.A.Is(ConfigMap("watches"), Same(watches))
		s.A.Is(ConfigMap("reads"), `self.data.id == "w-1"`)
		s.A.PatchStatus(widget("first"), "status: {id: w-2, phase: Up}")
		s.Hub.Wait(Claim, Ready)
		s.A.Is(ConfigMap("after"), `self.data.v == "two"`)

		first := s.A.Get(widget("first"))
		s.A.Patch(ConfigMap("after"), "metadata: {finalizers: [example.org/slow]}")
		s.Hub.Delete(Claim)
		s.Hub.Wait(Claim, Because("Ready", "Deleting", "example.org/slow"))
		s.A.Is(widget("first"), Same(first))
		s.A.Patch(ConfigMap("after"), "metadata: {finalizers: null}")
		s.Hub.WaitGone(Claim)
		s.A.Absent(widget("first"))
		s.A.Absent(ConfigMap("watches"))
	})
}

func TestManifestsWithACRDAndItsObject(t *testing.T) {
	const (
		gadget = "$NS.example.org/v1/Gadget/$NS-system/one"
		crd    = "apiextensions.k8s.io/v1/CustomResourceDefinition//gadgets.$NS.example.org"
		base   = `
    {apiVersion: v1, kind: Namespace, metadata: {name: $NS-system}}
    ---
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: gadgets.$NS.example.org, creationTimestamp: null}
    spec:
      group: $NS.example.org
      names: {kind: Gadget, plural: gadgets}
      scope: Namespaced
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
    status: {acceptedNames: {kind: "", plural: ""}, storedVersions: []}`
		source = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: install, namespace: $NS}\ndata:\n  install.yaml: |"
	)
	inRegions(t, func(s *Scenario) {
		s.Template("resources: [{name: install, manifestsFrom: {configMapRef: {name: install, namespace: $NS}}}]")
		s.Hub.Wait(Template, Because("Ready", "InputNotFound", "install"))
		s.Hub.Apply(source + `
    {apiVersion: $NS.example.org/v1, kind: Gadget, metadata: {name: one, namespace: $NS-system}, spec: {script: "echo ${HOME}"}}
    ---` + base)
		s.Hub.Wait(Template, Ready)
		o := s.A.Is(gadget, `self.spec.script == "echo ${HOME}"`)

		s.Hub.Apply(source + "\n    # emptied by mistake")
		s.Hub.Wait(Template, Because("Synced", "InvalidComposition", "manifestsFrom", "stays in use"))
		s.A.Is(gadget, Unchanged(o))

		s.Hub.Apply(source + base)
		s.A.WaitGone(gadget)
		definition := s.A.Is(crd)
		s.Hub.Delete(Template)
		s.Hub.WaitGone(Template)
		s.A.Is(crd, Same(definition))
	})
}

func TestWhatTheServerNormalisesIsWrittenOnce(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		s.Compose(`
resources:
- name: map
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: it, creationTimestamp: null, labels: {}}, data: {}}
- name: secret
  ignoreFields: [{path: data.b}]
  template: {apiVersion: v1, kind: Secret, metadata: {name: it}, data: null, stringData: {a: b, b: c}}
- name: policy
  template: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: it}, spec: {podSelector: {matchLabels: {}}, ingress: [{ports: [{port: 80}]}], egress: []}}
- name: quota
  template: {apiVersion: v1, kind: ResourceQuota, metadata: {name: it}, spec: {hard: {cpu: 1000m, memory: 1024Mi}}}
- name: custom
  template: {apiVersion: language.example.org/v1, kind: Widget, metadata: {name: it, annotations: {}, finalizers: []}, spec: {note: a, tags: {}, keyed: []}}`)
		s.Claim("")
		s.Hub.Wait(Claim, Ready)
		writesNothing(s, "/namespaces/$NS/", func() {
			for _, kind := range []string{"v1/ConfigMap", "v1/Secret", "networking.k8s.io/v1/NetworkPolicy", "v1/ResourceQuota", "language.example.org/v1/Widget"} {
				s.A.Patch(kind+"/$NS/it", "metadata: {annotations: {example.org/seen: once}}")
			}
			nudge(s, "again")
		})

		// A controller that drops an empty map whenever it sees one is given way to.
		drops := 0
		Eventually(s.T, func() error {
			drops++
			s.A.Patch(widget("it"), "spec: {tags: null}")
			nudge(s, fmt.Sprint("drop-", drops))
			if spec, _ := s.A.Get(widget("it")).Content()["spec"].(map[string]any); spec["tags"] != nil {
				return fmt.Errorf("the map is back after %d drops", drops)
			}
			return nil
		})
		s.A.Wait(s.Composite(Claim), Ready)
		s.A.Holds(s.Composite(Claim), Ready)
	})
}
