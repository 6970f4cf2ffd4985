package versions

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/importer"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	. "hubsync.dev/hubsync/test/testbed"
)

func oneVersion(fields string) string {
	return `
  versions:
  - name: v1
    served: true
    referenceable: true
    schema: {openAPIV3Schema: {properties: {spec: {properties: {size: {type: string}, ` + fields + `}}}}}
`
}

const wholeSpec = `{spec: "${toJSON(spec)}"}`

func TestDefinitionsComeChangeAndGo(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		defineDisks(s, oneVersion(""))
		composeDisks(s, "v1", wholeSpec, "")
		claimDisk(s, "v1", "size: a")
		s.Hub.Wait(disk("v1"), Ready)
		configMap := s.A.Get(ConfigMap("it"))

		const grown = "zone: {type: string}, tier: {type: string, default: basic}"
		defineDisks(s, oneVersion(grown)+"    additionalPrinterColumns: [{name: Tier, type: string, jsonPath: .spec.tier}]")
		s.A.Wait(ConfigMap("it"), `self.data.spec.contains("basic")`)
		for view, crd := range map[*View]string{&s.Hub: diskCRD, &s.A: xdiskCRD} {
			view.Is(crd, `self.spec.versions[0].additionalPrinterColumns.exists(c, c.name == "Tier")`)
		}
		claimDisk(s, "v1", "size: a, zone: north")
		s.Hub.Wait(disk("v1"), Ready)
		s.A.Is(ConfigMap("it"), `self.data.spec.contains("north")`)

		defineDisks(s, oneVersion("zone: {type: string}, depth: {type: integer, default: deep}"))
		s.Hub.Wait(diskDefinition, Because("Ready", "Invalid", "properties[depth].default"))
		claimDisk(s, "v1", "size: b, zone: south")
		s.Hub.Wait(disk("v1"), Ready)
		s.A.Is(ConfigMap("it"), Same(configMap), `self.data.spec.contains("south") && self.data.spec.contains("basic")`)
		defineDisks(s, oneVersion(grown))
		s.Hub.Wait(diskDefinition, Ready)
		s.A.Wait(xdiskCRD, `!self.spec.versions[0].additionalPrinterColumns.exists(c, c.name == "Tier")`)

		s.Hub.Delete(diskDefinition)
		s.Hub.Wait(diskDefinition, Because("Ready", "InUse", "$NS/it"))
		claimDisk(s, "v1", "size: c, zone: west")
		s.A.Wait(ConfigMap("it"), Same(configMap), `self.data.spec.contains("west")`)
		s.Hub.Delete(disk("v1"))
		s.Hub.WaitGone(diskDefinition)
		s.Hub.Absent(diskCRD)
		s.Hub.Absent("rbac.authorization.k8s.io/v1/ClusterRole//hubsync:claims:xdisks.$NS.example.org:edit")
		s.A.Absent(ConfigMap("it"))
		s.A.WaitGone(xdiskCRD)

		defineDisks(s, oneVersion("colour: {type: string}"))
		claimDisk(s, "v1", "colour: red")
		s.Hub.Wait(disk("v1"), Ready)
		s.A.Is(ConfigMap("it"), `self.data.spec.contains("red")`)
	})
}

func TestADeletedClaimCRDRemovesNothing(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		defineDisks(s, v2First)
		composeDisks(s, "v2", v2Data, "")
		claimDisk(s, "v1", "size: 1")
		s.Hub.Wait(disk("v2"), Ready)
		crd, configMap, xdisk := s.Hub.Get(diskCRD), s.A.Get(ConfigMap("it")), s.A.Get(s.Composite(disk("v2")))

		s.Hub.Delete(diskCRD)
		s.Hub.Wait(diskCRD, fmt.Sprintf("self.metadata.uid != %q", crd.UID), `cond.Established.status == "True"`)
		s.Hub.Wait(diskDefinition, Ready)
		s.Hub.WaitGone(disk("v2"))
		s.A.Holds(ConfigMap("it"), Unchanged(configMap))

		claimDisk(s, "v1", "size: 2")
		s.Hub.Wait(disk("v2"), Ready)
		s.A.Is(s.Composite(disk("v2")), Same(xdisk))
		s.A.Is(ConfigMap("it"), Same(configMap), `self.data.size == "2Gi"`)
	})
}

func TestTheCorpusDefinitionsAreServed(t *testing.T) {
	t.Parallel()
	const corpus = "../../../shared/corpus"
	if _, err := os.Stat(corpus); err != nil {
		t.Skip("the corpus of other projects' manifests is not here")
	}
	top, _ := filepath.Glob(corpus + "/*/*.yaml")
	nested, _ := filepath.Glob(corpus + "/*/nested/*.yaml")
	s, seen := stage.Scenario(t, Modes[0]), 0
	for _, file := range slices.Concat(top, nested) {
		if text, _ := os.ReadFile(file); !strings.Contains(string(text), "kind: CompositeResourceDefinition") {
			continue
		}
		documents, err := importer.ReadPaths([]string{file}, nil)
		Must(t, err)
		documents = slices.DeleteFunc(documents, func(d importer.Document) bool { return d.Object["kind"] != "CompositeResourceDefinition" })
		result, err := importer.Import(documents, importer.Options{AllowLoss: importer.Losses()})
		Must(t, err)
		for _, object := range result.Objects {
			var def v1alpha1.ClaimDefinition
			Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object, &def))
			// Several cases define one kind.
			seen++
			def.Spec.Group = fmt.Sprintf("%s-%d.%s", s.NS, seen, def.Spec.Group)
			def.Name = def.Spec.Names.Plural + "." + def.Spec.Group
			t.Run(strings.TrimPrefix(file, corpus+"/"), func(t *testing.T) { expectServed(t, s, &def) })
		}
	}
	if seen < 20 {
		t.Errorf("found only %d definitions", seen)
	}
}

func expectServed(t *testing.T, s *Scenario, def *v1alpha1.ClaimDefinition) {
	m, err := kube.ToManifest(def)
	Must(t, err)
	ref := manifest.RefOf(m)
	_, err = s.Hub.Client.Send(t.Context(), ref, kube.Patch{Type: types.ApplyPatchType, Manager: "user"}, m)
	Must(t, err)
	s.Hub.Wait(ref.Encode(), "has(cond.Ready)")
	live, err := kube.Decode[v1alpha1.ClaimDefinition](s.Hub.Get(ref.Encode()))
	if Must(t, err); live.Status.Conditions[0].Status != "True" {
		t.Error(live.Status.Conditions[0].Message)
	}

	crd, err := composite.CRD(def)
	Must(t, err)
	m, err = composite.CRDManifest(crd)
	Must(t, err)
	_, err = s.A.Client.Send(t.Context(), manifest.RefOf(m), kube.Patch{Type: types.ApplyPatchType, Manager: "user", DryRun: true}, m)
	Must(t, err)
}
