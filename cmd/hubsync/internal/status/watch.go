package status

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

const (
	// frameInterval lets one frame show a burst of changes.
	frameInterval = 500 * time.Millisecond
	// kindsInterval is how often a watch looks for new claim kinds, which a tenant cannot watch for.
	kindsInterval = 30 * time.Second
)

func (o *options) follow(ctx context.Context, hub *subject.Hub, out io.Writer) error {
	changed := work.NewSignal()
	holds := watch.NewHolds(watch.NewCache(ctx, hub.Client), func(struct{}) { changed.Poke() }, func(_, _ *kube.Object) { changed.Poke() })
	screen, kinds := screen{out: out, format: *o.format}, time.NewTicker(kindsInterval)
	defer kinds.Stop()
	go onResize(ctx, out, changed.Poke)
	for {
		selections, err := o.selections(ctx, hub)
		if err != nil {
			return err
		}
		r, err := o.report(snapshot(holds, selections))
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			err = screen.show(r)
		case errors.Is(err, problem.ErrPending):
			err = nil
		case screen.last != nil:
			// The watches recover by themselves. Until then nothing old may pass for current.
			err = screen.show(&report{Error: err.Error()})
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-kinds.C:
			_ = hub.Rediscover(ctx) // the known kinds stay, and their watches tell of a hub that is away
		case <-changed:
			if screen.last != nil {
				time.Sleep(frameInterval)
			}
		}
	}
}

// onResize calls back when a terminal has another size. It polls, as not every system has a signal for that.
func onResize(ctx context.Context, out io.Writer, resized func()) {
	for size := sizeOf(out); size != [2]int{} && ctx.Err() == nil; time.Sleep(frameInterval) {
		if now := sizeOf(out); now != size {
			size = now
			resized()
		}
	}
}

func sizeOf(out io.Writer) [2]int {
	width, height := output.TerminalSize(out)
	return [2]int{width, height}
}

func snapshot(holds *watch.Holds[struct{}], selections []kube.Selection) []listing {
	pass := holds.Begin(struct{}{})
	defer pass.End()
	listings := make([]listing, len(selections))
	for i, s := range selections {
		store, err := pass.Store(s)
		listings[i] = listing{s, store.List(), err}
	}
	return listings
}

// screen shows one report after another: in place on a terminal, and else each below the last.
type screen struct {
	out    io.Writer
	format output.Format
	last   []byte
	size   [2]int
}

func (s *screen) show(r *report) error {
	var plain bytes.Buffer
	if err := s.format.Write(&plain, r); err != nil || (bytes.Equal(plain.Bytes(), s.last) && (s.format != output.Text || s.size == sizeOf(s.out))) {
		return err
	}
	frame, first := plain.Bytes(), s.last == nil
	s.last, s.size = frame, sizeOf(s.out)
	switch _, height := output.TerminalSize(s.out); {
	case s.format == output.YAML:
		frame = slices.Concat([]byte("---\n"), frame)
	case s.format == output.JSON:
	case height > 0:
		page := output.NewPage(s.out)
		r.Print(page)
		frame = fit(page.Bytes(), height)
	case !first:
		frame = slices.Concat([]byte("\n"), frame)
	}
	_, err := s.out.Write(frame)
	return err
}

// fit clears the terminal, and draws as many lines as it holds. The terminal cuts those that are too long.
func fit(text []byte, height int) []byte {
	lines := bytes.SplitAfter(text, []byte("\n"))
	if room := max(height-2, 1); len(lines) > height {
		lines = append(lines[:room], fmt.Appendf(nil, "and %d more lines; --unready, -n and -l show less\n", len(lines)-room-1))
	}
	return slices.Concat([]byte("\x1b[H\x1b[2J\x1b[?7l"), bytes.Join(lines, nil), []byte("\x1b[?7h"))
}
