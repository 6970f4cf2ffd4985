package fence

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// slow answers each request after a second, and counts them.
type slow struct{ requests int }

func (s *slow) RoundTrip(r *http.Request) (*http.Response, error) {
	s.requests++
	select {
	case <-r.Context().Done():
		return nil, r.Context().Err()
	case <-time.After(time.Second):
		return &http.Response{Body: http.NoBody}, nil
	}
}

func (s *slow) write(ctx context.Context) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodPatch, "/", http.NoBody)
	if err != nil {
		return err
	}
	response, err := Transport(s).RoundTrip(r)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestDeadlineHoldsBeforeItsTimerFires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outer, server := New(), &slow{}
		outer.Extend(time.Now().Add(time.Minute))
		ctx, cancel := outer.Bind(t.Context())
		defer cancel()
		ctx, cancel = New().Bind(ctx)
		defer cancel()
		if err := server.write(ctx); err != nil {
			t.Fatal(err)
		}
		outer.timer.Stop() // as in a process that has just thawed
		time.Sleep(time.Minute)
		if err := server.write(ctx); !errors.Is(err, context.Canceled) || server.requests != 1 {
			t.Errorf("a late write gave %v, and %d were sent", err, server.requests)
		}
		if outer.Extend(time.Now().Add(time.Minute)) {
			t.Error("the fence has opened again")
		}
	})
}

func TestDrain(t *testing.T) {
	for limit, want := range map[time.Duration]error{time.Minute: nil, time.Millisecond: context.Canceled} {
		synctest.Test(t, func(t *testing.T) {
			f, server, first := New(), &slow{}, make(chan error, 1)
			ctx, cancel := f.Bind(t.Context())
			defer cancel()
			go func() { first <- server.write(ctx) }()
			synctest.Wait()
			began := time.Now()
			f.Drain(limit)
			if err := server.write(ctx); !errors.Is(err, context.Canceled) || server.requests != 1 {
				t.Errorf("a new write gave %v, and %d were sent", err, server.requests)
			}
			if err := <-first; !errors.Is(err, want) || time.Since(began) != min(limit, time.Second) {
				t.Errorf("with a limit of %s, the write under way gave %v after %s", limit, err, time.Since(began))
			}
		})
	}
}
