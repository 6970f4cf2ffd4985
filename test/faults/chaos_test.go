package faults

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hubsync.dev/hubsync/test/testbed"
)

// fault disturbs one cluster, or its process, and puts that right after calling during.
type fault struct {
	name   string
	weight int
	// on names the clusters that it can strike.
	on     []string
	inject func(c *testbed.Cluster, during func()) error
}

var (
	hubOnly    = []string{"hub"}
	anyCluster = append([]string{"hub"}, members...)

	faultKinds = []fault{
		{"hub killed", 3, hubOnly, kill},
		{"agent killed", 3, agents, kill},
		{"frozen", 2, members, func(c *testbed.Cluster, during func()) error {
			if err := c.Freeze(); err != nil {
				return err
			}
			during()
			return c.Thaw()
		}},
		{"cut off", 3, anyCluster, func(c *testbed.Cluster, during func()) error {
			c.Proxy.Cut()
			defer c.Proxy.Intercept(nil)
			during()
			return nil
		}},
		{"restarted", 1, members, func(c *testbed.Cluster, _ func()) error { return c.Restart(context.Background()) }},
		{"429", 2, anyCluster, mostly(refuse(apierrors.NewTooManyRequests("slow down", 1)))},
		{"500", 2, anyCluster, mostly(refuse(apierrors.NewInternalError(context.DeadlineExceeded)))},
		{"404 from a gateway", 1, members, intercepted(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) })},
		{"replies lost", 3, anyCluster, mostly(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method != http.MethodGet {
				loseReply(r, next)
			}
			next.ServeHTTP(w, r)
		})},
	}
)

// kill leaves the restart to the supervisor.
func kill(c *testbed.Cluster, during func()) error {
	c.Kill()
	during()
	return nil
}

func refuse(err *apierrors.StatusError) testbed.Interceptor {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status)
	}
}

func intercepted(i testbed.Interceptor) func(*testbed.Cluster, func()) error {
	return func(c *testbed.Cluster, during func()) error {
		c.Proxy.Intercept(i)
		defer c.Proxy.Intercept(nil)
		during()
		return nil
	}
}

// mostly spares every third request, so that work fails halfway.
func mostly(i testbed.Interceptor) func(*testbed.Cluster, func()) error {
	var requests atomic.Int64
	return intercepted(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if requests.Add(1)%3 == 0 {
			next.ServeHTTP(w, r)
			return
		}
		i(w, r, next)
	})
}

// chaos injects faults, one at a time on each cluster, and restarts processes that have ended, as a kubelet would.
type chaos struct {
	fleet *fleet
	rng   *rand.Rand
	// deck is dealt to its end before it is shuffled again, so that each kind has its share.
	deck   []fault
	counts map[string]int
	busy   map[string]*sync.Mutex

	striking, supervising sync.WaitGroup
	cancel                context.CancelFunc
}

func newChaos(f *fleet, rng *rand.Rand) *chaos {
	ctx, cancel := context.WithCancel(context.Background())
	c := &chaos{fleet: f, rng: rng, counts: map[string]int{}, busy: map[string]*sync.Mutex{}, cancel: cancel}
	for _, name := range anyCluster {
		c.busy[name] = &sync.Mutex{}
	}
	for _, runner := range f.runners() {
		busy := c.busy[runner.Name]
		c.supervising.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
				if busy.TryLock() {
					c.check(f.start(runner))
					busy.Unlock()
				}
			}
		})
	}
	return c
}

func (c *chaos) check(err error) {
	if err != nil {
		c.fleet.T.Error(err)
	}
}

func (c *chaos) total() (n int) {
	for _, count := range c.counts {
		n += count
	}
	return n
}

// strike starts the next fault, and does not wait for it.
func (c *chaos) strike() {
	if len(c.deck) == 0 {
		for _, kind := range faultKinds {
			for range kind.weight {
				c.deck = append(c.deck, kind)
			}
		}
		c.rng.Shuffle(len(c.deck), func(i, j int) { c.deck[i], c.deck[j] = c.deck[j], c.deck[i] })
	}
	kind := c.deck[0]
	c.deck = c.deck[1:]
	c.counts[kind.name]++
	cluster, duration := c.fleet.Cluster(pick(c.rng, kind.on)), time.Duration(100+c.rng.IntN(1900))*time.Millisecond
	busy := c.busy[cluster.Name]
	c.striking.Go(func() {
		busy.Lock()
		defer busy.Unlock()
		if cluster.Process() != nil {
			c.check(c.fleet.start(cluster))
		}
		c.check(kind.inject(cluster, func() { time.Sleep(duration) }))
	})
}

// calm waits until every fault is over.
func (c *chaos) calm() { c.striking.Wait() }

func (c *chaos) stop() {
	c.calm()
	c.cancel()
	c.supervising.Wait()
	for _, runner := range c.fleet.runners() {
		for _, crash := range []string{"panic: ", "fatal error: ", "Observed a panic"} {
			if _, after, found := strings.Cut(runner.Log(), crash); found {
				c.fleet.T.Errorf("on %s: %s%.2000s", runner.Name, crash, after)
			}
		}
	}
}
