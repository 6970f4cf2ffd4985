package language

import (
	"fmt"
	"strings"
	"testing"

	. "hubsync.dev/hubsync/test/testbed"
)

// combinations are the management policies that Crossplane v1.20 accepts, by their initials, beside * and none.
var combinations = []string{"o", "ol", "od", "ou", "oul", "oc", "ocl", "ocd", "ocdl", "ocu", "ocul", "ocud", "ocudl"}

func policies(initials string) string {
	return "[" + strings.NewReplacer("o", "Observe,", "c", "Create,", "u", "Update,", "d", "Delete,", "l", "LateInitialize,").Replace(initials) + "]"
}

func managed(name, policies, more string) string {
	return fmt.Sprintf("\n"+`- {name: %s, managementPolicies: %s, %s template: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}, data: {v: "${spec.p.v}"}}}`, name, policies, more)
}

func TestEveryManagementPolicy(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		// One that may create starts without its object and adopts a second; the others have theirs made for them.
		resources, made := "resources:"+managed("all", `["*"]`, ""), map[string]bool{}
		for _, c := range combinations {
			resources += managed("theirs-"+c, policies(c), "ifExists: Adopt,")
			if made["theirs-"+c] = false; strings.Contains(c, "c") {
				resources, made["ours-"+c] = resources+managed("ours-"+c, policies(c), ""), true
			}
		}
		untouched := map[string]string{}
		theirs := func(creating bool) {
			for _, c := range combinations {
				if strings.Contains(c, "c") == creating {
					s.A.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs-" + c + ", namespace: $NS}, data: {v: theirs}}")
					untouched["theirs-"+c] = Unchanged(s.A.Get(ConfigMap("theirs-" + c)))
				}
			}
		}
		theirs(true)
		s.Compose(resources)
		s.Claim("p: {v: one}")
		s.Hub.Wait(Claim, Because("Ready", "Waiting", "do not allow creating", "and 4 more"))
		theirs(false)
		s.Hub.Wait(Claim, Ready)
		s.Claim("p: {v: two}")
		s.Hub.Wait(Claim, Ready)

		may := func(name, initial string) bool { return strings.Contains(name[strings.Index(name, "-")+1:], initial) }
		values := map[string]string{}
		for name, ours := range made {
			switch {
			case may(name, "u"):
				values[name] = `self.data.v == "two"`
			case ours:
				values[name] = `self.data.v == "one"`
			default:
				values[name] = untouched[name]
			}
			s.A.Is(ConfigMap(name), values[name])
		}
		s.A.Is(ConfigMap("all"), `self.data.v == "two"`)

		s.Hub.Delete(Claim)
		s.Hub.WaitGone(Claim)
		s.A.Absent(ConfigMap("all"))
		for name := range made {
			if may(name, "d") {
				s.A.Absent(ConfigMap(name))
			} else {
				s.A.Is(ConfigMap(name), values[name], `!has(self.metadata.ownerReferences) && !has(self.metadata.labels)`)
			}
		}

		s.Compose("resources:" + managed("bad", "[Observe, Update, Delete]", ""))
		s.Hub.Wait(Composition, Because("Ready", "Invalid", "managementPolicies", "Delete without Create"))
	})
}

func TestChangingManagementPolicies(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		compose := func(v, paused, gains, loses, back string) {
			s.Compose("resources:" + managed("paused", paused, "") + managed("gains", gains, "") + managed("loses", loses, "") + managed("back", back, ""))
			revision := s.Hub.Wait(Composition, Ready).Content()["status"].(map[string]any)["revision"].(string)
			s.Hub.Patch(Claim, "spec: {p: {v: "+v+"}}")
			s.Hub.Wait(Claim, Ready, `self.status.clusters[0].revision == "`+revision+`"`)
		}
		const all = `["*"]`
		s.Claim("p: {v: one}")
		compose("one", all, policies("oc"), all, policies("oc"))
		compose("one", "[]", policies("ocd"), policies("o"), policies("ocd"))
		compose("two", "[]", policies("ocd"), policies("o"), policies("ocu"))
		s.A.Is(ConfigMap("paused"), `self.data.v == "one"`)
		for _, name := range []string{"paused", "loses", "back"} {
			s.A.Is(ConfigMap(name), `!has(self.metadata.ownerReferences)`)
		}
		s.Hub.Delete(Claim)
		s.Hub.WaitGone(Claim)
		s.A.Absent(ConfigMap("gains"))
		for _, name := range []string{"paused", "loses", "back"} {
			s.A.Is(ConfigMap(name))
		}
	})
}

func TestReadinessOfWhatIsOnlyObserved(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		s.Compose(`
resources:
- {name: seen, managementPolicies: [Observe], template: {apiVersion: language.example.org/v1, kind: Widget, metadata: {name: seen}, spec: {note: ours}}}
status: {s: {note: "${resources.seen.spec.note}"}}`)
		s.Claim("")
		s.Hub.Wait(Claim, Because("Ready", "Waiting", "does not exist"))
		s.A.Apply("{apiVersion: language.example.org/v1, kind: Widget, metadata: {name: seen, namespace: $NS}, spec: {note: theirs}}")
		s.A.PatchStatus(widget("seen"), `status: {conditions: [{type: Ready, status: "False", reason: Cold, message: warming up}]}`)
		s.Hub.Wait(Claim, Because("Ready", "NotReady", "warming up"), `self.status.s.note == "theirs"`)
		s.A.PatchStatus(widget("seen"), `status: {conditions: [{type: Ready, status: "True"}]}`)
		s.Hub.Wait(Claim, Ready)
		s.A.Delete(widget("seen"))
		s.Hub.Wait(Claim, Because("Ready", "Waiting", "does not exist"))
		if n := writesTo(s, "/namespaces/$NS/"); n > 0 {
			s.T.Errorf("%d writes to what is only observed", n)
		}
	})
}
