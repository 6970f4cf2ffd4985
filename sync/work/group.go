package work

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// RunAll runs its arguments side by side until ctx ends or one fails.
func RunAll(ctx context.Context, runs ...func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range runs {
		group.Go(func() error { return run(ctx) })
	}
	return group.Wait()
}
