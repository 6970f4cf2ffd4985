// Package faults kills hubsync, disturbs its clusters and restores its hub, and checks that nothing is lost or leaked.
// No test here runs beside another, and each works on members of both modes.
package faults

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/test/testbed"
)

// Its clusters have no garbage collector, which would hide leaks.
var stage = testbed.NewStage(local.Options{})

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	pushA, pushB   = "push-a", "push-b"
	agentA, agentB = "agent-a", "agent-b"
)

var (
	agents  = []string{agentA, agentB}
	members = []string{agentA, agentB, pushA, pushB}
	// oneOfEach has a member of each mode.
	oneOfEach = []string{agentA, pushA}
)

// fleet is a scenario with all four members, and a model of what they should hold.
type fleet struct {
	*testbed.Scenario
	*model
	// leaving holds what was deleted and may still be on the hub, and unsent what waits for that to be made again.
	leaving, unsent map[string]bool
	uids            map[object]string
	tally
}

func newFleet(t *testing.T) *fleet {
	t.Helper()
	stage.Scenario(t, v1alpha1.ModeAgent)
	s := stage.Scenario(t, v1alpha1.ModePush)
	f := &fleet{Scenario: s, model: newModel(s.NS), leaving: map[string]bool{}, unsent: map[string]bool{}}
	for _, name := range agents {
		f.member(name).Apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	}
	t.Cleanup(func() {
		for _, c := range f.clusters() {
			c.Proxy.Intercept(nil)
		}
		f.revive()
	})
	return f
}

func (f *fleet) member(name string) testbed.View { return f.On(f.Cluster(name)) }

func (f *fleet) clusters() []*testbed.Cluster {
	all := []*testbed.Cluster{f.Hub.Cluster}
	for _, name := range members {
		all = append(all, f.Cluster(name))
	}
	return all
}

// runners are the clusters that have a hubsync process.
func (f *fleet) runners() []*testbed.Cluster { return f.clusters()[:1+len(agents)] }

// start starts a cluster's process unless that runs.
func (f *fleet) start(c *testbed.Cluster) error {
	switch {
	case c.Process().Err() == nil:
		return nil
	case c == f.Hub.Cluster:
		return f.StartHub()
	}
	return c.StartAgent()
}

func (f *fleet) revive() {
	for _, c := range f.runners() {
		testbed.Must(f.T, f.start(c))
	}
}

func (f *fleet) killAll() {
	for _, c := range f.runners() {
		c.Kill()
	}
}

// rest waits until hubsync has written nothing for a while, and returns what it wrote since the last call.
func (f *fleet) rest() (writes []string) {
	f.T.Helper()
	last := time.Now()
	testbed.Eventually(f.T, func() error {
		for _, c := range f.clusters() {
			for _, request := range testbed.Writes(c.Proxy.Requests()) {
				writes, last = append(writes, c.Name+": "+request.String()), time.Now()
			}
		}
		if time.Since(last) < 2*testbed.Moment {
			return fmt.Errorf("writes go on: %q", writes[max(len(writes)-8, 0):])
		}
		return nil
	})
	return writes
}

func isWrite(r *http.Request) bool { return r.Method != http.MethodGet && testbed.Counted(r) }

// loseReply lets a request take effect, and drops its reply.
func loseReply(r *http.Request, next http.Handler) {
	next.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}
