package status

import (
	"fmt"
	"slices"
	"strings"

	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
)

const (
	// maxColumns is how many members get a column each, and maxNamed how many a row names beyond that.
	maxColumns = 8
	maxNamed   = 3
)

// Print writes the totals, the members that need attention, and a row for each item.
func (r *report) Print(page *output.Page) {
	if r.Error != "" {
		page.Line(output.Red.Text("The hub does not answer: " + r.Error))
		return
	}
	r.printMembers(page)
	page.Line(output.Bold.Textf("Claims and templates: %d of %d ready", r.Ready, r.Total))
	if len(r.Items) > 0 {
		r.printItems(page)
		page.Line()
		page.Line(output.Faint.Text(subject.Legend))
	}
	if i := slices.IndexFunc(r.Items, func(it item) bool { return it.Mark() != subject.MarkReady }); i >= 0 {
		page.Linef("To see why: hubsync tree %s", subject.Args(r.Items[i].id()))
	}
	if len(r.Forbidden) > 0 {
		page.Line(output.Faint.Text("Left out, as you may not list them: " + strings.Join(r.Forbidden, ", ")))
	}
}

func (r *report) printMembers(page *output.Page) {
	if len(r.Members) == 0 {
		return
	}
	ready := 0
	var rows [][]output.Cell
	for _, m := range r.Members {
		if m.Ready {
			ready++
		}
		notes := m.Taints
		if m.Message != "" {
			notes = append([]string{m.Message}, notes...)
		}
		if !m.Ready || len(m.Taints) > 0 {
			rows = append(rows, []output.Cell{{m.Mark(), {Text: " " + m.Name}}, {{Text: string(m.Mode)}}, {m.Word()}, {{Text: strings.Join(notes, "; ")}}})
		}
	}
	page.Line(output.Bold.Textf("Members: %d of %d ready", ready, len(r.Members)))
	page.Table(rows)
	page.Line()
}

func (r *report) printItems(page *output.Page) {
	columns := r.columns()
	header := output.Cells("NAMESPACE", "NAME", "READY", "STATE")
	if len(columns) <= maxColumns {
		header = append(header, output.Cells(columns...)...)
	} else {
		header = append(header, output.Cells("MEMBERS")...)
	}
	rows := [][]output.Cell{header}
	for _, it := range r.Items {
		row := append(output.Cells(it.Namespace, strings.ToLower(it.Kind)+"/"+it.Name, fmt.Sprintf("%d/%d", it.ReadyClusters, it.PlacedClusters)), output.Cell{it.Word()})
		if len(columns) > maxColumns {
			rows = append(rows, append(row, it.summary()))
			continue
		}
		for _, name := range columns {
			mark := output.Faint.Text("-")
			if i := slices.IndexFunc(it.Clusters, func(c cell) bool { return c.Name == name }); i >= 0 {
				mark = it.Clusters[i].Mark()
			}
			row = append(row, output.Cell{mark})
		}
		rows = append(rows, row)
	}
	page.Table(rows)
}

// summary names the first few members of each mark, the gravest first. Many that are ready are only counted.
func (it item) summary() output.Cell {
	var summary output.Cell
	for _, mark := range []output.Span{subject.MarkFailed, subject.MarkHeld, subject.MarkWaiting, subject.MarkReady} {
		var names []string
		for _, c := range it.Clusters {
			if c.Mark() == mark {
				names = append(names, c.Name)
			}
		}
		text := strings.Join(names[:min(len(names), maxNamed)], ",")
		switch {
		case len(names) == 0:
			continue
		case mark == subject.MarkReady && it.ReadyClusters > maxNamed:
			text = output.Count(int(it.ReadyClusters), "member")
		case len(names) > maxNamed:
			text += fmt.Sprintf(" +%d", len(names)-maxNamed)
		}
		summary = append(summary, mark, output.Plain.Text(" "+text+"  "))
	}
	return summary
}
