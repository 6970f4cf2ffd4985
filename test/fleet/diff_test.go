package fleet

import (
	"encoding/base64"
	"net/http"
	"strings"
	"sync"
	"testing"

	"hubsync.dev/hubsync/apis/v1alpha1"
	. "hubsync.dev/hubsync/test/testbed"
)

const compositionHead = "apiVersion: hubsync.dev/v1alpha1\nkind: Composition\nmetadata: {name: $NS}\nspec:\n  compositeTypeRef: {apiVersion: test.example.org/v1, kind: XThing}\n"

func claimFile(s *Scenario, name, spec string) string {
	return file(s, "{apiVersion: test.example.org/v1, kind: Thing, metadata: {name: "+name+", namespace: $NS}, spec: {compositionRef: {name: $NS}, "+spec+"}}")
}

// live are the flags with which both members are compared live.
func live(s *Scenario, args ...string) []string {
	if s.Mode == v1alpha1.ModeAgent {
		args = append(args, "--member-kubeconfig=$A="+s.A.KubeconfigPath, "--member-kubeconfig=$B="+s.B.KubeconfigPath)
	}
	return args
}

func TestDiffOfAClaim(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		const both = "placement: {clusterNames: [$A, $B]}"
		s.Compose(settings)
		s.Claim("p: {colour: red, size: small}\n" + both)
		claim, onA, onB := s.Hub.Wait(Claim, Ready), s.A.Get(ConfigMap("it")), s.B.Get(ConfigMap("it"))
		compared := map[v1alpha1.Mode]string{v1alpha1.ModePush: "(live, by server-side dry run)", v1alpha1.ModeAgent: "(rendered now against rendered after"}[s.Mode]

		shows(s, exits(s, 0, "diff", "-f", claimFile(s, "it", "p: {colour: red, size: small}, "+both)), "No change on any member")
		shows(s, exits(s, 1, "diff", "-f", claimFile(s, "it", "p: {colour: blue}, "+both)),
			"Thing $NS/it on $A, $B "+compared, "change ConfigMap $NS/it", "data: - colour: red - size: small + colour: blue kind: ConfigMap", "On 2 members: 2 to change", "not digest")
		shows(s, exits(s, 1, "diff", "-f", claimFile(s, "it", "p: {colour: red, size: small}, placement: {clusterNames: [$A]}")), "on $B "+compared, "remove ConfigMap $NS/it", "On 1 member: 1 to remove")
		shows(s, exits(s, 1, "diff", "-f", claimFile(s, "it", "p: {colour: red, size: small}, placement: {clusterSelector: {matchLabels: {side: none}}}")), "RemovalHeld", "Unplaced", "not remove ConfigMap")
		shows(s, exits(s, 1, "diff", "-o", "json", "-f", claimFile(s, "new", both)), `"object": "ConfigMap $NS/new", "action": "add"`)

		runKubectl(s, s.Hub.Cluster, "apply", "-f", claimFile(s, "client", "p: {size: small}, "+both))
		s.Hub.Wait("test.example.org/v1/Thing/$NS/client", Ready)
		shows(s, exits(s, 1, "diff", "-f", claimFile(s, "client", "placement: {clusterNames: [$A]}")), "- size: small", "remove ConfigMap $NS/client")

		s.B.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: taken, namespace: $NS}}")
		shows(s, exits(s, 2, live(s, "diff", "-f", claimFile(s, "taken", both))...), "on $A (live", "add ConfigMap $NS/taken", "on $B (live, by server-side dry run) ! Conflict")
		shows(s, exits(s, 2, live(s, "diff", "-f", claimFile(s, "it", `p: {"bad key": x}, `+both))...), "! Invalid", "bad key")
		shows(s, exits(s, 2, "diff", "-f", claimFile(s, "it", "typo: 1")), "file.yaml", "typo")
		shows(s, exits(s, 2, "diff", "--cluster=typo", "-f", claimFile(s, "it", both)), `no MemberCluster "typo"`)
		exits(s, 2, "diff", "--no-such-flag")

		s.Hub.Is(Claim, Unchanged(claim))
		s.A.Is(ConfigMap("it"), Unchanged(onA))
		s.B.Is(ConfigMap("it"), Unchanged(onB))
		s.B.Is(s.Composite(Claim), "!has(self.metadata.deletionTimestamp)")
		s.Hub.Absent("test.example.org/v1/Thing/$NS/new")
		s.A.Absent(ConfigMap("new"))
		s.A.Absent(ConfigMap("taken"))
	})
}

func TestDiffOfAComposition(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Hub.Apply("{apiVersion: v1, kind: Secret, metadata: {name: in, namespace: $NS}, stringData: {old: marker-one, new: marker-two}}")
		s.Compose(`inputs: [{name: given, secretRef: {name: in, namespace: $NS}}]
resources:
- {name: secret, template: {apiVersion: v1, kind: Secret, metadata: {name: it}, stringData: {a: "${inputs.given.old}", b: "${inputs.given.old}"}}}
- {name: dropped, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: dropped}}}
- {name: kept, managementPolicies: [Observe, Create, Update], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}}}
- {name: guarded, protect: true, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: guarded}}}`)
		s.Claim("")
		s.Hub.Wait(Claim, Ready)
		composition, secret, revisions := s.Hub.Get(Composition), s.A.Get("v1/Secret/$NS/it"), revisionsOf(s)

		edited := compositionHead + `
  inputs: [{name: given, secretRef: {name: in, namespace: $NS}}]
  generated: [{name: password}]
  resources:
  - {name: secret, template: {apiVersion: v1, kind: Secret, metadata: {name: it}, stringData: {a: "${inputs.given.old}", b: "${inputs.given.new}", c: "${generated.password}"}}}
  - {name: first, readyWhen: "${has(self.data)}", template: {apiVersion: v1, kind: ConfigMap, metadata: {name: first}}}
  - {name: second, dependsOn: [first], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: second}, data: {of: "${resources.first.metadata.name}"}}}`
		shows(s, exits(s, 1, "diff", "-f", file(s, edited)),
			"Thing $NS/it on $A", "change Secret $NS/it", "a: '***' - b: '*** (before)' + b: '*** (after)' + c: '***'", "add ConfigMap $NS/second", "+ of: first",
			"remove ConfigMap $NS/dropped", "release ConfigMap $NS/kept", "RemovalHeld: resources[guarded]", "not remove ConfigMap $NS/guarded",
			"not marker-", "not "+base64.StdEncoding.EncodeToString([]byte("marker")))
		shows(s, exits(s, 2, "diff", "-f", file(s, strings.Replace(edited, "generated.password", "generated.typo", 1))), "Composition $NS", "typo")

		s.Hub.Is(Composition, Unchanged(composition))
		s.A.Is("v1/Secret/$NS/it", Unchanged(secret))
		s.A.Is(ConfigMap("dropped"), "!has(self.metadata.deletionTimestamp)")
		s.A.Is(ConfigMap("kept"), `"hubsync.dev/hub" in self.metadata.labels`)
		s.A.Absent(ConfigMap("first"))
		s.Hub.Absent("v1/Secret/hubsync-system/generated-" + s.Hub.Ref(s.Composite(Claim)).Name)
		if now := revisionsOf(s); now != revisions {
			s.T.Errorf("there are %d revisions, and there were %d", now, revisions)
		}
	})
}

func revisionsOf(s *Scenario) (count int) {
	for _, o := range s.Hub.List("hubsync.dev/v1alpha1/CompositionRevision", "") {
		if strings.HasPrefix(o.Name, s.NS+"-") {
			count++
		}
	}
	return count
}

func TestDiffOfANewTemplate(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		template := file(s, `
apiVersion: hubsync.dev/v1alpha1
kind: ClusterTemplate
metadata: {name: $NS}
spec:
  placement: {clusterNames: [$A, $B]}
  resources:
  - {name: space, template: {apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}}
  - {name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: map, namespace: $NS-new}, data: {side: "${cluster.labels.side}"}}}
  - {name: widget, template: {apiVersion: $NS.example.org/v1, kind: Widget, metadata: {name: widget, namespace: $NS}}}
  - name: crd
    template:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: widgets.$NS.example.org}
      spec:
        group: $NS.example.org
        scope: Namespaced
        names: {kind: Widget, plural: widgets}
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`)
		shows(s, exits(s, 1, "diff", "-f", template), "ClusterTemplate $NS on $A (", "ClusterTemplate $NS on $B (", "+ side: a", "+ side: b", "add Widget $NS/widget", "On 2 members: 8 to add")
		s.Hub.Absent(Template)
		s.A.Absent("v1/Namespace//$NS-new")

		foreign := file(s, `{apiVersion: hubsync.dev/v1alpha1, kind: ClusterTemplate, metadata: {name: $NS}, spec: {placement: {clusterNames: [$A]},
  resources: [{name: gadget, template: {apiVersion: other.example.org/v1, kind: Gadget, metadata: {name: gadget, namespace: $NS}}}]}}`)
		shows(s, exits(s, 1, "diff", "--rendered", "-f", foreign), "add Gadget $NS/gadget")
		shows(s, exits(s, 2, live(s, "diff", "-f", foreign)...), "UnknownKind")
	})
}

// Templates are listed twice: for their revisions, and then, in pages, to be planned.
func TestDiffWhileSomeoneMakesATemplate(t *testing.T) {
	s := stage.Scenario(t, v1alpha1.ModePush)
	defer s.Recover()
	s.Compose(settings)
	meddle := sync.OnceValue(func() error {
		return s.Hub.TryApply("{apiVersion: hubsync.dev/v1alpha1, kind: ClusterTemplate, metadata: {name: $NS}, spec: {placement: {clusterNames: [$A]}}}")
	})
	s.Hub.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/clustertemplates") && r.URL.Query().Has("continue") {
			_ = meddle() // it is checked below
		}
		next.ServeHTTP(w, r)
	})
	out := exits(s, 1, "diff", "--kubeconfig="+s.Hub.Proxy.Kubeconfig, "--timeout=1m", "-f", claimFile(s, "it", "placement: {clusterNames: [$A]}"))
	shows(s, out, "add ConfigMap $NS/it", "not ClusterTemplate")
	s.Hub.Is(Template)
	Must(t, meddle())
	s.Hub.Delete(Template)
	s.Hub.WaitGone(Template)
}
