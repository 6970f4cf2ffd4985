package faults

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"hubsync.dev/hubsync/test/testbed"
)

// ration lets hubsync make a set number of writes for each claim. The last takes effect and gets no reply,
// and none follows it, so the clusters are left as a crash after that very write would leave them.
type ration struct {
	claim *regexp.Regexp
	mu    sync.Mutex
	left  map[string]int
	// landing counts the writes that are under way.
	landing atomic.Int64
}

func (r *ration) intercept(w http.ResponseWriter, req *http.Request, next http.Handler) {
	name := r.claim.FindString(req.URL.Path)
	r.mu.Lock()
	left, rationed := r.left[name]
	if rationed = rationed && isWrite(req); rationed && left > 0 {
		r.left[name]--
		r.landing.Add(1)
		defer r.landing.Add(-1)
	}
	r.mu.Unlock()
	switch {
	case !rationed || left > 1:
		next.ServeHTTP(w, req)
	case left == 1:
		loseReply(req, next)
	default:
		time.Sleep(20 * time.Millisecond) // so that retries take little CPU
		panic(http.ErrAbortHandler)
	}
}

func (r *ration) leftFor(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.left[name]
}

// TestCrashAfterEachWrite gives each pair of a story and a number of writes its own claim, so that one kill serves them all.
func TestCrashAfterEachWrite(t *testing.T) {
	f := newFleet(t)
	wide := f.compose(f.name("wide"), blueprint{slots: []slot{{configMaps, "anchor"}, {roles, "x"}}, generated: true})
	narrow := f.compose(f.name("narrow"), blueprint{slots: []slot{{configMaps, "anchor"}, {accounts, "y"}}, value: 1})
	const deleted = ""
	stories := []struct{ before, during, whileDown string }{
		{deleted, wide, wide}, {deleted, wide, narrow}, {deleted, wide, deleted},
		{wide, narrow, narrow}, {wide, narrow, wide}, {wide, narrow, deleted},
		{wide, deleted, deleted},
	}
	set := func(name, member, from, to string) {
		switch {
		case from == to:
		case to == deleted:
			f.remove(name)
		default:
			f.put(name, owner{composition: to, members: []string{member}, value: len(f.owners[name])})
		}
	}
	r := &ration{claim: regexp.MustCompile(f.name(`w\d+-\d+-(push|agent)-a`)), left: map[string]int{}}
	each := func(writes func(story int, member string) []int, do func(name, member string, story, writes int)) {
		for i := range stories {
			for _, member := range oneOfEach {
				for _, n := range writes(i, member) {
					do(f.name("w%d-%d-%s", i, n, member), member, i, n)
				}
			}
		}
	}
	prepare := func(name, member string, i, _ int) { set(name, member, deleted, stories[i].before) }
	act := func(name, member string, i, n int) {
		r.mu.Lock()
		r.left[name] = n
		r.mu.Unlock()
		set(name, member, stories[i].before, stories[i].during)
	}
	for _, c := range f.clusters() {
		c.Proxy.Intercept(r.intercept)
	}

	// A first claim of each story, with writes to spare, shows how many there are.
	const plenty = 1000
	spare := func(int, string) []int { return []int{plenty} }
	each(spare, prepare)
	f.converge()
	each(spare, act)
	f.converge()
	counted := func(i int, member string) (numbers []int) {
		for n := range plenty - r.leftFor(f.name("w%d-%d-%s", i, plenty, member)) {
			numbers = append(numbers, n+1)
		}
		return numbers
	}
	writes := map[string][]int{}
	each(spare, func(_, member string, i, _ int) {
		if writes[fmt.Sprint(i, member)] = counted(i, member); len(counted(i, member)) < 4 {
			t.Fatalf("only %d writes were told to be those of story %d on %s", len(counted(i, member)), i, member)
		}
	})
	every := func(i int, member string) []int { return writes[fmt.Sprint(i, member)] }

	each(every, prepare)
	f.converge()
	each(every, act)
	testbed.Eventually(t, func() (err error) {
		unsettled := f.unsettled()
		each(every, func(name, _ string, _, _ int) {
			if why := unsettled[name]; why != "" && r.leftFor(name) > 0 {
				err = fmt.Errorf("%s has neither finished nor used its writes: %s", name, why)
			}
		})
		if r.landing.Load() > 0 {
			return errors.New("writes are under way")
		}
		return err
	})
	f.killAll()

	crashes := 0
	each(every, func(name, member string, i, _ int) {
		if r.leftFor(name) == 0 {
			crashes++
		}
		set(name, member, stories[i].during, stories[i].whileDown)
	})
	for _, c := range f.clusters() {
		c.Proxy.Intercept(nil)
	}
	f.revive()
	f.converge()
	t.Logf("%d crash points, %d UIDs seen kept", crashes, f.kept)
	f.clear()
}
