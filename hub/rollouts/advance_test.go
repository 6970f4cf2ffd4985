package rollouts

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
)

// simulation is a canary and three more members, each with one claim.
type simulation struct {
	t *testing.T
	situation
	progress v1alpha1.RolloutProgress
}

func release(name string) v1alpha1.Release { return v1alpha1.Release{Revision: name} }

func simulate(t *testing.T, policy v1alpha1.RolloutPolicy) *simulation {
	t.Helper()
	s := &simulation{t: t, progress: v1alpha1.RolloutProgress{Phase: v1alpha1.RolloutComplete, Stable: release("v1"), Target: release("v1")}}
	s.situation = situation{policy: policy, latest: release("v2"), now: time.Unix(1e9, 0), survey: map[string][]Observation{}, waveOf: func(member string) int {
		if member == "canary" {
			return 0
		}
		return 1
	}}
	for _, member := range []string{"canary", "a", "b", "c"} {
		s.reports(member, "v1", Healthy)
	}
	return s
}

func (s *simulation) reports(member, revision string, health Health) {
	s.survey[member] = []Observation{{ID: manifest.ID{Name: "claim"}, Release: release(revision), Health: health}}
}

// after lets time pass, takes a step, and checks the phase and the members that have left the stable release.
func (s *simulation) after(d time.Duration, phase v1alpha1.RolloutPhase, want string) {
	s.t.Helper()
	s.now = s.now.Add(d)
	s.progress, _ = advance(s.progress, s.situation)
	s.spec.Request = ""
	got := ""
	for _, m := range s.progress.Members {
		got += m.Name + "=" + m.Release.Revision + " "
	}
	if s.progress.Phase != phase || got != want {
		s.t.Fatalf("the rollout is %s with %q (%s), want %s with %q", s.progress.Phase, got, s.progress.Message, phase, want)
	}
}

const progressing = v1alpha1.RolloutProgressing

func TestAWavePassesOnlyOnHealthForTheTarget(t *testing.T) {
	s := simulate(t, v1alpha1.RolloutPolicy{Waves: []v1alpha1.Wave{
		{Name: "canary", Soak: &metav1.Duration{Duration: time.Minute}}, {Name: "all", MaxUnavailable: new(intstr.FromString("67%"))},
	}})
	s.after(0, progressing, "canary=v2 ")
	s.after(5*time.Minute, progressing, "canary=v2 ") // still healthy, with v1

	// The soak starts with the first healthy report, and starts again after a relapse.
	s.reports("canary", "v2", Healthy)
	s.after(0, progressing, "canary=v2 ")
	s.reports("canary", "v2", Unhealthy)
	s.after(50*time.Second, progressing, "canary=v2 ")
	s.reports("canary", "v2", Healthy)
	s.after(0, progressing, "canary=v2 ")
	if _, again := advance(s.progress, s.situation); again != time.Minute {
		t.Errorf("the soak's end is due in %s", again)
	}
	// Silence, as after a restart of the hub, neither ends the soak nor starts it again.
	s.reports("canary", "v2", Unknown)
	s.after(2*time.Minute, progressing, "canary=v2 ")
	s.reports("canary", "v2", Healthy)
	s.after(0, progressing, "a=v2 b=v2 canary=v2 ")

	s.reports("a", "v2", Healthy)
	s.after(0, progressing, "a=v2 b=v2 c=v2 canary=v2 ")
	s.reports("b", "v2", Healthy)
	s.reports("c", "v2", Healthy)
	s.after(0, v1alpha1.RolloutComplete, "")
	if s.progress.Stable != release("v2") || *s.progress.Previous != release("v1") {
		t.Errorf("it ended as %+v", s.progress)
	}
}

func TestFailure(t *testing.T) {
	canary := []v1alpha1.Wave{{Name: "canary"}}
	t.Run("a timeout halts, and a retry has the time again", func(t *testing.T) {
		s := simulate(t, v1alpha1.RolloutPolicy{Waves: canary})
		s.after(0, progressing, "canary=v2 ")
		s.reports("canary", "v2", Unhealthy)
		s.after(defaultTimeout-time.Second, progressing, "canary=v2 ")
		s.after(time.Second, v1alpha1.RolloutHalted, "canary=v2 ")
		s.spec.Request = v1alpha1.RequestRetry
		s.after(time.Hour, progressing, "canary=v2 ")
	})
	t.Run("a lasting fault rolls back at once, and stays so", func(t *testing.T) {
		s := simulate(t, v1alpha1.RolloutPolicy{Waves: canary, OnFailure: v1alpha1.FailureRollback})
		s.after(0, progressing, "canary=v2 ")
		s.reports("canary", "v2", Failed)
		s.after(0, v1alpha1.RolloutRolledBack, "")
		s.reports("canary", "v1", Healthy)
		s.after(time.Hour, v1alpha1.RolloutRolledBack, "")
	})
	t.Run("what a bad change broke does not excuse the next", func(t *testing.T) {
		s := simulate(t, v1alpha1.RolloutPolicy{Waves: canary})
		s.after(0, progressing, "canary=v2 ")
		s.reports("canary", "v2", Failed)
		s.after(0, v1alpha1.RolloutHalted, "canary=v2 ")
		s.latest = release("v3")
		s.after(0, progressing, "canary=v3 ")
		s.reports("canary", "v3", Failed)
		s.after(0, v1alpha1.RolloutHalted, "canary=v3 ")
		s.latest = release("v1")
		s.after(0, v1alpha1.RolloutComplete, "")
	})
	t.Run("nor does it after a rollback", func(t *testing.T) {
		s := simulate(t, v1alpha1.RolloutPolicy{Waves: canary, OnFailure: v1alpha1.FailureRollback})
		s.after(0, progressing, "canary=v2 ")
		s.reports("canary", "v2", Failed)
		s.after(0, v1alpha1.RolloutRolledBack, "")
		s.reports("canary", "v1", Unhealthy)
		s.spec.Request = v1alpha1.RequestRetry
		s.after(0, progressing, "canary=v2 ")
		s.reports("canary", "v2", Failed)
		s.after(0, v1alpha1.RolloutRolledBack, "")
		s.reports("canary", "v1", Healthy)
		if s.after(0, v1alpha1.RolloutRolledBack, ""); len(s.progress.Recovering) > 0 {
			t.Errorf("%v is still recovering", s.progress.Recovering)
		}
	})
	t.Run("a canary that is away passes nothing", func(t *testing.T) {
		s := simulate(t, v1alpha1.RolloutPolicy{Waves: canary})
		s.reports("canary", "v1", Away)
		s.after(0, progressing, "")
		s.after(time.Hour, progressing, "")
		s.reports("canary", "v1", Healthy)
		s.after(0, progressing, "canary=v2 ")
	})
	t.Run("taking waves out of the policy skips no check", func(t *testing.T) {
		s := simulate(t, v1alpha1.RolloutPolicy{Waves: canary})
		s.progress.Target, s.progress.Phase, s.progress.Wave = release("v2"), progressing, 5
		s.after(0, progressing, "a=v2 b=v2 c=v2 canary=v2 ")
	})
	t.Run("what was unhealthy before, or came later, does not count", func(t *testing.T) {
		s := simulate(t, v1alpha1.RolloutPolicy{Waves: canary})
		s.reports("canary", "v1", Unhealthy)
		s.after(0, progressing, "canary=v2 ")
		s.reports("canary", "v2", Failed)
		s.survey["canary"] = append(s.survey["canary"], Observation{ID: manifest.ID{Name: "late"}, Created: s.now.Add(time.Second), Release: release("v2"), Health: Failed})
		s.after(time.Hour, progressing, "canary=v2 ") // nor for the change
		s.survey["canary"][1].Health = Healthy
		s.after(time.Second, progressing, "a=v2 b=v2 c=v2 canary=v2 ")
	})
	t.Run("a member that arrives in a wave which has passed is caught up", func(t *testing.T) {
		s := simulate(t, v1alpha1.RolloutPolicy{Waves: canary})
		delete(s.survey, "canary")
		s.after(0, progressing, "a=v2 b=v2 c=v2 ")
		s.reports("canary", "v2", Healthy)
		s.after(0, progressing, "a=v2 b=v2 c=v2 canary=v2 ")
	})
}

func TestATenantsEdit(t *testing.T) {
	start := func(t *testing.T) *simulation {
		t.Helper()
		s := simulate(t, v1alpha1.RolloutPolicy{Waves: []v1alpha1.Wave{{Name: "canary"}}, OnFailure: v1alpha1.FailureRollback})
		s.after(0, progressing, "canary=v2 ")
		s.reports("canary", "v2", Failed)
		s.survey["canary"][0].Edited = s.now.Add(time.Second)
		s.after(time.Hour, progressing, "canary=v2 ")
		s.survey["canary"][0].Edited = time.Time{} // as after a restart of the hub
		s.after(time.Hour, progressing, "canary=v2 ")
		return s
	}
	for health, want := range map[Health]string{Healthy: "a=v2 b=v2 c=v2 canary=v2 ", Failed: ""} {
		s, phase := start(t), progressing
		if health == Failed {
			phase = v1alpha1.RolloutRolledBack
		}
		s.survey["canary"] = append(s.survey["canary"], Observation{ID: manifest.ID{Name: "other"}, Release: release("v2"), Health: health})
		s.after(0, phase, want)
	}
	s := start(t)
	s.reports("canary", "v2", Healthy)
	s.after(0, progressing, "a=v2 b=v2 c=v2 canary=v2 ")
}

func TestARestartExcusesNothing(t *testing.T) {
	s := simulate(t, v1alpha1.RolloutPolicy{Waves: []v1alpha1.Wave{{Name: "canary"}}})
	s.latest, s.spec.Request = release("v1"), v1alpha1.RequestRestart
	s.reports("canary", "", Unhealthy)
	s.after(0, progressing, "canary=v1 ")
	s.reports("canary", "v1", Failed)
	if s.after(0, v1alpha1.RolloutHalted, "canary=v1 "); s.progress.Stable != release("") {
		t.Errorf("the others get %v", s.progress.Stable)
	}
}
