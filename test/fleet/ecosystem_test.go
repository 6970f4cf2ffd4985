package fleet

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
	. "hubsync.dev/hubsync/test/testbed"
)

const gitManifests = compositionHead + `  resources:
  - {name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${claim.name}"}}}
---
{apiVersion: test.example.org/v1, kind: Thing, metadata: {name: it, namespace: $NS, annotations: {team: a}},
 spec: {compositionSelector: {matchLabels: {for: $NS}}, placement: {clusterNames: [$A]}}}
---
{apiVersion: hubsync.dev/v1alpha1, kind: ClusterTemplate, metadata: {name: $NS}, spec: {placement: {clusterNames: [$A]},
 resources: [{name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: template, namespace: $NS}}}]}}
`

func TestKubectlAndGitOps(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		hub, manifests := s.Hub.Cluster, file(s, gitManifests)
		runKubectl(s, hub, "apply", "--server-side", "--field-manager=gitops", "-f", manifests)
		s.Hub.Patch(Composition, "metadata: {labels: {for: $NS}}")
		ready := []string{"things/it", "composition/$NS", "clustertemplate/$NS", "membercluster/$A", "claimdefinition/xthings.test.example.org"}
		runKubectl(s, hub, append([]string{"wait", "--for=condition=Ready", "--timeout=90s", "-n", "$NS"}, ready...)...)
		s.Hub.Wait(Claim, Ready, `self.spec.compositionRef.name == "$NS"`)
		shows(s, runKubectl(s, hub, append([]string{"get", "-n", "$NS"}, ready...)...),
			"NAME SYNCED READY CLUSTERS REASON AGE thing.test.example.org/it True True 1 Available", "composition.hubsync.dev/$NS XThing True $NS-",
			"clustertemplate.hubsync.dev/$NS True True 1 Available", "membercluster.hubsync.dev/$A "+string(s.Mode)+" True Available v1.")
		composites := []string{"xthings/" + s.Hub.Ref(s.Composite(Claim)).Name, "templateinstance/" + s.Hub.Ref(s.Composite(Template)).Name}
		runKubectl(s, s.A.Cluster, append([]string{"wait", "--for=condition=Ready", "--timeout=90s"}, composites...)...)
		shows(s, runKubectl(s, s.A.Cluster, append([]string{"get"}, composites...)...), "SYNCED READY REVISION", "True True $NS-")

		// What Flux and Argo CD do to find drift. It fails on any difference, and on any conflict with our writes.
		runKubectl(s, hub, "diff", "--server-side", "--field-manager=gitops", "-f", manifests)
		if s.Mode == v1alpha1.ModePush {
			runKubectl(s, hub, "diff", "--server-side", "--field-manager=user", "-f", file(s, Things))
			for _, field := range []string{"things.spec.placement.count", "things.status.heldRemovals", "compositions.spec.resources.protect", "clustertemplates.spec.placement",
				"memberclusters.spec.taints", "claimdefinitions.spec.composedBy", "compositionrevisions.spec", "deliveries.spec", "rollouts.spec"} {
				shows(s, runKubectl(s, hub, "explain", field), "DESCRIPTION:", "not DESCRIPTION: <empty>")
			}
			shows(s, runKubectl(s, hub, "get", "hubsync"), "compositionrevision.hubsync.dev/$NS-", "SOURCE REVISION")
		}
	})
}

// argoHealth runs the script that is shipped for a key, as Argo CD does.
func argoHealth(t *testing.T, o *kube.Object) string {
	text, err := os.ReadFile("../../deploy/argocd/health.yaml")
	Must(t, err)
	var patch struct{ Data map[string]string }
	Must(t, yaml.UnmarshalStrict(text, &patch))
	var checks map[string]map[string]string
	Must(t, yaml.Unmarshal([]byte(patch.Data["resource.customizations"]), &checks))
	script := checks["example.org/*"]["health.lua"]
	if o.GVK.Group == v1alpha1.GroupVersion.Group {
		script = checks["hubsync.dev/"+o.GVK.Kind]["health.lua"]
	}
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	var content any
	data, _ := json.Marshal(o.Content())
	Must(t, json.Unmarshal(data, &content))
	state.SetGlobal("obj", toLua(state, content))
	Must(t, state.DoString(script))
	return state.GetField(state.Get(-1), "status").String()
}

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case float64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case map[string]any:
		for name, field := range value {
			table.RawSetString(name, toLua(state, field))
		}
	default:
		return lua.LNil
	}
	return table
}

func TestGitOpsToolsReadOurHealth(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		judged := func(o *kube.Object, flux kstatus.Status, argo string) {
			s.T.Helper()
			result, err := kstatus.Compute(&unstructured.Unstructured{Object: o.Content()})
			Must(s.T, err)
			if got, want := fmt.Sprint(result.Status, " ", argoHealth(s.T, o)), fmt.Sprint(flux, " ", argo); got != want {
				s.T.Errorf("%s is %s, want %s:\n%v", o.Ref(), got, want, o.Content()["status"])
			}
		}
		// The server's own answer to a write is the object before the hub has seen it.
		unseen := func(spec string) *kube.Object {
			out := runKubectl(s, s.Hub.Cluster, "apply", "--server-side", "--field-manager=user", "--dry-run=server", "-o", "json", "-f", claimFile(s, "it", spec))
			o, err := kube.Parse([]byte(out))
			Must(s.T, err)
			return o
		}
		s.Compose(settings + `  readyWhen: '${has(self.data)}'
- {name: sum, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: sum}, data: {sum: '${string(int(spec.?p.?n.orValue("1")))}'}}}`)
		judged(unseen("p: {}"), kstatus.InProgressStatus, "Progressing")
		s.Claim("")
		judged(s.Hub.Wait(Claim, Because("Ready", "NotReady")), kstatus.InProgressStatus, "Progressing")
		s.Claim(`p: {"n": "2"}`)
		judged(s.Hub.Wait(Claim, Ready), kstatus.CurrentStatus, "Healthy")
		judged(unseen(`p: {"n": "3"}`), kstatus.InProgressStatus, "Progressing")
		s.Claim(`p: {"n": many}`)
		judged(s.Hub.Wait(Claim, Because("Ready", "RenderFailed")), kstatus.FailedStatus, "Degraded")
		s.Hub.Patch(Claim, `metadata: {annotations: {hubsync.dev/paused: "true"}}`)
		judged(s.Hub.Wait(Claim, Because("Ready", "Paused")), kstatus.InProgressStatus, "Suspended")

		s.Template("resources: [{name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: template, namespace: $NS}}}]")
		for _, ref := range []string{Template, Composition, Member("$A"), "hubsync.dev/v1alpha1/ClaimDefinition//xthings.test.example.org"} {
			judged(s.Hub.Wait(ref, Ready), kstatus.CurrentStatus, "Healthy")
		}
	})
}
