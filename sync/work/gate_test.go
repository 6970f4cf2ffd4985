package work

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := NewGate(1)
		enter := func(ctx context.Context) (func(), error) {
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			return gate.Enter(ctx)
		}
		leave, err := enter(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if _, err := enter(t.Context()); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a full gate gave %v", err)
		}
		if _, err := enter(Urgently(t.Context())); err != nil {
			t.Errorf("urgent work waited behind the rest: %v", err)
		}
		leave()
		if _, err := enter(t.Context()); err != nil {
			t.Errorf("a place that was left stayed taken: %v", err)
		}
	})
}
