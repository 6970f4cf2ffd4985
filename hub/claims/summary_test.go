package claims

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/problem"
)

func placedOn(names ...string) *intention {
	in := &intention{generation: 1, targets: map[string]*target{}}
	var fleet []*members.Member
	for _, name := range names {
		fleet = append(fleet, &members.Member{Probed: true, MemberCluster: &v1alpha1.MemberCluster{Name: name}})
		in.targets[name] = &target{chosen: true, bundle: &deliver.Bundle{Action: v1alpha1.ActionApply}}
	}
	in.fleet = members.NewFleet(fleet...)
	return in
}

func says(report v1alpha1.Report) outcome { return outcome{Report: report} }

func TestALargeFleetShowsTheUnhealthyFirst(t *testing.T) {
	var names []string
	answers := map[string]outcome{}
	for i := range 150 {
		name := fmt.Sprintf("m%03d", i)
		names, answers[name] = append(names, name), says(v1alpha1.Report{Synced: true, Ready: true})
	}
	answers["m140"] = says(v1alpha1.Report{Synced: true, Reason: v1alpha1.ReasonNotReady, Message: "slow"})
	answers["m149"] = says(v1alpha1.Report{Reason: "not a reason!", Message: "broken"})
	s := summarize(placedOn(names...), answers, v1alpha1.SyncStatus{}, false, nil)
	if len(s.Clusters) != v1alpha1.MaxReportedClusters || s.Clusters[0].Name != "m149" || s.Clusters[1].Name != "m140" || s.PlacedClusters != 150 || s.ReadyClusters != 148 {
		t.Errorf("%d of %d are ready, and %d are shown, starting with %v", s.ReadyClusters, s.PlacedClusters, len(s.Clusters), s.Clusters[:2])
	}
	if ready := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReady); ready.Reason != v1alpha1.ReasonNotReady || ready.Message != "m149: broken (and 1 more members)" {
		t.Errorf("Ready is %+v", ready)
	}
}

func TestNoAnswerIsNotReadyAndKeepsTheFields(t *testing.T) {
	fields := &runtime.RawExtension{Raw: []byte(`{"url":"x"}`)}
	before := v1alpha1.SyncStatus{Clusters: []v1alpha1.ClusterStatus{{Name: "a", Ready: true, Status: fields}}}
	s := summarize(placedOn("a"), nil, before, false, nil)
	if s.settled || !meta.IsStatusConditionFalse(s.Conditions, v1alpha1.ConditionReady) || s.only.Status != fields {
		t.Errorf("the summary is %+v", s)
	}
}

func TestConnectionData(t *testing.T) {
	gives := func(password string) outcome {
		return outcome{Details: map[string][]byte{"password": []byte(password)}}
	}
	type data = map[string][]byte
	for name, c := range map[string]struct {
		members      []string
		answers      map[string]outcome
		stored, want data
	}{
		"one member":      {members: []string{"a"}, answers: map[string]outcome{"a": gives("1")}, want: data{"password": []byte("1")}},
		"a silent member": {members: []string{"a"}, stored: data{"password": []byte("0")}, want: data{"password": []byte("0")}},
		"a failed read": {
			members: []string{"a"}, stored: data{"password": []byte("0")}, want: data{"password": []byte("0")},
			answers: map[string]outcome{"a": {Answer: deliver.Answer{Report: v1alpha1.Report{Ready: true}}, fault: problem.New("ApplyFailed", "list")}},
		},
		"a held member": {
			members: []string{"a", "held"}, answers: map[string]outcome{"a": gives("1"), "held": gives("2")},
			stored: data{"a.password": []byte("0"), "held.password": []byte("0")}, want: data{"a.password": []byte("1"), "held.password": []byte("2")},
		},
		"a silent one among several": {
			members: []string{"a", "b"}, answers: map[string]outcome{"a": gives("1")},
			stored: data{"a.password": []byte("0"), "b.password": []byte("0"), "left.password": []byte("0")},
			want:   data{"a.password": []byte("1"), "b.password": []byte("0")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := placedOn(c.members...)
			if held := in.targets["held"]; held != nil {
				held.chosen, held.bundle.Action = false, v1alpha1.ActionObserve
			}
			if diff := cmp.Diff(c.want, connectionData(in, c.answers, c.stored)); diff != "" {
				t.Error(diff)
			}
		})
	}
}
