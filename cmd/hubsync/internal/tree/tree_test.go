package tree

import (
	"testing"

	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output/outputtest"
	"hubsync.dev/hubsync/sync/kube"
)

func TestFirstCause(t *testing.T) {
	for name, status := range map[string]string{
		"resource": `observedGeneration: 2, placedClusters: 3, readyClusters: 1, conditions: [{type: Ready, status: "False", reason: Conflict, message: "west: it exists"}],
 clusters: [{name: west, reason: Conflict, resources: [{name: map, object: ConfigMap team-a/shop, reason: Conflict, message: it exists}, {name: app, reason: Waiting, message: it waits for map}]},
 {name: edge, reason: MemberNotReady, message: "it is \e[2Jaway"}, {name: east, ready: true, revision: web-1}]`,
		"whole": `observedGeneration: 2, placedClusters: 1, conditions: [{type: Ready, status: "False", reason: NoComposition, message: there is none}],
 clusters: [{name: east, reason: NoComposition, message: there is none}]`,
		"stale": `observedGeneration: 1, placedClusters: 60, readyClusters: 60, conditions: [{type: Ready, status: "True"}], clusters: [{name: east, ready: true}]`,
		"held": `observedGeneration: 2, placedClusters: 1, readyClusters: 1, heldRemovals: [{id: a, cluster: west}],
 conditions: [{type: Ready, status: "True"}, {type: Synced, status: "False", reason: RemovalHeld, message: "west: it is no longer selected"}],
 clusters: [{name: west, reason: RemovalHeld, message: it is no longer selected}, {name: east, ready: true}]`,
	} {
		data, err := yaml.YAMLToJSON([]byte("{apiVersion: example.org/v1, kind: WebApp, metadata: {name: shop, namespace: team-a, generation: 2}, status: {" + status + "}}"))
		if err != nil {
			t.Fatal(err)
		}
		o, err := kube.Parse(data)
		if err != nil {
			t.Fatal(err)
		}
		tree, err := fromStatus(o, nil, false)
		if err != nil {
			t.Fatal(err)
		}
		tree.markCause()
		outputtest.Golden(t, name+".txt", output.Text, tree)
	}
}
