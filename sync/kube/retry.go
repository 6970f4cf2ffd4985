package kube

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

// RetryOnConflict tries a read and a write again while someone else writes between the two.
func RetryOnConflict(ctx context.Context, try func() error) error {
	return retry(ctx, wait.Backoff{Duration: 10 * time.Millisecond, Factor: 5, Jitter: 0.1, Steps: 4}, apierrors.IsConflict, try)
}

// retry returns the error of its last try. client-go's returns nil if that is a timeout or a cancellation.
func retry(ctx context.Context, backoff wait.Backoff, again func(error) bool, try func() error) error {
	var err error
	ended := wait.ExponentialBackoffWithContext(ctx, backoff, func(context.Context) (bool, error) {
		err = try()
		return err == nil || !again(err), nil
	})
	return cmp.Or(err, ended)
}
