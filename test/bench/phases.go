package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"hubsync.dev/hubsync/sync/kube"
)

const (
	// submitters is how many claims are written at once.
	submitters = 32
	samples    = 30
	sampleGap  = 100 * time.Millisecond
	// probeGap is the time between two single changes during a burst of at least longBurst claims.
	probeGap  = time.Second
	longBurst = 1000
	runLimit  = time.Hour
)

// measure takes one system through every phase. It keeps the logs if that fails.
func measure(ctx context.Context, s shape, system string, record func(row string, value float64)) (err error) {
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	w := &world{shape: s, system: system, record: record, changed: make(chan struct{})}
	if w.dir, err = os.MkdirTemp("", "hubsync-bench-"); err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, w.stop()); err != nil {
			err = fmt.Errorf("%w (the logs are in %s)", err, w.dir)
		} else {
			err = os.RemoveAll(w.dir)
		}
	}()
	if err := w.start(ctx); err != nil {
		return err
	}
	if system == simulated {
		return w.simulate(ctx)
	}
	return w.phases(ctx)
}

func (w *world) phases(ctx context.Context) error {
	var all []*claim
	for i := range w.claims + w.members {
		all = append(all, w.claim(i))
	}
	// One more claim on each member is a warm-up, and stays.
	claims, warm := all[:w.claims], all[w.claims:]
	_, err := w.bulk(ctx, warm, w.create, w.ready)
	phase := func(name, row string, run func() (float64, error)) {
		if err != nil || slices.Contains(w.skip, name) {
			return
		}
		w.settle(ctx)
		var value float64
		if value, err = run(); err == nil {
			w.record(row, value)
		}
	}
	phase("create", "create until Ready, s", func() (float64, error) { return w.createAll(ctx, claims, warm) })
	phase("update", "update, s", func() (float64, error) { return w.bulk(ctx, claims, w.change, w.delivered) })
	phase("change", "one change, median ms", func() (float64, error) { return w.sample(ctx, claims, w.change) })
	phase("drift", "drift repair, median ms", func() (float64, error) { return w.sample(ctx, claims, w.disturb) })
	if w.system != floor {
		phase("recompose", "Composition edit, s", func() (float64, error) { return w.recompose(ctx, claims) })
		phase("commands", "hubsync status, s", func() (float64, error) { return w.commands(ctx, claims[0]) })
		phase("restart", "hub restart until a change arrives, s", func() (float64, error) { return w.restart(ctx, claims[0]) })
	}
	phase("delete", "delete, s", func() (float64, error) { return w.bulk(ctx, claims, w.delete, w.gone) })
	if w.system != floor && err == nil {
		w.recordMemory()
	}
	return err
}

func (w *world) recordMemory() {
	w.record("peak memory of the hub, MiB", w.hub.peakMemory())
	if w.system == agent {
		peak := 0.0
		for _, member := range w.fleet {
			peak = max(peak, member.peakMemory())
		}
		w.record("peak memory of an agent, MiB", peak)
	}
}

// bulk does something to all claims, and returns the seconds until done holds of each.
func (w *world) bulk(ctx context.Context, claims []*claim, do action, done func(*claim) bool) (float64, error) {
	start := time.Now()
	if err := atOnce(ctx, claims, do); err != nil {
		return 0, err
	}
	for _, c := range claims {
		if err := w.await(ctx, func() bool { return done(c) }); err != nil {
			return 0, fmt.Errorf("waiting for %s: %w", c.name, err)
		}
	}
	return time.Since(start).Seconds(), nil
}

func atOnce[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(submitters)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

// createAll also changes the claims that exist, one at a time, if the burst is long.
func (w *world) createAll(ctx context.Context, claims, existing []*claim) (seconds float64, err error) {
	var times, sinceShown []float64
	var probes errgroup.Group
	burst, end := context.WithCancel(ctx)
	probes.Go(func() error {
		for i := 0; len(claims) >= longBurst; i++ {
			select {
			case <-burst.Done():
				return nil
			case <-time.After(probeGap):
			}
			var shown time.Time
			seconds, err := w.bulk(ctx, existing[i%len(existing):][:1], func(ctx context.Context, c *claim) error {
				defer func() { shown = time.Now() }()
				return w.changeUntilShown(ctx, c)
			}, w.delivered)
			if err != nil {
				return err
			}
			times, sinceShown = append(times, seconds*1000), append(sinceShown, time.Since(shown).Seconds()*1000)
		}
		return nil
	})
	seconds, err = w.bulk(ctx, claims, w.create, w.ready)
	end()
	if err = errors.Join(err, probes.Wait()); len(times) > 0 {
		w.record("one change during create, median ms", median(times))
		w.record("one change during create, slowest ms", slices.Max(times))
		if w.system != floor {
			w.record("of that, after a watch on the hub shows it, median ms", median(sinceShown))
			w.record("of that, after a watch on the hub shows it, slowest ms", slices.Max(sinceShown))
		}
	}
	return seconds, err
}

// sample does something to one claim at a time, and returns the median of the milliseconds until it is delivered.
func (w *world) sample(ctx context.Context, claims []*claim, do action) (float64, error) {
	var times []float64
	for i := range samples {
		seconds, err := w.bulk(ctx, claims[i%len(claims):][:1], do, w.delivered)
		if err != nil {
			return 0, err
		}
		times = append(times, seconds*1000)
		time.Sleep(sampleGap)
	}
	return median(times), nil
}

func (w *world) recompose(ctx context.Context, claims []*claim) (float64, error) {
	start := time.Now()
	w.suffix = "-recomposed"
	if err := w.hub.apply(ctx, w.composition(w.suffix)); err != nil {
		return 0, err
	}
	_, err := w.bulk(ctx, claims, func(context.Context, *claim) error { return nil }, w.delivered)
	return time.Since(start).Seconds(), err
}

// restart kills the hub, changes a claim while the next one starts, and counts the writes beyond those that the change needs.
func (w *world) restart(ctx context.Context, c *claim) (float64, error) {
	cost := func(do action) (seconds, writes float64, err error) {
		before, err := w.lastWrite(ctx)
		if err == nil {
			seconds, err = w.bulk(ctx, []*claim{c}, do, w.delivered)
		}
		after, countErr := w.lastWrite(ctx)
		return seconds, after - before, errors.Join(err, countErr)
	}
	_, needed, err := cost(w.change)
	if err != nil {
		return 0, err
	}
	seconds, writes, err := cost(func(ctx context.Context, c *claim) error {
		w.hub.peak = w.hub.peakMemory()
		return errors.Join(w.hub.process.Kill(), w.serve(context.WithoutCancel(ctx), w.hub, "hub"), w.change(ctx, c))
	})
	w.record("writes for a hub restart", writes-needed)
	return seconds, err
}

// commands times those that read the hub, and returns the seconds of status.
func (w *world) commands(ctx context.Context, c *claim) (float64, error) {
	edited := *c
	edited.param = "previewed"
	for name, m := range map[string]object{"claim.json": edited.manifest(), "composition.json": w.composition("-previewed")} {
		text, err := kube.Encode(m)
		if err = errors.Join(err, os.WriteFile(filepath.Join(w.dir, name), text, 0o600)); err != nil {
			return 0, err
		}
	}
	timed := func(args ...string) (float64, error) {
		start := time.Now()
		err := w.command(ctx, args...)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && args[0] == "diff" && exit.ExitCode() == 1 {
			err = nil // it has found the difference
		}
		return time.Since(start).Seconds(), err
	}
	for _, command := range []struct {
		row  string
		args []string
	}{
		{"tree", []string{"tree", "tenant/" + c.name, "-n", namespace}},
		{"diff of a claim", []string{"diff", "-f", filepath.Join(w.dir, "claim.json")}},
		{"diff of the Composition", []string{"diff", "-f", filepath.Join(w.dir, "composition.json")}},
		{"drain --dry-run", []string{"drain", memberName(0), "--dry-run"}},
	} {
		seconds, err := timed(command.args...)
		if err != nil {
			return 0, err
		}
		w.record("hubsync "+command.row+", s", seconds)
	}
	return timed("status", "-A")
}
