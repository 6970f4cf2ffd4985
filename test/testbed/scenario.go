package testbed

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/sync/manifest"
)

// Things is the claim API that tests use unless they are about definitions. Its spec.p and status.s take any fields.
const Things = `
apiVersion: hubsync.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: xthings.test.example.org}
spec:
  group: test.example.org
  names: {kind: XThing, plural: xthings}
  claimNames: {kind: Thing, plural: things}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              p: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status:
            type: object
            properties:
              s: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

// The objects that a Scenario's shorthands make, as a View names them.
const (
	Claim       = "test.example.org/v1/Thing/$NS/it"
	Composition = "hubsync.dev/v1alpha1/Composition//$NS"
	Template    = "hubsync.dev/v1alpha1/ClusterTemplate//$NS"
)

// Member names a MemberCluster for a View.
func Member(name string) string { return "hubsync.dev/v1alpha1/MemberCluster//" + name }

// ConfigMap names one in the test's namespace for a View.
func ConfigMap(name string) string { return "v1/ConfigMap/$NS/" + name }

// Scenario is one test's part of a world: a hub, the members A and B in one mode, and a namespace on all three.
// In its texts, $NS is that namespace, which is also a name that no other test uses, and $A and $B are the members' names.
type Scenario struct {
	*World
	T         *testing.T
	Mode      v1alpha1.Mode
	NS        string
	Hub, A, B View
}

// Stage is a world with Things, whose members are joined when a test first needs their mode.
type Stage struct {
	world func() (*World, error)
	pairs map[v1alpha1.Mode]func() ([]*Cluster, error)
}

// NewStage returns a stage that starts nothing until it is used. Its members are labelled pair=push or pair=agent, and side=a or side=b.
func NewStage(options local.Options) *Stage {
	s := &Stage{pairs: map[v1alpha1.Mode]func() ([]*Cluster, error){}}
	s.world = sync.OnceValues(func() (*World, error) { return NewWorld(options) })
	for _, mode := range Modes {
		s.pairs[mode] = sync.OnceValues(func() (pair []*Cluster, err error) {
			w, err := s.world()
			for _, side := range []string{"a", "b"} {
				var c *Cluster
				lower := strings.ToLower(string(mode))
				if err == nil {
					c, err = w.AddCluster(lower+"-"+side, options)
				}
				if err == nil {
					pair, err = append(pair, c), w.Join(c, mode, "--label=pair="+lower, "--label=side="+side)
				}
			}
			return pair, err
		})
	}
	return s
}

// Each runs a test in both modes, beside the stage's other tests. It must leave processes and proxies alone.
func (s *Stage) Each(t *testing.T, test func(*Scenario)) {
	t.Helper()
	t.Parallel()
	for _, mode := range Modes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			test(s.Scenario(t, mode))
		})
	}
}

// Alone runs a test in both modes, while no other runs. It may kill processes and disturb proxies,
// which are put right afterwards; what else it changes of hub and members, it must put right itself.
func (s *Stage) Alone(t *testing.T, test func(*Scenario)) {
	t.Helper()
	for _, mode := range Modes {
		t.Run(string(mode), func(t *testing.T) {
			scenario := s.Scenario(t, mode)
			defer scenario.Recover()
			test(scenario)
		})
	}
}

var scenarios atomic.Int64

// Scenario returns a new scenario whose members are Ready.
func (s *Stage) Scenario(t *testing.T, mode v1alpha1.Mode) *Scenario {
	t.Helper()
	pair, err := s.pairs[mode]()
	Must(t, err)
	w, _ := s.world()
	scenario := NewScenario(t, w, mode, pair[0], pair[1])
	scenario.Hub.Apply(Things)
	scenario.Hub.Wait(Member("$A"), Ready)
	scenario.Hub.Wait(Member("$B"), Ready)
	return scenario
}

// NewScenario makes a namespace on a world's hub and two of its clusters, which may be the same.
func NewScenario(t *testing.T, w *World, mode v1alpha1.Mode, a, b *Cluster) *Scenario {
	t.Helper()
	s := &Scenario{World: w, T: t, Mode: mode, NS: fmt.Sprintf("t%03d", scenarios.Add(1))}
	expand := strings.NewReplacer("$NS", s.NS, "$A", a.Name, "$B", b.Name).Replace
	s.Hub, s.A, s.B = View{w.Hub, t, expand}, View{a, t, expand}, View{b, t, expand}
	for _, v := range []View{s.Hub, s.A, s.B} {
		v.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	}
	return s
}

// On returns the view of another cluster.
func (s *Scenario) On(c *Cluster) View { return View{c, s.T, s.Hub.expand} }

// Expand fills in the scenario's variables.
func (s *Scenario) Expand(text string) string { return s.Hub.expand(text) }

// Recover lets requests through again, and starts the processes that were killed.
func (s *Scenario) Recover() {
	for _, c := range []*Cluster{s.Hub.Cluster, s.A.Cluster, s.B.Cluster} {
		c.Proxy.Intercept(nil)
	}
	s.Revive()
}

// Revive only starts the processes.
func (s *Scenario) Revive() {
	for _, c := range []*Cluster{s.Hub.Cluster, s.A.Cluster, s.B.Cluster} {
		switch p := c.Process(); {
		case p == nil || p.Err() == nil:
		case c == s.Hub.Cluster:
			Must(s.T, s.StartHub())
		case s.Mode == v1alpha1.ModeAgent:
			Must(s.T, c.StartAgent())
		}
	}
}

func indent(text string) string {
	return "  " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ")
}

// Compose applies the test's Composition for Things, given the rest of its spec, and waits until the hub has looked at it.
func (s *Scenario) Compose(spec string) {
	s.T.Helper()
	s.Hub.Apply("apiVersion: hubsync.dev/v1alpha1\nkind: Composition\nmetadata: {name: $NS}\nspec:\n  compositeTypeRef: {apiVersion: test.example.org/v1, kind: XThing}\n" + indent(spec))
	s.Hub.Wait(Composition, `cond.Ready.status == "True" || !cond.Ready.message.contains("ClaimDefinition")`)
}

// Claim applies the Thing named "it", with the test's Composition and the rest of its spec. Without a placement there, it goes to A.
func (s *Scenario) Claim(spec string) {
	s.T.Helper()
	s.NamedClaim("it", spec)
}

// NamedClaim is Claim for a Thing with another name.
func (s *Scenario) NamedClaim(name, spec string) {
	s.T.Helper()
	s.Hub.Apply("apiVersion: test.example.org/v1\nkind: Thing\nmetadata: {name: " + name + ", namespace: $NS}\nspec:\n  compositionRef: {name: $NS}\n" + indent(placed(spec)))
}

// Template applies the test's ClusterTemplate, given its spec. Without a placement there, it goes to A.
func (s *Scenario) Template(spec string) {
	s.T.Helper()
	s.Hub.Apply("apiVersion: hubsync.dev/v1alpha1\nkind: ClusterTemplate\nmetadata: {name: $NS}\nspec:\n" + indent(placed(spec)))
}

func placed(spec string) string {
	if strings.Contains(spec, "placement:") {
		return spec
	}
	return strings.TrimSpace(spec) + "\nplacement: {clusterNames: [$A]}"
}

// Composite names, for a View, the composite of a claim or template. A claim's composite kind is its own with an X in front.
func (s *Scenario) Composite(of string) string {
	s.T.Helper()
	ref := s.Hub.Ref(of)
	name := manifest.CompositeName(v1alpha1.DefaultHubName, ref.ID())
	if ref.Kind = "X" + ref.Kind; ref.Namespace == "" {
		ref.GroupVersionKind = v1alpha1.TemplateInstanceKind
	}
	ref.Namespace, ref.Name = "", name
	return ref.Encode()
}

// CLI runs a command against the hub, with the scenario's variables filled in, and returns its standard output.
func (s *Scenario) CLI(args ...string) string {
	s.T.Helper()
	for i := range args {
		args[i] = s.Expand(args[i])
	}
	out, err := s.Run(args...)
	Must(s.T, err)
	return out
}

// Quiet waits until hubsync has made no request for a while, and returns those that it made since the last call.
func (s *Scenario) Quiet() (hub, members []Request) {
	s.T.Helper()
	last := time.Now()
	Eventually(s.T, func() error {
		onHub, onMembers := s.Hub.Proxy.Requests(), append(s.A.Proxy.Requests(), s.B.Proxy.Requests()...)
		if hub, members = append(hub, onHub...), append(members, onMembers...); len(onHub)+len(onMembers) > 0 {
			last = time.Now()
		}
		// Longer than hubsync waits to collect what is unused, or to write an interim status.
		if time.Since(last) < 2*Moment+poll*5 {
			return fmt.Errorf("requests go on: %v, %v", hub[max(len(hub)-5, 0):], members[max(len(members)-5, 0):])
		}
		return nil
	})
	return hub, members
}
