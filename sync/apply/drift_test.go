package apply

import (
	"strings"
	"testing"
)

const (
	itemA   = `'k:{"name":"a"}'`
	itemB   = `'k:{"name":"b"}'`
	ownList = `{"f:l": {}}`
)

func TestDrift(t *testing.T) {
	for name, c := range map[string]struct {
		intent, ignore, live, ours, theirs string
		// want is the first lost field and who has it, with "empty" if only empty maps are lost.
		want string
	}{
		"untouched":             {intent: "{a: 1}", live: "{a: 1}", ours: `{"f:a": {}}`},
		"normalised, defaulted": {intent: "{cpu: 1000m}", live: `{cpu: "1", more: 1}`, ours: `{"f:cpu": {}}`},
		"added to by another":   {intent: "{a: 1}", live: "{a: 1, b: 2}", ours: `{"f:a": {}}`, theirs: `{"f:b": {}}`},
		"changed":               {intent: "{a: 1, b: 1}", live: "{a: 1, b: 2}", ours: `{"f:a": {}}`, theirs: `{"f:b": {}}`, want: "spec.b them"},
		"removed":               {intent: "{a: 1, m: {k: v}}", live: "{a: 1}", ours: `{"f:a": {}}`, want: "spec.m.k"},
		"empty map dropped":     {intent: "{a: 1, m: {}}", live: "{a: 1}", ours: `{"f:a": {}}`, want: "spec.m empty"},
		"map without a schema":  {intent: "{m: {k: v}}", live: "{m: {}}", ours: `{"f:m": {}}`, want: "spec.m"},
		"atomic list taken":     {intent: "{a: 1, l: [1]}", live: "{a: 1, l: [2]}", ours: `{"f:a": {}}`, theirs: ownList, want: "spec.l them"},
		"empty atomic list":     {intent: "{a: 1, l: []}", live: "{a: 1, l: [2]}", ours: `{"f:a": {}}`, theirs: ownList, want: "spec.l them"},
		"empty keyed list":      {intent: "{a: 1, l: []}", live: "{a: 1, l: [{name: b}]}", ours: `{"f:a": {}}`, theirs: `{"f:l": {` + itemB + `: {}}}`},
		"keyed item changed": {
			intent: "{l: [{name: a, v: 1}]}", live: "{l: [{name: a, v: 2}]}",
			ours: `{"f:l": {` + itemA + `: {"f:name": {}}}}`, theirs: `{"f:l": {` + itemA + `: {"f:v": {}}}}`, want: `spec.l[name="a"].v them`,
		},
		"defaulted key": {
			intent: "{l: [{port: 80}]}", live: "{l: [{port: 80, protocol: TCP}]}", ours: `{"f:l": {'k:{"port":80,"protocol":"TCP"}': {"f:port": {}}}}`,
		},
		"ignored": {intent: "{a: 1, b: 1}", ignore: "spec.b", live: "{a: 1, b: 2}", ours: `{"f:a": {}}`, theirs: `{"f:b": {}}`},
		"ignored in an atomic list": {
			intent: "{a: 1, l: [{u: 1, v: 1}]}", ignore: "spec.l[*].v", live: "{a: 1, l: [{u: 1, v: 2}]}", ours: `{"f:a": {}}`, theirs: ownList,
		},
		"changed beside the ignored": {
			intent: "{a: 1, l: [{u: 1, v: 1}]}", ignore: "spec.l[*].v", live: "{a: 1, l: [{u: 2, v: 2}]}", ours: `{"f:a": {}}`, theirs: ownList, want: "spec.l them",
		},
	} {
		got := ""
		if d := driftOf(intentOf(t, c.intent, strings.Fields(c.ignore)...), liveOf(t, c.live, c.ours, c.theirs), us); len(d.lost) > 0 {
			field, manager := d.culprit()
			if got = strings.TrimSpace(field + " " + manager); !d.substantial {
				got += " empty"
			}
		}
		equal(t, name, got, c.want)
	}
}

func TestExtract(t *testing.T) {
	for name, c := range map[string]struct{ live, ours, want string }{
		"fields":     {"{a: 1, b: 2, m: {k: v, l: w}}", `{"f:a": {}, "f:m": {"f:k": {}}}`, "{a: 1, m: {k: v}}"},
		"atomic":     {"{l: [{a: 1}, {b: 2}], b: 2}", ownList, "{l: [{a: 1}, {b: 2}]}"},
		"set":        {"{l: [a, b]}", `{"f:l": {'v:"b"': {}}}`, "{l: [b]}"},
		"keyed":      {"{l: [{name: a, u: 1, v: 2}, {name: b}]}", `{"f:l": {` + itemA + `: {"f:v": {}}}}`, "{l: [{name: a, v: 2}]}"},
		"gone since": {"{b: 2}", `{"f:a": {}}`, "{}"},
	} {
		live := liveOf(t, c.live, c.ours, "")
		equal(t, name, extract(live.Content(), ownedBy(live, us)), any(map[string]any{"spec": parse(t, c.want)}))
	}
}
