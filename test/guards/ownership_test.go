package guards

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	. "hubsync.dev/hubsync/test/testbed"
)

const unmanaged = `!("hubsync.dev/hub" in self.metadata.?labels.orValue({})) && !has(self.metadata.ownerReferences)`

func TestWhatHoldsDataIsReleasedAndTakenBack(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		const resources = `
resources:
- name: namespace
  %[1]s
  template: {apiVersion: v1, kind: Namespace, metadata: {name: $NS-data}}
- name: crd
  %[1]s
  template:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: records.$NS.example.org}
    spec:
      group: $NS.example.org
      scope: Namespaced
      names: {kind: Record, plural: records}
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
- name: volume
  %[1]s
  readinessChecks: [{type: None}]
  template:
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: volume}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
		refs := []string{"v1/Namespace//$NS-data", "apiextensions.k8s.io/v1/CustomResourceDefinition//records.$NS.example.org", "v1/PersistentVolumeClaim/$NS/volume"}
		s.Compose(fmt.Sprintf(resources, ""))
		s.Claim("")
		s.Hub.Wait(Claim, Ready)
		made := map[string]*kube.Object{}
		for _, ref := range refs {
			made[ref] = s.A.Is(ref, `!has(self.metadata.ownerReferences)`)
		}
		each := func(expression string) {
			for _, ref := range refs {
				s.A.Is(ref, Same(made[ref]), expression)
			}
		}

		remove(s, Claim)
		each(unmanaged)
		s.NamedClaim("stranger", "")
		s.Hub.Wait(thingNamed("stranger"), failsWith(v1alpha1.ReasonConflict))
		remove(s, thingNamed("stranger"))
		each(unmanaged)

		s.Claim("")
		s.Hub.Wait(Claim, Ready)
		each(`self.metadata.labels["hubsync.dev/hub"] == "hub"`)

		s.Compose(fmt.Sprintf(resources, `managementPolicies: ["*"]`))
		for _, ref := range refs {
			s.A.Wait(ref, `has(self.metadata.ownerReferences)`)
		}
		s.Hub.Delete(Claim)
		s.A.WaitGone(refs[2])
	})
}

func TestSomeoneElsesObjectIsAConflict(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.A.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: $NS}, data: {v: theirs}}")
		theirs := s.A.Is(ConfigMap("theirs"))
		const resources = `
resources:
- name: map
  ifExists: %s
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${spec.p.name}"}, data: {by: "${claim.name}"}}`
		s.Compose(fmt.Sprintf(resources, "Fail"))
		s.NamedClaim("owner", "p: {name: ours}")
		s.Hub.Wait(thingNamed("owner"), Ready)
		ours := s.A.Is(ConfigMap("ours"))

		s.Claim("p: {name: theirs}")
		s.NamedClaim("rival", "p: {name: ours}")
		s.Hub.Wait(Claim, failsWith(v1alpha1.ReasonConflict, "theirs", "ifExists: Adopt"))
		s.Hub.Wait(thingNamed("rival"), failsWith(v1alpha1.ReasonConflict, "another claim"))
		remove(s, Claim)
		s.A.Is(ConfigMap("theirs"), Unchanged(theirs))

		// Adoption takes what nobody has claimed, and gives it back as it was.
		s.Compose(fmt.Sprintf(resources, "Adopt"))
		s.Claim("p: {name: theirs}")
		s.Hub.Wait(Claim, Ready)
		s.A.Is(ConfigMap("theirs"), Same(theirs), `self.data == {"v": "theirs", "by": "it"}`)
		s.Hub.Holds(thingNamed("rival"), `cond.Ready.status == "False"`)
		remove(s, Claim, thingNamed("rival"))
		s.A.Is(ConfigMap("theirs"), Same(theirs), unmanaged, `self.data == {"v": "theirs"}`)
		s.A.Is(ConfigMap("ours"), Same(ours), `self.data.by == "owner"`)
	})
}

// copyObject makes a copy with all the original's marks. A restore tool also puts back the managedFields, which a creation resets.
func copyObject(s *Scenario, v View, ref, name string, withManagedFields bool) {
	s.T.Helper()
	original := v.Is(ref)
	content, to := original.Content(), original.Ref()
	metadata := content["metadata"].(map[string]any)
	to.Name, metadata["name"] = name, name
	for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
		delete(metadata, field)
	}
	v.Apply(jsonOf(s, content))
	if withManagedFields {
		v.Patch(to.Encode(), jsonOf(s, map[string]any{"metadata": map[string]any{"managedFields": original.ManagedFields}}))
	}
}

func TestACopyIsNeverPruned(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(claimMap + "connectionDetails: {host: example.org}")
		s.Claim("p: {v: first}\nwriteConnectionSecretToRef: {name: it}")
		s.Hub.Wait(Claim, Ready)
		copies := map[string]bool{"by-kubectl": false, "by-restore": true}
		for name, whole := range copies {
			copyObject(s, s.A, ConfigMap("it"), name, whole)
			copyObject(s, s.Hub, secretNamed("it"), name, whole)
		}

		s.Claim("p: {v: second}\nwriteConnectionSecretToRef: {name: it}")
		s.Hub.Wait(Claim, Ready)
		remove(s, Claim)
		s.A.Absent(ConfigMap("it"))
		s.Hub.Absent(secretNamed("it"))
		for name := range copies {
			if s.A.Get(ConfigMap(name)) == nil {
				s.T.Errorf("the ConfigMap's copy %s was deleted", name)
			}
			if s.Hub.Get(secretNamed(name)) == nil {
				s.T.Errorf("the connection Secret's copy %s was deleted", name)
			}
		}
	})
}

func TestSharedObjectsAreHandedOver(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		shared := mapResource("first") + mapResource("ordered", "dependsOn: [first]") + `
- {name: reading, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: reading, namespace: $NS}, data: {uid: "${resources.first.metadata.uid}"}}}`
		s.Hub.Patch(Member("$A"), "metadata: {labels: {$NS: old}}")
		for _, profile := range []string{"old", "new"} {
			s.Hub.Apply("apiVersion: hubsync.dev/v1alpha1\nkind: ClusterTemplate\nmetadata: {name: $NS-" + profile + "}\nspec:\n" +
				"  placement: {onUnselect: Remove, clusterSelector: {matchLabels: {$NS: " + profile + "}}}\n  resources:" +
				strings.ReplaceAll(shared+mapResource(profile), "\n", "\n  "))
		}
		s.Hub.Wait(templateNamed("$NS-old"), Ready)
		s.Hub.Wait(templateNamed("$NS-new"), failsWith(v1alpha1.ReasonUnplaced))
		before := map[string]*kube.Object{}
		for _, name := range []string{"first", "ordered", "reading"} {
			before[name] = s.A.Is(ConfigMap(name))
		}

		s.Hub.Patch(Member("$A"), "metadata: {labels: {$NS: new}}")
		s.Hub.Wait(templateNamed("$NS-new"), Ready)
		s.A.WaitGone(s.Composite(templateNamed("$NS-old")))
		s.A.Absent(ConfigMap("old"))
		for name, o := range before {
			if s.A.Is(ConfigMap(name)).UID != o.UID {
				s.T.Errorf("the ConfigMap %s was deleted and made again", name)
			}
		}
		remove(s, templateNamed("$NS-new"))
		for name := range before {
			s.A.Absent(ConfigMap(name))
		}
	})
}

func TestLongNamesSurviveCollection(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		long := strings.Repeat("long-name.", 24)
		extraComposition(s, long+"c", `generated: [{name: password}], connectionDetails: {password: "${generated.password}"}, `+
			`resources: [{name: map, template: {apiVersion: v1, kind: ConfigMap}}]`)
		var claims []string
		for _, name := range []string{long + "one", long + "two"} {
			s.Hub.Apply(fmt.Sprintf("{apiVersion: test.example.org/v1, kind: Thing, metadata: {name: %s, namespace: $NS}, spec: "+
				"{compositionRef: {name: $NS-%sc}, placement: {clusterNames: [$A]}, writeConnectionSecretToRef: {name: %[1]s}}}", name, long))
			claims = append(claims, thingNamed(name))
		}
		for _, claim := range claims {
			s.Hub.Wait(claim, Ready)
		}
		// Its parts are all that the member has under a name that starts like the claims' or the Composition's.
		snapshot := func() (uids []string) {
			for _, kind := range []string{"v1/ConfigMap", "v1/Secret", "test.example.org/v1/XThing", "hubsync.dev/v1alpha1/CompositionRevision"} {
				for _, o := range s.A.List(kind, "") {
					if strings.Contains(o.Name, "long-name") {
						uids = append(uids, o.Ref().String()+" "+string(o.UID))
					}
				}
			}
			return uids
		}
		before := snapshot()
		if maps := s.A.List("v1/ConfigMap", "$NS"); len(maps) != 2 || len(before) < 7 {
			s.T.Fatalf("two claims have %d ConfigMaps, among %v", len(maps), before)
		}

		// A short-lived neighbour brings on a collection.
		s.Compose(claimMap)
		s.Claim("")
		s.Hub.Wait(Claim, Ready)
		remove(s, Claim)
		time.Sleep(deliver.CollectDelay + Moment)
		if after := snapshot(); !slices.Equal(before, after) {
			s.T.Errorf("before the collection: %v\nafter it: %v", before, after)
		}
		remove(s, claims...)
		if left := s.A.List("v1/ConfigMap", "$NS"); len(left) > 0 {
			s.T.Errorf("%s is left", left[0].Ref())
		}
	})
}

func TestAFightBacksOff(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(claimMap)
		s.Claim("p: {v: ours}")
		s.Hub.Wait(Claim, Ready)

		// A field that hubsync does not declare is nobody's drift.
		s.A.Patch(ConfigMap("it"), "data: {injected: theirs}")
		s.A.Holds(ConfigMap("it"), `self.data == {"v": "ours", "injected": "theirs"}`)

		fighting := func(o *kube.Object) bool {
			return strings.Contains(fmt.Sprint(o.Content()["status"]), v1alpha1.ReasonFieldFight)
		}
		strike := func() {
			Must(s.T, s.A.ApplyAs("rival-operator", "{apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: $NS}, data: {v: theirs}}"))
		}
		Eventually(s.T, func() error {
			if strike(); fighting(s.Hub.Get(Claim)) {
				return nil
			}
			return fmt.Errorf("the claim reports no %s", v1alpha1.ReasonFieldFight)
		})
		s.Hub.Is(Claim, `cond.Synced.message.contains("rival-operator") && cond.Synced.message.contains("data.v") && cond.Synced.message.contains("ignoreFields")`)

		// The pause doubles from a second, so the rival soon keeps the field for a whole moment.
		since, version := time.Now(), ""
		Eventually(s.T, func() error {
			strike()
			if now := s.A.Is(ConfigMap("it")).ResourceVersion; now != version {
				since, version = time.Now(), now
			}
			if time.Since(since) < Moment {
				return fmt.Errorf("the ConfigMap keeps changing, now at version %s", version)
			}
			return nil
		})

		s.Compose(strings.Replace(claimMap, "- name: map", "- name: map\n  ignoreFields: [{path: data.v}]", 1))
		s.Hub.Wait(Claim, Ready)
		strike()
		s.A.Holds(ConfigMap("it"), `self.data.v == "theirs"`)
	})
}

func TestReadyMeansThisGeneration(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		const deployment = "apps/v1/Deployment/$NS/app"
		s.Compose(`
resources:
- name: app
  template:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: app}
    spec:
      selector: {matchLabels: {app: app}}
      template: {metadata: {labels: {app: app}}, spec: {containers: [{name: app, image: "${spec.p.image}"}]}}`)
		rollOut := func(v View, image string) {
			o := v.Wait(deployment, `self.spec.template.spec.containers[0].image == "`+image+`"`)
			v.PatchStatus(deployment, fmt.Sprintf(`status: {observedGeneration: %d, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, `+
				`conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}`, o.Generation))
		}
		const notReady = `!has(cond.Ready) || cond.Ready.status != "True"`
		for _, image := range []string{"first", "second"} {
			s.Claim("p: {image: " + image + "}\nplacement: {clusterNames: [$A, $B]}")
			s.Hub.Holds(Claim, notReady)
			rollOut(s.A, image)
			s.Hub.Wait(Claim, failsWith(v1alpha1.ReasonNotReady, "$B", "Deployment"), `self.status.readyClusters == 1`)
			rollOut(s.B, image)
			s.Hub.Wait(Claim, Ready, `self.status.observedGeneration == self.metadata.generation`)
		}
	})
}

func TestNothingIsWrittenAtRest(t *testing.T) {
	stage.Alone(t, func(s *Scenario) {
		s.Hub.Apply("{apiVersion: v1, kind: Secret, metadata: {name: input, namespace: $NS}, stringData: {key: value}}")
		s.Compose(`
generated: [{name: password}]
connectionDetails: {password: "${generated.password}"}
status: {s: {ratio: "${2.0}", uid: "${resources.secret.metadata.uid}"}}
resources:
- name: secret
  template: {apiVersion: v1, kind: Secret, metadata: {name: it, creationTimestamp: null, labels: {}}, stringData: {key: "${generated.password}"}}
- name: unready
  template:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: it}
    spec:
      selector: {matchLabels: {app: it}}
      template: {metadata: {labels: {app: it}}, spec: {containers: [{name: app, image: app, resources: {limits: {cpu: 1000m}}, ports: [{containerPort: 80}]}]}}`)
		s.Claim("writeConnectionSecretToRef: {name: it}\nplacement: {clusterNames: [$A, $B]}")
		s.Template(`
inputs: [{name: given, secretRef: {name: input, namespace: $NS}}]
resources:
- {name: copy, template: {apiVersion: v1, kind: Secret, metadata: {name: copy, namespace: $NS}, stringData: "${inputs.given}"}}`)
		s.Hub.Wait(Claim, failsWith(v1alpha1.ReasonNotReady), `cond.Synced.status == "True"`)
		s.Hub.Wait(Template, Ready)
		s.Quiet()

		// Edits that mean nothing to hubsync wake all its watchers, and new processes look at everything again.
		s.A.Patch("v1/Secret/$NS/it", "metadata: {annotations: {seen: 'yes'}}")
		s.Hub.Patch(Claim, "metadata: {annotations: {argocd.argoproj.io/seen: 'yes'}}")
		s.Hub.Kill()
		s.A.Kill()
		s.Recover()
		Eventually(s.T, func() error {
			requests := s.A.Proxy.Requests()
			if writes := Writes(requests); len(writes) > 0 {
				s.T.Errorf("written at rest: %v", writes)
			}
			if !slices.ContainsFunc(requests, func(r Request) bool { return strings.Contains(r.Path, "apps/v1") }) {
				return fmt.Errorf("%s has not been composed again", s.A.Name)
			}
			return nil
		})
		if hub, members := s.Quiet(); len(Writes(hub))+len(Writes(members)) > 0 {
			s.T.Errorf("written at rest: %v on the hub, %v on the members", Writes(hub), Writes(members))
		}
		remove(s, Claim, Template)
	})
}
