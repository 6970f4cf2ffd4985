package fleet

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
	. "hubsync.dev/hubsync/test/testbed"
)

func TestStatusAndTreeLeadATenantToTheCause(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.B.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: $NS}}")
		s.Compose(settings + `- {name: fine, template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: fine}}}`)
		s.Claim("placement: {clusterNames: [$A, $B]}")
		s.Hub.Wait(Claim, Because("Ready", "Conflict"), "self.status.readyClusters == 1")
		user := tenant(s, "get, list, watch")

		shows(s, exits(s, 0, "status", user), "0 of 1 ready", "STATE $A $B", "$NS thing/it 1/2 Conflict ✓ ✗", "hubsync tree thing/it -n $NS", "may not list them: MemberCluster", "not \x1b")
		shows(s, exits(s, 0, "status", "THINGS", "-A"), "Members:", "$NS thing/it 1/2 Conflict", "not may not list")
		shows(s, exits(s, 1, "status", "-A", user), "forbidden", "pass -n")
		shows(s, exits(s, 0, "status", user, "-o", "yaml"), "readyClusters: 1", "reason: Conflict")

		shows(s, exits(s, 0, "tree", "Things/it", user), "✗ map: ConfigMap $NS/it Conflict <- first cause", "ifExists: Adopt", "✓ $A", "not ServiceAccount", "not forbidden")
		var tree struct{ Cause struct{ Path []string } }
		Must(s.T, json.Unmarshal([]byte(exits(s, 0, "tree", "thing", "it", user, "-o", "json")), &tree))
		if want := []string{"Thing " + s.NS + "/it", s.B.Name, "map: ConfigMap " + s.NS + "/it"}; !slices.Equal(tree.Cause.Path, want) {
			s.T.Errorf("the cause is at %q, want %q", tree.Cause.Path, want)
		}
		deeper := []string{"tree", "thing.test.example.org/it", "-n", "$NS"}
		if s.Mode == v1alpha1.ModeAgent {
			shows(s, exits(s, 0, deeper...), "--member-kubeconfig $A=FILE", "not ServiceAccount")
			shows(s, exits(s, 0, append(deeper, "--member-kubeconfig=$A="+s.B.KubeconfigPath)...), "another cluster", "not ServiceAccount")
			deeper = append(deeper, "--member-kubeconfig=$A="+s.A.KubeconfigPath)
		}
		shows(s, exits(s, 0, deeper...), "✓ fine: ServiceAccount $NS/fine", "<- first cause")
		shows(s, exits(s, 1, "tree", "thing/other", user), "Thing $NS/other does not exist")
		shows(s, exits(s, 1, "tree", "pod/it", user), "the hub has: clustertemplate, ", ", thing")

		shows(s, exits(s, 0, "__complete", "tree", user, "th"), "thing/", "not clustertemplate")
		shows(s, exits(s, 0, "__complete", "approve", user, "thing/"), "thing/it")
		shows(s, exits(s, 0, "__complete", "drain", ""), "$A", "$B")

		log := filepath.Join(s.T.TempDir(), "watch")
		watcher, err := local.StartProcess(exec.CommandContext(s.T.Context(), binary(s), "status", "--watch", user), log)
		Must(s.T, err)
		defer func() { _ = watcher.Kill() }()
		watched := func(part string) {
			Eventually(s.T, func() error {
				if text, _ := os.ReadFile(log); !strings.Contains(string(text), part) {
					return fmt.Errorf("no %q in:\n%s", part, text)
				}
				return nil
			})
		}
		watched("0 of 1 ready")
		s.B.Delete(ConfigMap("it"))
		watched("1 of 1 ready")
	})
}

// binary is the hubsync that the stage runs, for a command that does not end by itself.
func binary(s *Scenario) string {
	if path := os.Getenv("HUBSYNC_TEST_BINARY"); path != "" {
		return path
	}
	return filepath.Join(s.Hub.KubeconfigPath, "../../../hubsync")
}

func TestApproveNamesOnlyWhatIsHeld(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(settings + "  protect: true")
		s.Claim("placement: {clusterSelector: {matchLabels: {pair: " + strings.ToLower(string(s.Mode)) + "}}}")
		s.Hub.Wait(Claim, Ready, "self.status.readyClusters == 2")
		user := tenant(s, "get, list, patch")
		shows(s, exits(s, 0, "approve", "thing/it", user), "holds no removal")

		s.Claim("placement: {clusterSelector: {matchLabels: {pair: none}}}")
		s.Hub.Wait(Claim, "self.status.heldRemovals.size() == 2")
		shows(s, exits(s, 0, "approve", "thing/it", user, "--dry-run"), "$A all that it has there", "Would approve 2 removals")
		shows(s, exits(s, 1, "approve", "thing/it", user, "--cluster=typo"), `"typo"`, "$A, $B")
		s.Hub.Is(Claim, `!("hubsync.dev/approve" in self.metadata.annotations)`)

		shows(s, exits(s, 0, "approve", "thing/it", user, "--cluster=$A"), "Approved 1 removal", "not $B")
		s.Hub.Wait(Claim, `self.status.heldRemovals.exists(h, h.cluster == "$A" && has(h.object))`)
		s.A.Is(ConfigMap("it"), "!has(self.metadata.deletionTimestamp)")
		shows(s, exits(s, 0, "approve", "thing/it", user, "--cluster=$A", "-o", "json"), `"object": "ConfigMap $NS/it"`)
		s.Hub.Wait(Claim, `self.status.clusters.map(c, c.name) == ["$B"]`, "self.status.heldRemovals.size() == 1")
		s.A.Absent(ConfigMap("it"))
		s.B.Is(ConfigMap("it"), "!has(self.metadata.deletionTimestamp)")
	})
}
