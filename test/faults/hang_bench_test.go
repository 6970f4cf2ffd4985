package faults

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/test/testbed"
)

const (
	benchClaims = 50
	// benchPhase outlasts the hub's deadlines, so a hang is measured both before and after it is noticed.
	benchPhase = 40 * time.Second
	benchPace  = 100 * time.Millisecond
	// worstRatio is how much a hanging member may add to the others' latency, and to the hub's memory.
	worstRatio = 1.5
)

// BenchmarkHangingMember edits claims that are on three members, and times each edit until two of them show it.
// It compares that, and the hub's memory, with the third healthy, hanging, and hanging from the hub's start.
func BenchmarkHangingMember(b *testing.B) {
	for _, mode := range testbed.Modes {
		b.Run(string(mode), func(b *testing.B) {
			names := []string{"one", "two", "three"}
			w, err := testbed.NewWorld(local.Options{}, names...)
			testbed.Must(b, err)
			defer w.Stop()
			e := &editor{b: b, world: w, changed: make(chan struct{}, 1)}
			for _, name := range names {
				testbed.Must(b, w.Join(w.Cluster(name), mode))
			}
			for _, name := range names[:2] {
				e.watch(w.Cluster(name))
			}
			e.apply(testbed.Things)
			e.apply(blueprint{slots: []slot{{configMaps, "anchor"}}}.composition("bench"))
			for range 3 * benchClaims {
				e.edit()
			}

			normal, memory := e.phase()
			b.ReportMetric(float64(normal.Microseconds())/1000, "normal-ms")
			b.ReportMetric(memory/1024, "normal-MiB")
			compare := func(name string) {
				latency, rss := e.phase()
				for unit, ratio := range map[string]float64{"latency": float64(latency) / float64(normal), "memory": rss / memory} {
					if b.ReportMetric(ratio, name+"-"+unit+"-ratio"); ratio > worstRatio {
						b.Errorf("with a member hanging %s, %s is %.2f times normal", name, unit, ratio)
					}
				}
			}
			defer hang(w.Cluster("three"))()
			compare("later")
			testbed.Must(b, w.StartHub())
			e.edit()
			compare("from-start")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// editor edits one claim after another.
type editor struct {
	b       *testing.B
	world   *testbed.World
	stores  []*watch.Store
	changed chan struct{}
	edits   int
}

func (e *editor) watch(c *testbed.Cluster) {
	store, _ := watch.NewCache(e.b.Context(), c.Client).Subscribe(kube.Selection{GVK: manifest.ConfigMapKind}, watch.Handler{Changed: func(_, _ *kube.Object) {
		select {
		case e.changed <- struct{}{}:
		default:
		}
	}})
	e.stores = append(e.stores, store)
}

func (e *editor) apply(text string) {
	documents, err := manifest.Read(strings.NewReader(strings.ReplaceAll(text, "$NS", "default")), "benchmark")
	testbed.Must(e.b, err)
	testbed.Eventually(e.b, func() error {
		m := documents[0].Object
		_, err := e.world.Hub.Client.Send(e.b.Context(), manifest.RefOf(m), kube.Patch{Type: types.ApplyPatchType, Manager: "user"}, m)
		return err
	})
}

// edit returns how long the change took to reach the watched members.
func (e *editor) edit() time.Duration {
	e.edits++
	name, started := fmt.Sprint("c", e.edits%benchClaims), time.Now()
	e.apply((&owner{composition: "bench", members: []string{"one", "two", "three"}, value: e.edits}).yaml(name))
	ctx, cancel := context.WithTimeout(e.b.Context(), testbed.Patience)
	defer cancel()
	for slices.ContainsFunc(e.stores, func(s *watch.Store) bool {
		o := s.Get("default", name+"-anchor")
		return o == nil || o.Annotations[valueKey] != fmt.Sprint("v0-", e.edits)
	}) {
		select {
		case <-e.changed:
		case <-ctx.Done():
			e.b.Fatalf("the edit of %s did not arrive", name)
		}
	}
	return time.Since(started)
}

// phase returns the mean latency, which every stall adds to, and the hub's resident KiB at the end.
func (e *editor) phase() (latency time.Duration, memory float64) {
	var edits time.Duration
	for end := time.Now().Add(benchPhase); time.Now().Before(end); edits++ {
		next := time.After(benchPace)
		latency += e.edit()
		<-next
	}
	out, err := exec.CommandContext(e.b.Context(), "ps", "-o", "rss=", "-p", strconv.Itoa(e.world.Hub.Process().PID())).Output()
	testbed.Must(e.b, err)
	memory, err = strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	testbed.Must(e.b, err)
	return latency / edits, memory
}
