// Command bench times hubsync, in both modes, beside the floor: the fewest API calls that could do its job.
// Each run has fresh control planes. docs/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
)

// shape is the size of a run.
type shape struct {
	claims, members, fanout, padding int
	binary                           string
}

// The systems.
const (
	floor = "floor"
	push  = "push"
	agent = "agent"
)

// rows are the figures of a run, in the order of the table.
var rows = []string{createReady, update, remove, oneChange, drift, recompose, restart, hubMemory, agentMemory}

const (
	createReady = "create until Ready, s"
	update      = "update, s"
	remove      = "delete, s"
	oneChange   = "one change, median ms"
	drift       = "drift repair, median ms"
	recompose   = "Composition edit, s"
	restart     = "hub restart until a change arrives, s"
	hubMemory   = "peak memory of the hub, MiB"
	agentMemory = "peak memory of an agent, MiB"
)

func main() {
	var s shape
	flag.IntVar(&s.claims, "claims", 200, "number of claims, of five objects each")
	flag.IntVar(&s.members, "members", 2, "number of members")
	flag.IntVar(&s.fanout, "fanout", 1, "members that each claim goes to")
	flag.IntVar(&s.padding, "padding", 0, "bytes to add to each claim's ConfigMap")
	flag.StringVar(&s.binary, "hubsync", "bin/hubsync", "the binary")
	systems := flag.String("systems", "floor,push,agent", "what to run")
	repeat := flag.Int("repeat", 3, "runs of each; the table has their median")
	flag.Parse()
	if err := bench(s, strings.Split(*systems, ","), *repeat); err != nil {
		log.Fatal(err)
	}
}

func bench(s shape, systems []string, repeat int) error {
	if s.claims < 1 || s.fanout < 1 || s.fanout > s.members || slices.ContainsFunc(systems, func(s string) bool { return s != floor && s != push && s != agent }) {
		return fmt.Errorf("-claims must be at least 1, -fanout from 1 to -members, and -systems some of %s, %s and %s", floor, push, agent)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	type cell struct{ system, row string }
	figures := map[cell][]float64{}
	for range repeat {
		for _, system := range systems {
			log.Print("running ", system)
			measured, err := measure(ctx, s, system)
			if err != nil {
				return fmt.Errorf("%s: %w", system, err)
			}
			for row, value := range measured {
				figures[cell{system, row}] = append(figures[cell{system, row}], value)
			}
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%d claims, each on %d of %d members\t%s\n", s.claims, s.fanout, s.members, strings.Join(systems, "\t"))
	for _, row := range rows {
		fmt.Fprint(table, row)
		for _, system := range systems {
			values, base := figures[cell{system, row}], figures[cell{floor, row}]
			switch {
			case len(values) == 0:
				fmt.Fprint(table, "\t-")
			case len(base) == 0 || system == floor:
				fmt.Fprintf(table, "\t%.3g", median(values))
			default:
				fmt.Fprintf(table, "\t%.3g (%.1fx)", median(values), median(values)/median(base))
			}
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
