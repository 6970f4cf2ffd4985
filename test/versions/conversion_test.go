package versions

import (
	"strings"
	"testing"

	. "hubsync.dev/hubsync/test/testbed"
)

const (
	diskV1 = `
  - name: v1
    served: true
    schema: {openAPIV3Schema: {properties: {
      status: {properties: {where: {type: string}}},
      spec: {properties: {size: {type: integer}, kind: {type: string}, count: {type: string}, legacy: {type: string}, old: {type: string},
        mounts: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
          items: {type: object, required: [name], properties: {name: {type: string}, dir: {type: string}}}}}}}}}
`
	diskV2 = `
  - name: v2
    served: true
    schema: {openAPIV3Schema: {properties: {
      status: {properties: {cluster: {type: string}, only: {type: string}}},
      spec: {properties: {size: {type: string}, class: {type: string}, count: {type: integer}, tier: {type: string, default: basic},
        tuning: {type: object, properties: {iops: {type: integer}, cache: {type: boolean}}},
        mounts: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
          items: {type: object, required: [name], properties: {name: {type: string}, path: {type: string}, readOnly: {type: boolean}}}}}}}}}
`
	referenceable = "    referenceable: true\n"
	v1ToV2        = `
    conversion:
      fields:
      - {from: spec.size, forward: 'string(self) + "Gi"', backward: 'int(self.replace("Gi", ""))'}
      - {from: spec.count, forward: int(self), backward: string(self)}
      - {from: spec.kind, to: spec.class}
      - {from: "spec.mounts[*].dir", to: "spec.mounts[*].path"}
      - {from: status.where, to: status.cluster}
`
	v2First  = "  versions:" + diskV1 + v1ToV2 + diskV2 + referenceable
	v2Data   = `{size: "${spec.size}", class: "${spec.?class}", tier: "${spec.tier}"}`
	v2Status = `  status: {cluster: "${cluster.name}", only: here}`
)

func TestClaimsWorkThroughAnOldVersion(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		defineDisks(s, v2First)
		composeDisks(s, "v2", v2Data, v2Status)
		s.Hub.Wait(diskDefinition, Ready)
		claimDisk(s, "v1", "size: 10, kind: ssd, legacy: a, old: b, mounts: [{name: a, dir: /a}, {name: b, dir: /b}]")
		s.Hub.Wait(disk("v1"), Ready, `self.spec.size == 10 && self.spec.legacy == "a" && self.status.where == "$A"`)
		s.Hub.Is(disk("v2"), `self.spec.size == "10Gi" && self.spec.mounts[1].path == "/b" && !has(self.spec.legacy) && self.status.only == "here"`)
		s.A.Is(ConfigMap("it"), `self.data == {"size": "10Gi", "class": "ssd", "tier": "basic"}`)
		s.A.Is(s.Composite(disk("v2")), `!self.metadata.annotations.exists(k, k.contains("kept"))`)
		s.A.Is(xdiskCRD, `self.spec.versions.map(v, v.name) == ["v2"]`)

		// Two appliers, each in its own version, set and drop what the other cannot see.
		tune := func(spec string) { Must(s.T, s.Hub.ApplyAs("tuner", diskClaim("v2", spec))) }
		tune("tuning: {iops: 500, cache: true}, mounts: [{name: b, readOnly: true}]")
		const second = "size: 20, old: b, mounts: [{name: b, dir: /new}]"
		s.Hub.Apply(diskClaim("v1", second))
		s.Hub.Is(disk("v1"), `!has(self.spec.legacy) && !has(self.spec.kind) && self.spec.old == "b"`)
		s.Hub.Is(disk("v2"), `self.spec.size == "20Gi" && !has(self.spec.class) && self.spec.tuning == {"iops": 500, "cache": true}`,
			`self.spec.mounts == [{"name": "b", "path": "/new", "readOnly": true}]`)
		tune("tuning: {iops: 500}")
		s.Hub.Is(disk("v1"), `self.spec.old == "b"`)
		settled := s.Hub.Wait(disk("v2"), Ready, `self.spec.tuning == {"iops": 500} && self.spec.mounts == [{"name": "b", "path": "/new"}]`)
		s.Hub.Apply(diskClaim("v1", second))
		s.Hub.Is(disk("v2"), Unchanged(settled))

		// A value that v1 cannot show survives its edits, until it sets that very field.
		s.Hub.Patch(disk("v2"), "spec: {size: 1500Mi}")
		s.Hub.Patch(disk("v1"), "spec: {kind: hdd}")
		s.Hub.Is(disk("v1"), `!has(self.spec.size)`)
		s.A.Wait(ConfigMap("it"), `self.data.size == "1500Mi" && self.data.class == "hdd"`)
		s.Hub.Patch(disk("v1"), "spec: {size: 3}")
		s.A.Wait(ConfigMap("it"), `self.data.size == "3Gi"`)

		s.Hub.Patch(disk("v1"), "spec: {count: many, size: 4}")
		s.Hub.Wait(disk("v1"), `self.spec.count == "many"`, Because("Synced", "Invalid", "spec.count of v1"))
		s.A.Is(ConfigMap("it"), `self.data.size == "3Gi"`)
		s.Hub.Patch(disk("v1"), "spec: {count: '2'}")
		s.Hub.Wait(disk("v2"), Ready, `self.spec.count == 2`)

		// New rules hold at once, and bad ones leave the former in force.
		defineDisks(s, strings.Replace(v2First, "backward: string(self)", "backward: string(self * 100)", 1))
		s.Hub.Wait(disk("v1"), `self.spec.count == "200"`)
		defineDisks(s, strings.Replace(v2First, "from: spec.kind", "from: spec.knid", 1))
		s.Hub.Wait(diskDefinition, Because("Ready", "Invalid", "spec.versions[v1].conversion.fields[2].from", "spec.knid"))
		s.Hub.Is(disk("v1"), `self.spec.kind == "hdd"`)

		s.Hub.Delete(disk("v1"))
		s.Hub.WaitGone(disk("v2"))
		s.A.Absent(ConfigMap("it"))
	})
}

func TestVersionsThatMerelyDiffer(t *testing.T) {
	t.Parallel()
	s := stage.Scenario(t, Modes[0])
	defineDisks(s, "  versions:"+diskV1+diskV2+referenceable)
	claimDisk(s, "v1", "legacy: a, kind: ssd")
	s.Hub.Wait(disk("v2"), Because("Synced", "NoComposition"))
	s.Hub.Patch(disk("v2"), "spec: {class: fast, size: 1Gi}")
	s.Hub.Apply(diskClaim("v1", "legacy: b"))
	s.Hub.Is(disk("v1"), `self.spec == {"legacy": "b"}`)
	s.Hub.Is(disk("v2"), `self.spec == {"class": "fast", "size": "1Gi", "tier": "basic"}`)
}

func TestTheReferenceableVersionChanges(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		defineDisks(s, "  versions:"+diskV1+referenceable)
		composeDisks(s, "v1", `{size: "${string(spec.size)}Gi", class: "${spec.kind}"}`, "    when: has(spec.kind)\n"+`  status: {where: "${cluster.name}"}`)
		claimDisk(s, "v1", "size: 10, kind: ssd, legacy: a")
		s.Hub.Wait(disk("v1"), Ready)
		s.Hub.Is(diskCRD, `self.spec.conversion.strategy == "None"`)
		configMap, composite := s.A.Get(ConfigMap("it")), s.A.Get(s.Composite(disk("v1")))

		defineDisks(s, v2First)
		s.Hub.Wait(disk("v2"), Because("Synced", "InvalidComposition", "compositeTypeRef"))
		s.A.Is(ConfigMap("it"), Unchanged(configMap))
		composeDisks(s, "v2", v2Data, "    when: has(spec.class)\n"+v2Status)
		s.Hub.Wait(disk("v2"), Ready, `self.status.cluster == "$A" && self.status.only == "here"`)
		s.A.Is(s.Composite(disk("v2")), Same(composite), `self.spec.size == "10Gi" && !has(self.spec.kind)`)
		s.A.Is(ConfigMap("it"), Same(configMap), `self.data == {"size": "10Gi", "class": "ssd", "tier": "basic"}`)
		s.A.Is(xdiskCRD, `self.spec.versions.filter(v, v.served).map(v, v.name) == ["v2"]`)
		s.Hub.Is(disk("v1"), `self.spec.legacy == "a" && self.spec.size == 10`)

		// The old version can go at once, although its author has never written the claim in the new one.
		defineDisks(s, "  versions:"+diskV2+referenceable)
		s.Hub.Wait(diskCRD, `self.status.storedVersions == ["v2"] && self.spec.conversion.strategy == "None"`)
		s.Hub.Wait(diskDefinition, Ready)
		s.Hub.WaitGone(disk("v1"))
		s.Hub.Wait(disk("v2"), `self.spec.size == "10Gi" && self.spec.class == "ssd"`)
		claimDisk(s, "v2", "size: 11Gi, class: ssd")
		s.A.Wait(ConfigMap("it"), Same(configMap), `self.data.size == "11Gi"`)
		s.Hub.Apply(diskClaim("v2", "size: 11Gi"))
		s.A.Wait(s.Composite(disk("v2")), `!has(self.spec.class)`)
		s.Hub.Delete(disk("v2"))
		s.Hub.WaitGone(disk("v2"))
		s.A.Absent(ConfigMap("it"))
	})
}
