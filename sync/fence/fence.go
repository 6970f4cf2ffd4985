// Package fence keeps a process from writing once its right to do so has ended. Cancelling a context is not enough for that:
// a process that was frozen works on for a moment before its timers fire. So the clock is read at each write.
package fence

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Fence lets the writes of the contexts that are bound to it through, until it ends. It never opens again.
type Fence struct {
	// Holder, if set, is added to the User-Agent of those writes, so that an audit log tells who made them.
	Holder string

	ended  context.Context //nolint:containedctx // it stands for the fence's life, and carries no request
	end    context.CancelFunc
	writes sync.WaitGroup

	mu       sync.Mutex
	draining bool
	until    time.Time
	timer    *time.Timer // nil without a deadline
}

// New returns a fence that is open until it is told otherwise.
func New() *Fence {
	f := &Fence{}
	f.ended, f.end = context.WithCancel(context.Background())
	return f
}

// Extend has the fence end at a deadline. It returns false if it has ended already.
func (f *Fence) Extend(until time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.open() {
		return false
	}
	if f.timer != nil {
		f.timer.Stop()
	}
	f.until, f.timer = until, time.AfterFunc(time.Until(until), f.end)
	return f.open()
}

// Open reports whether writes are let through.
func (f *Fence) Open() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.open()
}

func (f *Fence) open() bool {
	if f.timer != nil && !time.Now().Before(f.until) {
		f.end()
	}
	return !f.draining && f.ended.Err() == nil
}

// End ends the fence now, and cancels the writes that are under way.
func (f *Fence) End() { f.end() }

// Drain lets no more writes through, and ends the fence once those under way are answered, or at the limit. It does not block.
func (f *Fence) Drain(limit time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.draining {
		return
	}
	f.draining = true
	timer := time.AfterFunc(limit, f.end)
	go func() {
		f.writes.Wait()
		timer.Stop()
		f.end()
	}()
}

type key struct{}

func of(ctx context.Context) []*Fence {
	fences, _ := ctx.Value(key{}).([]*Fence)
	return fences
}

// Bind returns a context that ends with the fence, and whose writes must pass it as well as those that ctx is bound to.
func (f *Fence) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithValue(ctx, key{}, append(slices.Clip(of(ctx)), f)))
	forget := context.AfterFunc(f.ended, cancel)
	return ctx, func() {
		forget()
		cancel()
	}
}

func (f *Fence) enter() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.open() {
		return false
	}
	f.writes.Add(1)
	return true
}

// Transport makes a connection obey the fences of each request's context. It is a wrapper for rest.Config.
func Transport(next http.RoundTripper) http.RoundTripper { return transport{next} }

type transport struct{ next http.RoundTripper }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodGet {
		return t.next.RoundTrip(r)
	}
	if response, sent, err := t.send(r); sent {
		return response, err
	}
	if r.Body != nil {
		_ = r.Body.Close()
	}
	// The fence is about to cancel the request. An error before that would be taken for the server's, and reported.
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func (t transport) send(r *http.Request) (_ *http.Response, sent bool, _ error) {
	for _, f := range of(r.Context()) {
		if !f.enter() {
			return nil, false, nil
		}
		defer f.writes.Done()
		if f.Holder != "" {
			r = r.Clone(r.Context())
			r.Header.Set("User-Agent", r.UserAgent()+" ("+f.Holder+")")
		}
	}
	response, err := t.next.RoundTrip(r)
	return response, true, err
}
