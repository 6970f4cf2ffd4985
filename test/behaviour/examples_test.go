package behaviour

import (
	"os"
	"path/filepath"
	"testing"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
	. "hubsync.dev/hubsync/test/testbed"
)

// TestStarterExamples applies the files as they are. Their names and their template are for a whole fleet, so they get one.
func TestStarterExamples(t *testing.T) {
	t.Parallel()
	w, err := NewWorld(local.Options{}, "east")
	Must(t, err)
	defer w.Stop()
	s := NewScenario(t, w, v1alpha1.ModePush, w.Cluster("east"), w.Cluster("east"))
	s.Hub.Apply(kubeconfigSecret("east", string(s.A.Kubeconfig)) + "\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: team-a}}")
	for _, file := range []string{"members/east", "baseline/template", "webapp/definition", "webapp/composition", "webapp/claim"} {
		text, err := os.ReadFile(filepath.Join("../../examples", file+".yaml"))
		Must(t, err)
		s.Hub.Apply(string(text))
	}
	const claim, deployment = "example.org/v1/WebApp/team-a/shop", "apps/v1/Deployment/team-a/shop"
	s.Hub.Wait("hubsync.dev/v1alpha1/ClusterTemplate//baseline", Ready)
	s.A.Is("v1/ServiceAccount/team-a/deployer", `self.metadata.annotations["example.org/cluster"] == "east"`)
	s.Hub.Wait(claim, Because("Ready", "NotReady", "Deployment team-a/shop"), `cond.Synced.status == "True"`,
		`self.status.url == "https://shop.east.example.org" && self.status.availableReplicas == 0`)
	s.A.Is("v1/ConfigMap/team-a/shop", `self.data == {"theme": "dark", "beta": "true"}`)

	const rolledOut = `, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2,
  conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}`
	s.A.PatchStatus(deployment, "status: {observedGeneration: 1"+rolledOut)
	s.Hub.Wait(claim, Ready, "self.status.availableReplicas == 2")

	// Ready is about the generation that is asked for, which the Deployment has not seen yet.
	s.Hub.Patch(claim, "spec: {image: registry.example.org/shop:1.5}")
	s.Hub.Wait(claim, Because("Ready", "NotReady", "Deployment team-a/shop"))
	s.A.PatchStatus(deployment, "status: {observedGeneration: 2"+rolledOut)
	s.Hub.Wait(claim, Ready)

	// With no placement, a claim goes to one member, and the schema's defaults apply.
	s.Hub.Apply("{apiVersion: example.org/v1, kind: WebApp, metadata: {name: plain, namespace: team-a}, spec: {image: plain}}")
	s.A.Wait("apps/v1/Deployment/team-a/plain", "self.spec.replicas == 1")
}
