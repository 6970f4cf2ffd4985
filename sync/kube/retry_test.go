package kube_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/sync/kube"
)

func TestRetryReturnsTheLastError(t *testing.T) {
	conflict := apierrors.NewConflict(schema.GroupResource{}, "a", errors.New("changed"))
	for name, answers := range map[string][]error{
		"success":                  {nil},
		"success after a conflict": {conflict, nil},
		"conflicts only":           {conflict, conflict, conflict, conflict},
		"a timeout":                {fmt.Errorf("read: %w", context.DeadlineExceeded)},
		"cancelled after conflict": {conflict, context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tries := 0
				err := kube.RetryOnConflict(t.Context(), func() error {
					tries++
					return answers[tries-1]
				})
				if want := answers[len(answers)-1]; !errors.Is(err, want) || tries != len(answers) {
					t.Errorf("got %v after %d tries, want %v after %d", err, tries, want, len(answers))
				}
			})
		})
	}
}

func TestRetryFailsWithoutATry(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := kube.RetryOnConflict(ctx, func() error { return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
}
