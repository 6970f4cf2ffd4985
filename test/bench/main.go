// Command bench times hubsync, in both modes, beside the floor: the fewest API calls that could do its job.
// Each run has fresh control planes. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
)

// shape is what a run does.
type shape struct {
	workload
	claims, members, fanout, unrelated int
	skip                               []string
	binary                             string
}

// The systems. A simulated member is an agent that answers at once, and has no cluster.
const (
	floor     = "floor"
	push      = "push"
	agent     = "agent"
	simulated = "simulated"
)

var optionalPhases = []string{"update", "change", "drift", "recompose", "commands", "restart", "delete"}

func main() {
	var s shape
	flag.IntVar(&s.claims, "claims", 200, "number of claims")
	flag.IntVar(&s.members, "members", 2, "number of members")
	flag.IntVar(&s.fanout, "fanout", 1, "members that each claim goes to")
	flag.IntVar(&s.unrelated, "unrelated", 0, "objects of the claims' kinds to put on the first member beforehand")
	flag.StringVar(&s.binary, "hubsync", "bin/hubsync", "the binary")
	name := flag.String("workload", "five", "what a claim makes: "+strings.Join(slices.Sorted(maps.Keys(workloads)), ", "))
	skip := flag.String("skip", "", "phases to leave out: "+strings.Join(optionalPhases, ", "))
	systems := flag.String("systems", "floor,push,agent", "what to run: floor, push, agent, simulated")
	repeat := flag.Int("repeat", 3, "runs of each; the table has their median")
	flag.Parse()
	s.workload, s.skip = workloads[*name], strings.FieldsFunc(*skip, func(r rune) bool { return r == ',' })
	if err := bench(s, *name, strings.Split(*systems, ","), *repeat); err != nil {
		log.Fatal(err)
	}
}

func bench(s shape, name string, systems []string, repeat int) error {
	switch {
	case s.objects == nil:
		return fmt.Errorf("there is no workload %q; -help lists them", name)
	case s.claims < 1 || s.fanout < 1 || s.fanout > s.members:
		return errors.New("-claims must be at least 1, and -fanout from 1 to -members")
	case slices.ContainsFunc(systems, func(s string) bool { return !slices.Contains([]string{floor, push, agent, simulated}, s) }):
		return errors.New("-systems has an unknown one; -help lists them")
	case slices.ContainsFunc(s.skip, func(phase string) bool { return !slices.Contains(optionalPhases, phase) }):
		return errors.New("-skip has a phase that cannot be left out; -help lists those that can")
	case slices.Contains(systems, simulated):
		s.fanout = s.members
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	t := table{systems: systems, figures: map[cell][]float64{}}
	for range repeat {
		for _, system := range systems {
			log.Print("running ", system)
			if err := measure(ctx, s, system, func(row string, value float64) { t.add(cell{system, row}, value) }); err != nil {
				return fmt.Errorf("%s: %w", system, err)
			}
		}
	}
	return t.print(fmt.Sprintf("%d claims (%s), each on %d of %d members", s.claims, name, s.fanout, s.members))
}

type cell struct{ system, row string }

// table has its rows in the order in which they were first measured.
type table struct {
	systems, rows []string
	figures       map[cell][]float64
}

func (t *table) add(c cell, value float64) {
	log.Printf("  %s: %s", c.row, format(value))
	if t.figures[c] = append(t.figures[c], value); !slices.Contains(t.rows, c.row) {
		t.rows = append(t.rows, c.row)
	}
}

func (t *table) print(title string) error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(out, "%s\t%s\n", title, strings.Join(t.systems, "\t"))
	for _, row := range t.rows {
		fmt.Fprint(out, row)
		for _, system := range t.systems {
			values, base := t.figures[cell{system, row}], t.figures[cell{floor, row}]
			switch {
			case len(values) == 0:
				fmt.Fprint(out, "\t-")
			case len(base) == 0 || system == floor:
				fmt.Fprint(out, "\t", format(median(values)))
			default:
				fmt.Fprintf(out, "\t%s (%.1fx)", format(median(values)), median(values)/median(base))
			}
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}

func format(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
