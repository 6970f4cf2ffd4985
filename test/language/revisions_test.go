package language

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "hubsync.dev/hubsync/test/testbed"
)

func showing(word string) string {
	return `resources: [{name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${claim.name}"}, data: {v: ` + word + `}}}]`
}

func TestRevisions(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		revise := func(word, channel string) string {
			s.Hub.Apply(fmt.Sprintf(`{apiVersion: hubsync.dev/v1alpha1, kind: Composition, metadata: {name: $NS, labels: {channel: %s}},
  spec: {compositeTypeRef: {apiVersion: test.example.org/v1, kind: XThing}, revisionHistoryLimit: 1, %s}}`, channel, showing(word)))
			return s.Hub.Wait(Composition, Ready).Content()["status"].(map[string]any)["revision"].(string)
		}
		shows := func(claim, word string) { s.T.Helper(); s.A.Wait(ConfigMap(claim), `self.data.v == "`+word+`"`) }
		remain := func(want ...string) {
			s.T.Helper()
			slices.Sort(want)
			Eventually(s.T, func() error {
				var names []string
				for _, o := range s.Hub.List("hubsync.dev/v1alpha1/CompositionRevision", "") {
					if strings.HasPrefix(o.Name, s.NS+"-") {
						names = append(names, o.Name)
					}
				}
				if !slices.Equal(names, want) {
					return fmt.Errorf("the revisions are %v, not %v", names, want)
				}
				return nil
			})
		}
		one := revise("one", "stable")
		s.NamedClaim("automatic", "")
		s.NamedClaim("manual", "compositionUpdatePolicy: Manual")
		s.NamedClaim("stable", "compositionRevisionSelector: {matchLabels: {channel: stable}}")
		for _, claim := range []string{"automatic", "manual", "stable"} {
			shows(claim, "one")
		}

		two := revise("two", "beta")
		shows("automatic", "two")
		s.NamedClaim("named", "compositionRevisionRef: {name: "+one+"}")
		shows("named", "one")
		s.A.Holds(ConfigMap("manual"), `self.data.v == "one"`)
		s.A.Is(ConfigMap("stable"), `self.data.v == "one"`)

		s.NamedClaim("manual", "compositionUpdatePolicy: Manual\ncompositionRevisionRef: {name: no-such}")
		s.Hub.Wait("test.example.org/v1/Thing/$NS/manual", Because("Synced", "NoComposition", "no-such"))
		s.NamedClaim("manual", "compositionUpdatePolicy: Manual\ncompositionRevisionRef: {name: "+two+"}")
		shows("manual", "two")

		revise("three", "beta")
		four, five := revise("four", "stable"), revise("five", "beta")
		shows("stable", "four")
		shows("automatic", "five")
		remain(one, two, four, five)

		// Automatic wins over a revision that is named, and content that comes back is the latest again.
		s.NamedClaim("named", "compositionUpdatePolicy: Automatic\ncompositionRevisionRef: {name: "+one+"}")
		shows("named", "five")
		if again := revise("two", "beta"); again != two {
			s.T.Errorf("the same content is the revision %s, and was %s", again, two)
		}
		shows("automatic", "two")
		remain(two, four, five)
	})
}

func TestChoosingAComposition(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		const onA = "placement: {clusterNames: [$A]}"
		defineKind(s, "Choice", "", "defaultCompositionRef: {name: $NS-plain}\ndefaultCompositionUpdatePolicy: Manual")
		composeKind(s, "Choice", "plain", showing("plain"))
		composeKind(s, "Choice", "gold", showing("gold"))
		s.Hub.Patch(Composition+"-gold", "metadata: {labels: {tier: gold}}")
		plain := claimKind(s, "Choice", "plain", onA)
		gold := claimKind(s, "Choice", "gold", "compositionSelector: {matchLabels: {tier: gold}}, "+onA)
		s.Hub.Wait(plain, Ready, `self.spec.compositionRef.name == "$NS-plain" && self.spec.compositionUpdatePolicy == "Manual"`)
		s.Hub.Wait(gold, Ready, `self.spec.compositionRef.name == "$NS-gold"`)
		o := s.A.Is(ConfigMap("plain"), `self.data.v == "plain"`)
		s.A.Is(ConfigMap("gold"), `self.data.v == "gold"`)

		defineKind(s, "Choice", "", "enforcedCompositionRef: {name: $NS-gold}")
		s.A.Wait(ConfigMap("plain"), Same(o), `self.data.v == "gold"`)
		s.Hub.Wait(claimKind(s, "Choice", "late", "compositionRef: {name: $NS-plain}, "+onA), Ready, `self.spec.compositionRef.name == "$NS-plain"`)
		s.A.Is(ConfigMap("late"), `self.data.v == "gold"`)
	})
}
