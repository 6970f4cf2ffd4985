// Package status holds "hubsync status".
package status

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"

	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

type options struct {
	all, watch bool
	selector   string
	filter
	kinds  []string
	format *output.Format
}

// Command returns "hubsync status".
func Command(cluster *cli.Cluster) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "status [KIND...]",
		Short: "Show claims and templates against members",
		Long: `Show the claims of a namespace, and the templates, against the members that they are on.

Up to 8 members get a column each. With more, each row counts its members and names those that are not ready.
What you may not read is left out, and named. "hubsync tree" says more about one row.

Exit codes: 0 whatever the health; 1 an error, or nothing may be read.`,
		Example: `  hubsync status -n team-a
  hubsync status -A --unready --watch
  hubsync status webapp -A --cluster east -o json`,
		ValidArgsFunction: subject.CompleteKinds(cluster, subject.Placed),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := labels.Parse(o.selector); err != nil {
				return fmt.Errorf("--selector: %w", err)
			}
			hub, err := subject.Connect(cluster)
			if err != nil {
				return err
			}
			if o.kinds = args; o.watch {
				return o.follow(cmd.Context(), hub, cmd.OutOrStdout())
			}
			return o.once(cmd.Context(), hub, cmd.OutOrStdout())
		},
	}
	o.format = output.AddFlag(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&o.all, "all-namespaces", "A", false, "show the claims of every namespace")
	flags.BoolVarP(&o.watch, "watch", "w", false, "show it again on each change, until interrupted")
	flags.StringVarP(&o.selector, "selector", "l", "", "show only claims and templates with these labels")
	flags.BoolVar(&o.unready, "unready", false, "show only what is not ready, or needs attention")
	flags.StringSliceVar(&o.clusters, "cluster", nil, "show only this member and what is on it; repeats")
	_ = cmd.RegisterFlagCompletionFunc("cluster", subject.CompleteMembers(cluster))
	return cmd
}

// selections returns what to list. The members come first.
func (o *options) selections(ctx context.Context, hub *subject.Hub) ([]kube.Selection, error) {
	kinds, err := hub.Kinds(ctx, subject.Placed)
	if err != nil {
		return nil, err
	}
	if len(o.kinds) > 0 {
		kinds = make([]subject.Kind, len(o.kinds))
	}
	for i, word := range o.kinds {
		if kinds[i], err = hub.Kind(ctx, word, subject.Placed); err != nil {
			return nil, err
		}
	}
	selections := []kube.Selection{{GVK: subject.MemberKind}}
	for _, kind := range kinds {
		s := kube.Selection{GVK: kind.GroupVersionKind, Labels: o.selector}
		if kind.Sort == subject.Claims && !o.all {
			s.Namespace = hub.Namespace
		}
		if !slices.Contains(selections, s) {
			selections = append(selections, s)
		}
	}
	return selections, nil
}

// listing is the answer to one selection.
type listing struct {
	kube.Selection
	objects []*kube.Object
	err     error
}

func (o *options) once(ctx context.Context, hub *subject.Hub, out io.Writer) error {
	selections, err := o.selections(ctx, hub)
	if err != nil {
		return err
	}
	listings := make([]listing, len(selections))
	var group errgroup.Group
	group.SetLimit(8)
	for i, s := range selections {
		group.Go(func() error {
			objects, _, err := hub.List(ctx, s)
			listings[i] = listing{s, objects, err}
			return nil
		})
	}
	_ = group.Wait() // each listing has its own error
	r, err := o.report(listings)
	if err != nil {
		return err
	}
	return o.format.Write(out, r)
}

func (o *options) report(listings []listing) (*report, error) {
	var members, objects []*kube.Object
	var forbidden []string
	var refusal error
	readable := false
	for _, l := range listings {
		switch {
		case apierrors.IsForbidden(l.err):
			forbidden, refusal = append(forbidden, l.GVK.Kind), l.err
		case meta.IsNoMatchError(l.err): // its definition has just been deleted
		case l.err != nil:
			return nil, fmt.Errorf("list %s: %w", l.GVK.Kind, l.err)
		case l.GVK == subject.MemberKind:
			members = l.objects
		default:
			objects, readable = append(objects, l.objects...), true
		}
	}
	if !readable && refusal != nil {
		return nil, fmt.Errorf("%w; pass -n with a namespace whose claims you may read", refusal)
	}
	r, err := newReport(members, objects, o.filter)
	if err == nil {
		r.Forbidden = forbidden
	}
	return r, err
}

const (
	// frameInterval lets one frame show a burst of changes.
	frameInterval = 500 * time.Millisecond
	// kindsInterval is how often a watch looks for new claim kinds, which a tenant cannot watch for.
	kindsInterval = 30 * time.Second
)

func (o *options) follow(ctx context.Context, hub *subject.Hub, out io.Writer) error {
	changed := make(chan struct{}, 1)
	wake := func(struct{}) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	holds := watch.NewHolds(watch.NewCache(ctx, hub.Client), wake, func(_, _ *kube.Object) { wake(struct{}{}) })
	screen, kinds := screen{out: out, format: *o.format}, time.NewTicker(kindsInterval)
	defer kinds.Stop()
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
}

func (s *screen) show(r *report) error {
	var plain bytes.Buffer
	if err := s.format.Write(&plain, r); err != nil || bytes.Equal(plain.Bytes(), s.last) {
		return err
	}
	frame, first := plain.Bytes(), s.last == nil
	s.last = frame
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
