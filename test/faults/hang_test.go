package faults

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"hubsync.dev/hubsync/test/testbed"
)

// hang accepts each request and never answers. The returned function ends that.
func hang(c *testbed.Cluster) (release func()) {
	over, cancel := context.WithCancel(context.Background())
	c.Proxy.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		select {
		case <-r.Context().Done():
		case <-over.Done():
		}
		panic(http.ErrAbortHandler)
	})
	return func() {
		c.Proxy.Intercept(nil)
		cancel()
	}
}

func TestHangingMembersHoldUpNoOther(t *testing.T) {
	f := newFleet(t)
	composition := f.compose(f.name("k"), blueprint{slots: []slot{{configMaps, "anchor"}}})
	healthy := []string{agentB, pushB}
	// There are more claims than workers.
	const claims = 20
	putAll := func(value int) {
		for i := range claims {
			f.put(f.name("c%d", i), owner{composition: composition, members: members, value: value})
		}
	}
	goOn := func(value int) {
		t.Helper()
		putAll(value)
		f.put(f.name("new%d", value), owner{composition: composition, members: healthy})
		for _, name := range healthy {
			for i := range claims {
				f.member(name).Wait(testbed.ConfigMap(f.name("c%d-anchor", i)), fmt.Sprintf(`self.metadata.annotations[%q] == "v0-%d"`, valueKey, value))
			}
		}
		f.Hub.Wait(things+"/$NS/"+f.name("new%d", value), testbed.Ready)
		f.Hub.Wait(things+"/$NS/$NS-c0", `self.status.observedGeneration == self.metadata.generation && self.status.readyClusters == 2`)
	}
	putAll(0)
	f.converge()

	releases := []func(){hang(f.Cluster(pushA)), hang(f.Cluster(agentA))}
	release := sync.OnceFunc(func() {
		for _, release := range releases {
			release()
		}
	})
	defer release()
	goOn(1)
	f.killAll()
	f.revive()
	goOn(2)
	f.Hub.Wait(testbed.Member(pushA), testbed.Because("Ready", "Unreachable", "no answer"))

	release()
	f.Cluster(agentA).Kill()
	f.revive()
	f.converge()
	f.clear()
}

// watchLog follows which watches are open on a cluster.
type watchLog struct {
	mu sync.Mutex
	// open counts them by path, query and credential, and broad holds each list or watch that had no selector.
	open  map[openWatch]int
	broad []string
}

type openWatch struct{ path, token string }

func (l *watchLog) intercept(w http.ResponseWriter, r *http.Request, next http.Handler) {
	query := r.URL.Query()
	key, count := openWatch{r.URL.Path, r.Header.Get("Authorization")}, func(key openWatch, n int) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.open[key] += n
	}
	if (query.Has("watch") || query.Has("limit")) && query.Get("labelSelector") == "" && query.Get("fieldSelector") == "" {
		l.mu.Lock()
		l.broad = append(l.broad, r.URL.String())
		l.mu.Unlock()
	}
	if query.Has("watch") {
		count(key, 1)
		defer count(key, -1)
	}
	next.ServeHTTP(w, r)
}

// await waits until a watch that matches is open, or until none is.
func (l *watchLog) await(t *testing.T, want bool, what string, match func(openWatch) bool) (found openWatch) {
	t.Helper()
	testbed.Eventually(t, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		found = openWatch{}
		for key, n := range l.open {
			if n > 0 && match(key) {
				found = key
			}
		}
		if (found.path != "") != want {
			return fmt.Errorf("is there a watch %s? %t", what, !want)
		}
		return nil
	})
	return found
}

func TestWatchesFollowUseAndCredentials(t *testing.T) {
	f := newFleet(t)
	logs := map[string]*watchLog{}
	f.killAll()
	for _, name := range anyCluster {
		logs[name] = &watchLog{open: map[openWatch]int{}}
		f.Cluster(name).Proxy.Intercept(logs[name].intercept)
	}
	f.revive()
	b := blueprint{slots: []slot{{configMaps, "anchor"}, {roles, "x"}}}
	composition := f.compose(f.name("k"), b)
	f.put(f.name("one"), owner{composition: composition, members: oneOfEach})
	f.converge()
	onRoles := func(w openWatch) bool { return strings.HasSuffix(w.path, "/roles") }
	for _, name := range oneOfEach {
		logs[name].await(t, true, "on Roles", onRoles)
	}
	f.compose(composition, blueprint{slots: b.slots[:1]})
	f.converge()
	for _, name := range oneOfEach {
		logs[name].await(t, false, "on Roles", onRoles)
		logs[name].mu.Lock()
		if len(logs[name].broad) > 0 {
			t.Errorf("%s was asked for objects that are not hubsync's: %q", name, logs[name].broad)
		}
		logs[name].mu.Unlock()
	}

	// The old tokens are revoked with their ServiceAccounts, and joining again gives new ones.
	old := logs[pushA].await(t, true, "at all", func(openWatch) bool { return true })
	f.member(pushA).Delete(accounts + "/hubsync-system/hubsync-push-hub")
	f.Hub.Delete(accounts + "/hubsync-member-agent-a/agent")
	for name, mode := range map[string]string{pushA: "push", agentA: "agent"} {
		f.CLI("join", name, "--mode="+mode, "--kubeconfig="+f.Hub.Proxy.Kubeconfig, "--member-kubeconfig="+f.Cluster(name).Proxy.Kubeconfig, "--label=pair="+mode, "--label=side=a")
	}
	logs[pushA].await(t, false, "with the old token", func(w openWatch) bool { return w.token == old.token })
	f.Hub.Proxy.Disconnect()
	f.put(f.name("one"), owner{composition: composition, members: oneOfEach, value: 1})
	f.converge()
	for _, name := range oneOfEach {
		f.member(name).Patch(testbed.ConfigMap("$NS-one-anchor"), "metadata: {annotations: {"+valueKey+": drifted}}")
	}
	f.converge()
	f.clear()
}
