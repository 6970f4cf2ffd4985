package placement

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/problem"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// member reads "name trait trait...", where a trait is a label, a taint's effect, a way to leave, or "down".
func member(text string) *members.Member {
	words := strings.Fields(text)
	m := &members.Member{Probed: true, MemberCluster: &v1alpha1.MemberCluster{Name: words[0], Labels: map[string]string{}}}
	for _, word := range words[1:] {
		switch key, value, isLabel := strings.Cut(word, "="); {
		case isLabel:
			m.Labels[key] = value
		case word == "down":
			m.Fault, m.Since = problem.New(v1alpha1.ReasonUnreachable, "down"), now.Add(-time.Minute)
		case word == "Keep" || word == "Purge":
			m.Spec.Leave = v1alpha1.Leave(word)
		default:
			m.Spec.Taints = append(m.Spec.Taints, corev1.Taint{Key: "t", Effect: corev1.TaintEffect(word)})
		}
	}
	return m
}

func request(placement v1alpha1.Placement, recorded v1alpha1.Decision, fleet ...string) Request {
	var all []*members.Member
	for _, text := range fleet {
		all = append(all, member(text))
	}
	return Request{
		Identity: "claim", Placement: placement, Own: true, Recorded: recorded, Fleet: members.NewFleet(all...), Now: now,
		Excluded: func(m *members.Member) (string, bool) { return m.Labels["closed"], false },
		Barred:   func(m *members.Member) string { return m.Labels["barred"] },
	}
}

func decide(t *testing.T, r Request) Result {
	t.Helper()
	result, err := Decide(r)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestDecide(t *testing.T) {
	type placement = v1alpha1.Placement
	us := &metav1.LabelSelector{MatchLabels: map[string]string{"r": "us"}}
	named := func(names ...string) v1alpha1.Decision { return v1alpha1.Decision{Named: names} }
	selected := func(names ...string) v1alpha1.Decision { return v1alpha1.Decision{Selected: names} }
	after := func(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }
	for name, c := range map[string]struct {
		placement       placement
		recorded        v1alpha1.Decision
		fleet           string
		chosen, waiting string
		leaving         map[string]Departure
		short           bool
	}{
		"a selector takes all that match":     {placement: placement{ClusterSelector: us}, fleet: "a r=us, b r=eu, c r=us", chosen: "a c"},
		"no member":                           {placement: placement{ClusterSelector: us}, fleet: "b r=eu", short: true},
		"a member that is down is waited for": {placement: placement{ClusterSelector: us}, fleet: "a r=us down, c r=us", chosen: "c", waiting: "a"},
		"one that is down keeps what it has":  {recorded: selected("a"), fleet: "a down, b", chosen: "a"},
		"so does one that has vanished":       {recorded: selected("a"), fleet: "b", chosen: "a"},
		"an unknown name is waited for":       {placement: placement{ClusterNames: []string{"a", "x"}}, fleet: "a", chosen: "a", waiting: "x"},
		"a closed member is not opened by a name": {
			placement: placement{ClusterNames: []string{"a"}}, fleet: "a closed=yes", waiting: "a"},
		"nor by the record": {
			placement: placement{ClusterNames: []string{"a"}}, recorded: named("a"), fleet: "a closed=yes", leaving: map[string]Departure{"a": Hold}, short: true},
		"a barred member takes nothing new": {placement: placement{ClusterSelector: us}, recorded: selected("a"), fleet: "a r=us barred=y, b r=us barred=y", chosen: "a", waiting: "b"},
		"a label slip is held": {
			placement: placement{ClusterSelector: us}, recorded: selected("a"), fleet: "a r=eu", leaving: map[string]Departure{"a": Hold}, short: true},
		"unless it is to be removed": {
			placement: placement{ClusterSelector: us, OnUnselect: v1alpha1.UnselectRemove}, recorded: selected("a"), fleet: "a", leaving: map[string]Departure{"a": Now}, short: true},
		"a name that is taken out is an instruction": {
			placement: placement{ClusterNames: []string{"b"}}, recorded: named("a"), fleet: "a, b", chosen: "b", leaving: map[string]Departure{"a": AfterApplied}},
		"going from a selector to names is not": {
			placement: placement{ClusterNames: []string{"b"}}, recorded: selected("a", "b"), fleet: "a, b", chosen: "b", leaving: map[string]Departure{"a": Hold}},
		"NoSchedule keeps only newcomers off": {placement: placement{ClusterSelector: us}, recorded: selected("a"), fleet: "a r=us NoSchedule, b r=us NoSchedule", chosen: "a"},
		"a toleration lets them in": {
			placement: placement{Tolerations: []corev1.Toleration{{Key: "t", Operator: corev1.TolerationOpExists}}}, fleet: "a NoExecute", chosen: "a"},
		"PreferNoSchedule is the last choice": {placement: placement{Count: 2}, fleet: "a PreferNoSchedule, b, c", chosen: "b c"},
		"NoExecute moves a count":             {recorded: selected("a"), fleet: "a NoExecute, b", chosen: "b", leaving: map[string]Departure{"a": AfterReady}},
		"but not to nowhere":                  {recorded: selected("a"), fleet: "a NoExecute, b down", chosen: "a"},
		"failover waits its time":             {placement: placement{FailoverAfter: after(time.Hour)}, recorded: selected("a"), fleet: "a down, b", chosen: "a"},
		"and then moves": {
			placement: placement{FailoverAfter: after(time.Second)}, recorded: selected("a"), fleet: "a down, b", chosen: "b", leaving: map[string]Departure{"a": AfterReady}},
		"a stand-in is held when the slip is undone": {
			placement: placement{ClusterSelector: us, Count: 1}, recorded: v1alpha1.Decision{Selected: []string{"b"}, Leaving: map[string]string{"a": "a-1"}},
			fleet: "a r=us, b r=us", chosen: "a", leaving: map[string]Departure{"b": Hold}},
		"a member that leaves is forgotten or purged": {
			placement: placement{ClusterSelector: us}, recorded: selected("a", "b", "c"), fleet: "a r=us Keep, b r=us Purge, c r=us", chosen: "c", leaving: map[string]Departure{"b": Now}},
	} {
		t.Run(name, func(t *testing.T) {
			got := decide(t, request(c.placement, c.recorded, strings.Split(c.fleet, ",")...))
			if chosen, waiting := strings.Join(got.Chosen, " "), strings.Join(slices.Sorted(maps.Keys(got.Waiting)), " "); chosen != c.chosen || waiting != c.waiting {
				t.Errorf("chose %q and waits for %q, want %q and %q", chosen, waiting, c.chosen, c.waiting)
			}
			if diff := cmp.Diff(c.leaving, got.Leaving, cmpopts.EquateEmpty()); diff != "" {
				t.Error(diff)
			}
			if (got.Short != nil) != c.short {
				t.Errorf("short is %v", got.Short)
			}
		})
	}
}

// TestProperties changes a random fleet and placement, and checks what must hold after any change.
func TestProperties(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	traits := []string{"", "", "", "down", "NoSchedule", "NoExecute", "closed=yes"}
	for round := range 3000 {
		var recorded v1alpha1.Decision
		for range 6 {
			var fleet []string
			for i := range 8 {
				if random.IntN(8) > 0 {
					fleet = append(fleet, fmt.Sprintf("m%d r=%d %s", i, random.IntN(2), traits[random.IntN(len(traits))]))
				}
			}
			placement := v1alpha1.Placement{Count: random.Int32N(4), ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"r": "0"}}}
			r := request(placement, recorded, fleet...)
			got := decide(t, r)
			for _, name := range slices.Concat(recorded.Selected, slices.Collect(maps.Keys(recorded.Leaving))) {
				if _, leaving := got.Leaving[name]; leaving == slices.Contains(got.Chosen, name) {
					t.Fatalf("round %d: %s had the object, and is both or neither chosen and leaving in %+v", round, name, got)
				}
			}
			for _, name := range got.Chosen {
				if m := r.Fleet.Get(name); m != nil && (m.Labels["closed"] != "" || m.Labels["r"] != "0") {
					t.Fatalf("round %d: chose %s, which is %v", round, name, m.Labels)
				}
			}
			if placement.Count > 0 && len(got.Chosen) > int(placement.Count) {
				t.Fatalf("round %d: chose %v for a count of %d", round, got.Chosen, placement.Count)
			}
			// A decision settles at once, or it would be written for ever.
			r.Recorded = got.Decision
			if again := decide(t, r); !cmp.Equal(again.Decision, got.Decision) {
				t.Fatalf("round %d: %+v became %+v with no change, in %v", round, got.Decision, again.Decision, fleet)
			}
			recorded = got.Decision
		}
	}
}

func TestCountsAreSpreadAndEven(t *testing.T) {
	var fleet []string
	for i := range 12 {
		fleet = append(fleet, fmt.Sprintf("m%02d zone=%d", i, i%3))
	}
	load := map[string]int{}
	for i := range 1200 {
		r := request(v1alpha1.Placement{Count: 3, SpreadBy: []string{"zone"}}, v1alpha1.Decision{}, fleet...)
		r.Identity = fmt.Sprint("claim", i)
		zones := map[string]bool{}
		for _, name := range decide(t, r).Chosen {
			load[name]++
			zones[r.Fleet.Get(name).Labels["zone"]] = true
		}
		if len(zones) != 3 {
			t.Fatalf("claim %d is in the zones %v", i, zones)
		}
	}
	for _, text := range fleet {
		if n := load[text[:3]]; n < 240 || n > 360 {
			t.Errorf("%s has %d claims, and its share is 300", text, n)
		}
	}
}
