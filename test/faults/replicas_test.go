package faults

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/test/testbed"
)

var pushed = []string{pushA, pushB}

// replicas is a fleet whose hub runs as several processes. Each write to a Push member is checked against the hub's Leases.
type replicas struct {
	*fleet
	composition string
	round       int
	// meddle, if set, sees each request to a Push member first.
	meddle atomic.Pointer[testbed.Interceptor]
	// secretEvents holds up the watches on the members' Secrets.
	secretEvents sync.RWMutex
}

// ids gives each id that a replica has had, as its log tells them.
func ids(replica *testbed.Cluster) (all []string) {
	for _, match := range regexp.MustCompile(`"Taking a share of the members".*"replica":"([^"]+)"`).FindAllStringSubmatch(replica.Log(), -1) {
		all = append(all, match[1])
	}
	return all
}

// writer is the id of the replica that has sent a write.
func writer(r *http.Request) string {
	return strings.TrimSuffix(strings.TrimPrefix(r.UserAgent(), "hubsync ("), ")")
}

func composes(r *http.Request) bool {
	return isWrite(r) && (strings.HasSuffix(r.URL.Query().Get("fieldManager"), "/compose") || strings.Contains(r.URL.Path, "/configmaps/"))
}

// holders gives the composer of each member, as kubectl shows it.
func (f *replicas) holders() (map[string]string, error) {
	locks, _, err := f.Hub.Client.List(f.T.Context(), kube.Selection{GVK: manifest.LeaseKind, Labels: v1alpha1.LabelShare + "=member"})
	holders := map[string]string{}
	for _, lock := range locks {
		holders[lock.Labels[v1alpha1.LabelMember]] = fmt.Sprint(lock.Content()["spec"].(map[string]any)["holderIdentity"])
	}
	return holders, err
}

// lagging is a watch whose events wait while its lock is held.
type lagging struct {
	http.ResponseWriter
	lock *sync.RWMutex
}

func (l lagging) Write(data []byte) (int, error) {
	l.lock.RLock()
	defer l.lock.RUnlock()
	return l.ResponseWriter.Write(data)
}

func (l lagging) Unwrap() http.ResponseWriter { return l.ResponseWriter }

// changeInput has a composite arrive before the Secret that sync wrote ahead of it.
func (f *replicas) changeInput(member string) {
	f.T.Log("A composer's watch on Secrets lags")
	input := func(word string) {
		f.Hub.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: input, namespace: $NS}, data: {word: " + word + "}}")
	}
	input("old")
	f.Template(`placement: {clusterNames: [` + member + `]}
inputs: [{name: given, configMapRef: {namespace: $NS, name: input}}]
resources: [{name: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: output, namespace: $NS}, data: {word: "${inputs.given.word}"}}}]`)
	f.Hub.Wait(testbed.Template, testbed.Ready)
	on, instance := f.member(member), f.Composite(testbed.Template)
	old := on.Get(instance).Digest()
	func() {
		f.secretEvents.Lock()
		defer f.secretEvents.Unlock()
		input("new")
		on.Wait(instance, fmt.Sprintf("self.status.hubsync.digest != %q", old))
		on.Is(testbed.ConfigMap("output"), `self.data.word == "new"`)
	}()
	f.Hub.Delete(testbed.Template)
	f.Hub.WaitGone(testbed.Template)
}

// connect has the leader hear that a composite is Ready before it hears of its connection details.
func (f *replicas) connect(member string) {
	f.T.Log("The leader's watch on Secrets lags")
	f.Compose("connectionDetails: {host: here}")
	func() {
		f.secretEvents.Lock()
		defer f.secretEvents.Unlock()
		f.Claim("writeConnectionSecretToRef: {name: connection}\nplacement: {clusterNames: [" + member + "]}")
		f.member(member).Wait(f.Composite(testbed.Claim), testbed.Ready)
		f.Hub.Holds(testbed.Claim, `cond.?Ready.status.orValue("") != "True"`)
	}()
	f.Hub.Wait(testbed.Claim, testbed.Ready)
	f.Hub.Is("v1/Secret/$NS/connection", `has(self.data.host)`)
	f.Hub.Delete(testbed.Claim)
	f.Hub.WaitGone(testbed.Claim)
}

func (f *replicas) referee(member string) testbed.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/secrets") && !testbed.Counted(r) {
			w = lagging{w, &f.secretEvents}
		}
		checked := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if composes(r) {
				if holders, err := f.holders(); err == nil && r.Context().Err() == nil && holders[member] != writer(r) {
					f.T.Errorf("%s sent %s %s to %s, whose composer is %q", writer(r), r.Method, r.URL.Path, member, holders[member])
				}
			}
			next.ServeHTTP(w, r)
		})
		if meddle := f.meddle.Load(); meddle != nil {
			(*meddle)(w, r, checked)
			return
		}
		checked(w, r)
	}
}

func (f *replicas) intercept(i testbed.Interceptor) { f.meddle.Store(&i) }

// shared waits until these replicas compose the two Push members, in even shares, and returns a member of the last.
func (f *replicas) shared(among ...*testbed.Cluster) (member string) {
	f.T.Helper()
	testbed.Eventually(f.T, func() error {
		holders, err := f.holders()
		for _, replica := range among {
			id := last(ids(replica))
			share := slices.DeleteFunc(slices.Clone(pushed), func(name string) bool { return id == "" || holders[name] != id })
			if member = last(share); len(share) != len(pushed)/len(among) {
				return errors.Join(err, fmt.Errorf("the replica %q has %v, of %v", id, share, holders), replica.Process().Err())
			}
		}
		return err
	})
	return member
}

// change gives each claim a new value, and one of its objects a new name. A composer that goes by an older claim would show.
func (f *replicas) change() {
	f.T.Helper()
	f.round++
	for i := range 8 {
		f.put(f.name("c%d", i), owner{composition: f.composition, members: pushed, value: f.round, suffix: f.round})
	}
}

func (f *replicas) signal(replica *testbed.Cluster, signal syscall.Signal) {
	f.T.Helper()
	testbed.Must(f.T, replica.Process().Signal(signal))
}

func (f *replicas) await(what string, happened func() bool) {
	f.T.Helper()
	testbed.Eventually(f.T, func() error {
		if !happened() {
			return errors.New("not yet: " + what)
		}
		return nil
	})
}

func scrape(t *testing.T, address string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/metrics", http.NoBody)
	testbed.Must(t, err)
	response, err := http.DefaultClient.Do(request)
	testbed.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testbed.Must(t, err)
	return string(text)
}

// TestReplicasShareMembers takes one hub through all that moves a member. Each converge also checks that no UID has changed.
func TestReplicasShareMembers(t *testing.T) {
	f := &replicas{fleet: newFleet(t)}
	f.Hub.Kill()
	for _, member := range pushed {
		f.Cluster(member).Proxy.Intercept(f.referee(member))
	}
	f.composition = f.compose(f.name("k"), blueprint{slots: []slot{{configMaps, "anchor"}, {configMaps, following}, {secrets, "token"}}, generated: true})
	// The first leader's Leases outlast the test's patience, so it can only be replaced by handing over.
	leader := f.StartReplica(t, f.name("leader"), "--lease-duration=10m")
	f.change()
	f.shared(leader)
	port, err := local.ReservePort(t.Context())
	testbed.Must(t, err)
	defer func() { testbed.Must(t, port.Release()) }()
	second := f.StartReplica(t, f.name("second"), "--lease-duration=3s", "--metrics-bind-address="+port.Address())
	member := f.shared(leader, second)
	f.converge()
	f.await("its metrics name its member", func() bool {
		return strings.Contains(scrape(t, port.Address()), fmt.Sprintf("hubsync_member_composer{member=%q,replica=%q} 1", member, last(ids(second))))
	})

	f.changeInput(member)
	f.connect(member)

	t.Log("A new kubeconfig reaches a replica that does not lead")
	connections := func() int { return strings.Count(second.Log(), `"Composing the member"`) }
	secret, before := "v1/Secret/hubsync-system/"+member, connections()
	data, err := kube.Data(f.Hub.Get(secret))
	testbed.Must(t, err)
	f.Hub.Patch(secret, fmt.Sprintf("stringData: {kubeconfig: %q}", string(data[v1alpha1.KubeconfigKey])+"\n# rotated\n"))
	f.await("it connects anew", func() bool { return connections() > before })
	f.change()
	f.converge()

	t.Log("A replica is frozen, and thaws with changes waiting in its watches")
	f.signal(second, syscall.SIGSTOP)
	f.change()
	f.shared(leader)
	f.converge()
	f.signal(second, syscall.SIGCONT)
	f.shared(leader, second)

	t.Log("A replica is cut off from the hub, and still reaches its member")
	second.Proxy.Cut()
	f.change()
	f.shared(leader)
	f.change()
	f.converge()
	second.Proxy.Intercept(nil)
	f.shared(leader, second)

	t.Log("The hub is away for longer than a Lease, and nothing moves")
	lapses := func() int { return strings.Count(second.Log(), "Composing nothing until") }
	before = lapses()
	leader.Proxy.Cut()
	second.Proxy.Cut()
	f.await("it stops composing", func() bool { return lapses() > before })
	terms, id := len(ids(second)), last(ids(second))
	second.Proxy.Intercept(nil)
	f.await("it begins again", func() bool { return len(ids(second)) > terms })
	if now := ids(second)[terms]; now != id {
		t.Errorf("the replica %s came back as %s", id, now)
	}
	leader.Proxy.Intercept(nil)
	f.shared(leader, second)

	t.Log("A replica is killed in the middle of its writes")
	var writes atomic.Int64
	f.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if composes(r) && slices.Contains(ids(second), writer(r)) && writes.Add(1) == 5 {
			defer second.Kill()
			loseReply(r, next)
		}
		next.ServeHTTP(w, r)
	})
	f.await("it is killed", func() bool { f.change(); return second.Process().Err() != nil })
	f.shared(leader)
	f.converge()

	t.Log("A replica that cannot reach its member leaves it to another")
	f.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/leases/") { // the leader only renews
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	})
	blind := f.StartReplica(t, f.name("blind"), "--lease-duration=3s")
	f.await("it gives up", func() bool { return strings.Contains(blind.Log(), "cannot reach the member") })
	f.shared(leader)
	f.signal(blind, syscall.SIGTERM)

	heir := f.StartReplica(t, f.name("heir"), "--lease-duration=8s")
	f.handOver(leader, heir)
	survivor := f.StartReplica(t, f.name("survivor"), "--lease-duration=10m")
	f.freezeLeader(heir, survivor)

	f.clear()
	f.await("the Leases of former replicas are gone", func() bool {
		leases, _, err := f.Hub.Client.List(t.Context(), kube.Selection{GVK: manifest.LeaseKind, Labels: v1alpha1.LabelShare})
		return err == nil && len(leases) == 1+len(pushed)
	})
	f.signal(survivor, syscall.SIGTERM)
	f.await("the last replica exits", func() bool { return survivor.Process().Err() != nil })
}

// handOver stops the leader while one of its composer's writes is under way.
func (f *replicas) handOver(leader, heir *testbed.Cluster) {
	f.T.Log("The leader stops cleanly")
	f.meddle.Store(nil)
	f.shared(heir, leader)
	var stopped atomic.Bool
	f.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if composes(r) && slices.Contains(ids(leader), writer(r)) && !stopped.Swap(true) {
			_ = leader.Process().Signal(syscall.SIGTERM)
			select {
			case <-r.Context().Done():
				f.T.Error("the leader did not wait for the answer to its write")
			case <-time.After(testbed.Moment / 3):
			}
		}
		next.ServeHTTP(w, r)
	})
	f.await("the leader writes", func() bool { f.change(); return stopped.Load() })
	f.shared(heir)
	f.converge()
	f.await("it exits", func() bool { return leader.Process().Err() != nil })
	if err := leader.Process().Err(); !strings.Contains(err.Error(), "exit status 0") {
		f.T.Error(err)
	}
}

// freezeLeader checks that a leader which thaws writes nothing to a member, by sync either.
func (f *replicas) freezeLeader(leader, heir *testbed.Cluster) {
	f.T.Log("The leader is frozen, and thaws")
	f.shared(leader, heir)
	f.signal(leader, syscall.SIGSTOP)
	f.change()
	f.shared(heir)
	f.converge()
	former := ids(leader)
	f.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isWrite(r) && slices.Contains(former, writer(r)) {
			f.T.Errorf("the former leader sent %s %s", r.Method, r.URL.Path)
		}
		next.ServeHTTP(w, r)
	})
	f.signal(leader, syscall.SIGCONT)
	f.await("it exits", func() bool { return leader.Process().Err() != nil })
	f.shared(heir)
	f.converge()
}
