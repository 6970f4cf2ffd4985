package diff

import (
	"maps"
	"slices"
	"strings"

	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/sync/manifest"
)

// comparison says what a member's diff is between.
type comparison string

const (
	comparedLive     comparison = "live"
	comparedRendered comparison = "rendered"
)

var explained = map[comparison]string{
	comparedLive:     "live, by server-side dry run",
	comparedRendered: "rendered now against rendered after; the member was not asked",
	"":               "not compared",
}

type report struct {
	Differs bool `json:"differs"`
	Failed  bool `json:"failed"`
	// Hub holds the changes to the objects in the files.
	Hub   []change `json:"hub"`
	Items []item   `json:"items"`
}

// item is one claim or template.
type item struct {
	Object string  `json:"object"`
	Notes  []note  `json:"notes,omitempty"`
	Groups []group `json:"groups,omitempty"`
}

// group is the members that have the same result.
type group struct {
	Members []string `json:"members"`
	result
}

type result struct {
	Compared comparison `json:"compared,omitempty"`
	Changes  []change   `json:"changes,omitempty"`
	Notes    []note     `json:"notes,omitempty"`
}

// note is something that would fail, wait or be held.
type note struct {
	Resource string `json:"resource,omitempty"`
	Reason   string `json:"reason"`
	Message  string `json:"message"`
	Failure  bool   `json:"failure,omitempty"`
}

func (r *report) collect(ids []manifest.ID, notes map[manifest.ID][]note, jobs map[string][]*job) {
	failure := func(n note) bool { return n.Failure }
	groups := map[manifest.ID][]group{}
	for _, member := range slices.Sorted(maps.Keys(jobs)) {
		for _, j := range jobs[member] {
			if !j.shown() {
				continue
			}
			i := slices.IndexFunc(groups[j.id], func(g group) bool {
				return g.Compared == j.result.Compared && slices.Equal(g.Changes, j.result.Changes) && slices.Equal(g.Notes, j.result.Notes)
			})
			if i < 0 {
				i, groups[j.id] = len(groups[j.id]), append(groups[j.id], group{result: j.result})
			}
			groups[j.id][i].Members = append(groups[j.id][i].Members, member)
			r.Differs, r.Failed = r.Differs || len(j.result.Changes) > 0, r.Failed || slices.ContainsFunc(j.result.Notes, failure)
		}
	}
	for _, id := range ids {
		if len(notes[id])+len(groups[id]) > 0 {
			r.Items = append(r.Items, item{Object: id.String(), Notes: notes[id], Groups: groups[id]})
			r.Failed = r.Failed || slices.ContainsFunc(notes[id], failure)
		}
	}
	r.Differs = r.Differs || len(r.Hub) > 0
}

// Print writes a section for the hub, and one for each group.
func (r *report) Print(page *output.Page) {
	if len(r.Hub) > 0 {
		page.Line(output.Bold.Text("On the hub"))
		printChanges(page, r.Hub)
		page.Line()
	}
	actions, members := map[string]int{}, map[string]bool{}
	for _, it := range r.Items {
		if len(it.Notes) > 0 {
			page.Line(output.Bold.Text(it.Object))
			printNotes(page, it.Notes)
			page.Line()
		}
		for _, g := range it.Groups {
			page.Line(output.Bold.Textf("%s on %s", it.Object, strings.Join(g.Members, ", ")), output.Faint.Textf("  (%s)", explained[g.Compared]))
			printChanges(page, g.Changes)
			if printNotes(page, g.Notes); len(g.Changes)+len(g.Notes) == 0 {
				page.Linef("no change")
			}
			page.Line()
			for _, c := range g.Changes {
				for _, member := range g.Members {
					actions[c.Action], members[member] = actions[c.Action]+1, true
				}
			}
		}
	}
	var totals []string
	for _, action := range slices.Sorted(maps.Keys(actions)) {
		totals = append(totals, output.Plain.Textf("%d to %s", actions[action], action).Text)
	}
	switch {
	case len(totals) > 0:
		page.Linef("On %s: %s.", output.Count(len(members), "member"), strings.Join(totals, ", "))
	case !r.Failed:
		page.Linef("No change on any member.")
	}
}

func printChanges(page *output.Page, changes []change) {
	for _, c := range changes {
		aside := ""
		switch {
		case c.Action == "release":
			aside = "  (it stays, and is no longer managed)"
		case c.Unchecked:
			aside = "  (not checked by the member, as it builds on another change)"
		}
		page.Line(output.Bold.Text(c.Action+" "+c.Object), output.Faint.Text(aside))
		for line := range strings.Lines(c.Diff) {
			colour := map[byte]output.Colour{'+': output.Green, '-': output.Red, '@': output.Cyan}[line[0]]
			page.Line(colour.Text(strings.TrimSuffix(line, "\n")))
		}
	}
}

func printNotes(page *output.Page, notes []note) {
	for _, n := range notes {
		colour, about := output.Yellow, ""
		if n.Failure {
			colour = output.Red
		}
		if n.Resource != "" {
			about = "resources[" + n.Resource + "]: "
		}
		page.Line(colour.Text("! "+n.Reason), output.Plain.Text(": "+about+n.Message))
	}
}
