package guards

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/sync/manifest"
	. "hubsync.dev/hubsync/test/testbed"
)

// TestIdentity changes who a member is, so it has a hub of its own. A and B are that hub's one member, under a new name each time.
func TestIdentity(t *testing.T) {
	t.Parallel()
	w, err := NewWorld(local.Options{}, "spare")
	Must(t, err)
	defer w.Stop()
	spare, hubName := w.Cluster("spare"), v1alpha1.DefaultHubName
	for i, c := range []struct {
		name, hub string
		test      func(*Scenario)
	}{
		{"ANamesakeHubIsRefused", v1alpha1.DefaultHubName, aNamesakeHubIsRefused},
		{"TwoHubsShareAMember", otherHub, twoHubsShareAMember},
		{"AMemberRegisteredTwice", otherHub, aMemberRegisteredTwice},
		{"ARenamedMemberKeepsItsObjects", otherHub, aRenamedMemberKeepsItsObjects},
		{"AReplacedMemberIsRefusedUntilAccepted", otherHub, aReplacedMemberIsRefusedUntilAccepted},
		{"WhatVanishesFromTheHubRemovesNothing", otherHub, whatVanishesFromTheHubRemovesNothing},
		{"AnInvalidNamespaceSelectorRemovesNothing", otherHub, anInvalidNamespaceSelectorRemovesNothing},
	} {
		for _, mode := range Modes {
			t.Run(c.name+"/"+string(mode), func(t *testing.T) {
				spare.Name = strings.ToLower(fmt.Sprint(mode, "-", i))
				s := NewScenario(t, w, mode, spare, spare)
				if hubName != c.hub {
					w.Hub.Kill()
					s.Hub.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: hubsync-hub, namespace: hubsync-system}, data: {name: " + c.hub + "}}")
					Must(t, w.StartHub())
					s.Hub.Apply(Things) // only now, as its CRD carries the hub's name
					hubName = c.hub
				}
				defer func() {
					for _, member := range s.Hub.List("hubsync.dev/v1alpha1/MemberCluster", "") {
						s.CLI("unjoin", member.Name, "--abandon")
					}
					spare.Kill()
					s.CLI("unjoin", spare.Name, "--member-kubeconfig", spare.KubeconfigPath)
				}()
				Must(t, w.Join(spare, mode, "--label=test="+s.NS))
				s.Hub.Wait(Member("$A"), Ready)
				c.test(s)
			})
		}
	}
}

const otherHub = "other"

// register writes a MemberCluster in Push mode and its Secret, as a GitOps tool would.
func register(hub View, name string, kubeconfig []byte) {
	hub.Apply(fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: %[1]s, namespace: hubsync-system}, data: {kubeconfig: "%[2]s"}}
---
{apiVersion: hubsync.dev/v1alpha1, kind: MemberCluster, metadata: {name: %[1]s}, spec: {secretRef: {name: %[1]s}}}`, name, base64.StdEncoding.EncodeToString(kubeconfig)))
}

func idOf(v View) string { return string(v.Is("v1/Namespace//kube-system").UID) }

// fromStage returns the stage's hub, on which it registers the scenario's member as $NS-shared.
func fromStage(s *Scenario) View {
	s.T.Helper()
	hub := s.On(stage.Scenario(s.T, v1alpha1.ModePush).Hub.Cluster)
	register(hub, "$NS-shared", s.A.Kubeconfig)
	s.T.Cleanup(func() { hub.Delete(Member("$NS-shared")) })
	return hub
}

func sharedTemplate(member, value string) string {
	return fmt.Sprintf(`{apiVersion: hubsync.dev/v1alpha1, kind: ClusterTemplate, metadata: {name: $NS-both}, spec: {placement: {clusterNames: [%s]}, resources: [
{name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: contested, namespace: $NS}, data: {by: %s}}},
{name: own, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[2]s, namespace: $NS}}}]}}`, member, value)
}

func twoHubsShareAMember(s *Scenario) {
	both := templateNamed("$NS-both")
	s.Hub.Apply(sharedTemplate("$A", "first"))
	s.Hub.Wait(both, Ready)
	contested := s.A.Is(ConfigMap("contested"))

	second := fromStage(s)
	second.Apply(sharedTemplate("$NS-shared", "second"))
	second.Wait(both, failsWith(v1alpha1.ReasonConflict, "contested", `hub "`+otherHub+`"`))
	s.A.Is(ConfigMap("second"))
	second.Delete(both)
	second.WaitGone(both)
	s.A.Absent(ConfigMap("second"))
	s.A.Is(ConfigMap("contested"), Unchanged(contested))
	s.A.Is(ConfigMap("first"))
	s.Hub.Is(both, Ready)
	remove(s, both)
}

func aNamesakeHubIsRefused(s *Scenario) {
	both := templateNamed("$NS-both")
	s.Hub.Apply(sharedTemplate("$A", "first"))
	s.Hub.Wait(both, Ready)
	contested := s.A.Is(ConfigMap("contested"))

	second := fromStage(s)
	second.Wait(Member("$NS-shared"), `has(cond.Ready)`)
	second.Is(Member("$NS-shared"), failsWith(v1alpha1.ReasonHubNameTaken, "--hub-name"))
	second.Apply(sharedTemplate("$NS-shared", "second"))
	second.Wait(both, failsWith(v1alpha1.ReasonMemberNotReady, v1alpha1.ReasonHubNameTaken))
	second.Delete(both)
	second.WaitGone(both)
	second.Delete(Member("$NS-shared"))
	s.A.Is(ConfigMap("contested"), Unchanged(contested))
	s.Hub.Is(Member("$A"), Ready)
	remove(s, both)
}

func aMemberRegisteredTwice(s *Scenario) {
	s.Compose(claimMap)
	s.Claim("")
	s.Hub.Wait(Claim, Ready)
	kept := s.A.Is(ConfigMap("it"))

	if _, err := s.Run("join", "again", "--member-kubeconfig", s.A.KubeconfigPath); err == nil || !strings.Contains(err.Error(), "already joined as "+s.A.Name) {
		s.T.Errorf("joining again under another name: %v", err)
	}
	// Its name sorts first, which must not count against who was there first.
	const twin = "0-$NS"
	register(s.Hub, twin, s.A.Kubeconfig)
	s.Hub.Wait(Member(twin), failsWith(v1alpha1.ReasonDuplicateCluster, "$A", v1alpha1.AnnotationAcceptClusterID))
	s.Claim("placement: {clusterNames: [" + twin + "]}")
	s.Hub.Wait(Claim, failsWith(v1alpha1.ReasonMemberNotReady, v1alpha1.ReasonDuplicateCluster))
	s.A.Holds(ConfigMap("it"), Same(kept))

	annotate(s.Hub, Member(twin), v1alpha1.AnnotationAcceptClusterID, idOf(s.A))
	s.Hub.Wait(Member("$A"), `cond.Ready.status == "False"`)
	s.Hub.Wait(Claim, Ready)
	s.A.Is(ConfigMap("it"), Same(kept))

	// Leaving the old name was never an order to empty the cluster, which comes out once that name is in use again.
	remove(s, Member(twin))
	s.Hub.Wait(Member("$A"), Ready)
	s.A.Holds(ConfigMap("it"), Same(kept))
}

func aRenamedMemberKeepsItsObjects(s *Scenario) {
	const placement = "\nplacement: {clusterSelector: {matchLabels: {test: $NS}}}"
	s.Compose(claimMap + `status: {s: "${spec.p}"}`)
	s.Claim("p: {stays: here, goes: away}" + placement)
	s.Hub.Wait(Claim, Ready)
	xthing := "test.example.org/v1/XThing//" + manifest.CompositeName(otherHub, s.Hub.Ref(Claim).ID())
	kept, composite := s.A.Is(ConfigMap("it")), s.A.Is(xthing)

	s.CLI("unjoin", "$A", "--member-kubeconfig", s.A.KubeconfigPath)
	s.A.Is(ConfigMap("it"), Same(kept))
	s.A.Is("v1/Namespace//hubsync-system", `!has(self.metadata.deletionTimestamp)`)
	s.A.Name = s.NS + "-renamed"
	Must(s.T, s.Join(s.A.Cluster, s.Mode, "--label=test="+s.NS))
	s.Hub.Wait(Claim, Ready, `self.status.clusters.map(c, c.name) == ["$NS-renamed"]`)

	s.Claim("p: {stays: here}" + placement)
	s.Hub.Wait(Claim, Ready)
	s.A.Is(ConfigMap("it"), Same(kept), `self.data == {"stays": "here"}`)
	s.A.Is(xthing, Same(composite), `self.spec.p == {"stays": "here"}`)
	s.Hub.Is(Claim, `self.status.s == {"stays": "here"}`)
	remove(s, Claim)
	s.A.Absent(ConfigMap("it"))
}

func aReplacedMemberIsRefusedUntilAccepted(s *Scenario) {
	s.Template("resources:" + mapResource("map"))
	s.Hub.Wait(Template, Ready)
	kept := s.A.Is(ConfigMap("map"))

	// The hub's own cluster stands for the other one.
	other := s.Hub
	if s.Mode == v1alpha1.ModePush {
		secret := s.Hub.Is(Member("$A")).Content()["spec"].(map[string]any)["secretRef"].(map[string]any)["name"].(string)
		s.Hub.Patch("v1/Secret/hubsync-system/"+secret, "data: {kubeconfig: "+base64.StdEncoding.EncodeToString(other.Kubeconfig)+"}")
	} else {
		const credentials = "v1/Secret/hubsync-system/hubsync-agent"
		other.Apply("{apiVersion: v1, kind: Secret, metadata: {name: hubsync-agent, namespace: hubsync-system}}")
		other.Patch(credentials, "data: "+jsonOf(s, s.A.Is(credentials).Content()["data"].(map[string]any)))
		Must(s.T, s.A.StartAgent("--kubeconfig="+other.KubeconfigPath))
	}
	s.Hub.Wait(Member("$A"), failsWith(v1alpha1.ReasonClusterChanged, idOf(other), idOf(s.A), v1alpha1.AnnotationAcceptClusterID))
	s.Hub.Wait(Template, failsWith(v1alpha1.ReasonMemberNotReady, v1alpha1.ReasonClusterChanged))
	annotate(s.Hub, Member("$A"), v1alpha1.AnnotationAcceptClusterID, "another-id")
	s.Hub.Holds(Member("$A"), failsWith(v1alpha1.ReasonClusterChanged))
	other.Absent(ConfigMap("map"))
	other.Absent("hubsync.dev/v1alpha1/TemplateInstance//" + manifest.CompositeName(otherHub, s.Hub.Ref(Template).ID()))

	annotate(s.Hub, Member("$A"), v1alpha1.AnnotationAcceptClusterID, idOf(other))
	s.Hub.Wait(Template, Ready)
	other.Wait(ConfigMap("map"))
	remove(s, Template)
	other.Absent(ConfigMap("map"))
	s.A.Is(ConfigMap("map"), Same(kept))
}

func whatVanishesFromTheHubRemovesNothing(s *Scenario) {
	s.Compose(claimMap)
	s.Claim("placement: {onUnselect: Remove, clusterSelector: {matchLabels: {test: $NS}}}")
	s.Hub.Wait(Claim, Ready)
	kept := s.A.Is(ConfigMap("it"))

	if s.Mode == v1alpha1.ModeAgent {
		s.Hub.Kill()
		deliveries := s.Hub.List("hubsync.dev/v1alpha1/Delivery", "hubsync-member-$A")
		if len(deliveries) == 0 {
			s.T.Fatal("the member has no Deliveries")
		}
		for _, delivery := range deliveries {
			s.Hub.Delete(delivery.Ref().Encode())
		}
		s.Hub.Wait("coordination.k8s.io/v1/Lease/hubsync-member-$A/heartbeat", `self.metadata.annotations["hubsync.dev/orphans"].contains("$NS")`)
		s.A.Is(ConfigMap("it"), Same(kept))
		s.Recover()
	}

	member := s.Hub.Is(Member("$A")).Content()
	remove(s, Member("$A"))
	s.Hub.Wait(Claim, failsWith(v1alpha1.ReasonMemberNotFound, "$A", "nothing was removed"))
	s.A.Holds(ConfigMap("it"), Same(kept))
	s.Hub.Apply("{apiVersion: hubsync.dev/v1alpha1, kind: MemberCluster, metadata: {name: $A, labels: {test: $NS}}, spec: " + jsonOf(s, member["spec"].(map[string]any)) + "}")
	s.Hub.Wait(Claim, Ready)
	s.A.Is(ConfigMap("it"), Same(kept))

	// A claim whose finalizer was taken off by hand leaves an orphan, which its successor takes up.
	s.Hub.Kill()
	s.Hub.Patch(Claim, "metadata: {finalizers: null}")
	remove(s, Claim)
	s.Recover()
	s.Hub.Wait(Member("$A"), `self.status.orphans.exists(o, o.contains("$NS/it"))`)
	s.Claim("")
	s.Hub.Wait(Claim, Ready)
	s.A.Is(ConfigMap("it"), Same(kept))
	remove(s, Claim)
}

func anInvalidNamespaceSelectorRemovesNothing(s *Scenario) {
	s.Compose(claimMap)
	s.Claim("placement: {onUnselect: Remove, clusterSelector: {matchLabels: {test: $NS}}}")
	s.Hub.Wait(Claim, Ready)
	kept := s.A.Is(ConfigMap("it"))

	s.Hub.Patch(Member("$A"), "spec: {namespaceSelector: {matchLabels: {team: 'not a label'}}}")
	s.NamedClaim("late", "")
	s.Hub.Wait(thingNamed("late"), `cond.Ready.status == "False"`)
	s.A.Holds(ConfigMap("it"), Same(kept))
	s.A.Absent(ConfigMap("late"))
	remove(s, Claim, thingNamed("late"))
}
