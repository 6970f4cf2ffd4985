package language

import (
	"testing"

	. "hubsync.dev/hubsync/test/testbed"
)

func TestImmutableFields(t *testing.T) {
	const job = "batch/v1/Job/$NS/it"
	composition := func(options string) string {
		return `
resources:
- name: job
  readinessChecks: [{type: None}]
  ` + options + `
  template:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: it, labels: {tier: "${spec.p.?tier}"}}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: "${spec.p.image}", env: [{name: KEY, value: not-for-status}]}]}}}`
	}
	inRegions(t, func(s *Scenario) {
		s.Compose(composition(""))
		s.Claim("p: {image: one}")
		s.Hub.Wait(Claim, Ready)
		first := s.A.Is(job)

		s.Claim("p: {image: two}")
		s.Hub.Wait(Claim, Because("Synced", "Immutable", "spec.template", "ifImmutable: Recreate"), `cond.Stalled.status == "True"`, `!cond.Synced.message.contains("not-for-status")`)
		writesNothing(s, "/namespaces/$NS/", func() { nudge(s, "again") })

		s.Compose(composition("managementPolicies: [Observe, Create, Delete]"))
		s.Hub.Wait(Claim, Ready)
		s.A.Is(job, Unchanged(first))

		s.Compose(composition("ifImmutable: Recreate"))
		second := s.A.Wait(job, `self.spec.template.spec.containers[0].image == "two"`)
		s.Hub.Wait(Claim, Ready)

		// Neither a manifest that is wrong as well, nor a value that sounds like the error, costs the object.
		for _, p := range []string{`{image: three, tier: "not a label"}`, `{image: two, tier: "field is immutable"}`} {
			s.Claim("p: " + p)
			s.Hub.Wait(Claim, Because("Synced", "Invalid", "metadata.labels"))
			s.A.Is(job, Unchanged(second))
		}
	})
}

func TestRecreatingSparesData(t *testing.T) {
	const volume = "v1/PersistentVolumeClaim/$NS/it"
	inRegions(t, func(s *Scenario) {
		s.Compose(`
resources:
- name: volume
  ifImmutable: Recreate
  readinessChecks: [{type: None}]
  template:
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: it}
    spec: {storageClassName: "${spec.p.v}", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
- name: protected
  ifImmutable: Recreate
  protect: true
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: protected}, immutable: true, data: {v: "${spec.p.v}"}}
- name: theirs
  when: spec.p.v == 'two'
  ifExists: Adopt
  ifImmutable: Recreate
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {v: ours}}`)
		s.A.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: $NS}, immutable: true, data: {v: theirs}}")
		s.Claim("p: {v: one}")
		s.Hub.Wait(Claim, Ready)
		kept := map[string]string{}
		for _, ref := range []string{volume, ConfigMap("protected"), ConfigMap("theirs")} {
			kept[ref] = Unchanged(s.A.Is(ref))
		}
		s.Claim("p: {v: two}")
		s.Hub.Wait(Claim, `self.status.clusters[0].resources.map(r, r.name + " " + r.reason) == ["protected RemovalHeld", "theirs Immutable", "volume Immutable"]`,
			`self.status.clusters[0].resources[2].message.contains("allow Delete")`)
		writesNothing(s, "/namespaces/$NS/", func() { nudge(s, "again") })
		for ref, unchanged := range kept {
			s.A.Is(ref, unchanged)
		}
	})
}
