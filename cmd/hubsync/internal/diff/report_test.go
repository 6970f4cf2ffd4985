package diff

import (
	"testing"

	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output/outputtest"
	"hubsync.dev/hubsync/cmd/hubsync/internal/sandbox"
	"hubsync.dev/hubsync/sync/manifest"
)

func TestPrint(t *testing.T) {
	parse := func(text string) *object {
		value, err := manifest.ParseValue([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return &object{Object: value.(map[string]any)}
	}
	id := manifest.RefOf(parse("{kind: WebApp, metadata: {name: shop, namespace: team-a}}").Object).ID()
	on := func(uid string, compared comparison) []*job {
		return []*job{{id: id, result: result{Compared: compared, Changes: memberChanges([]sandbox.Change{{
			Before:  parse("{kind: Secret, metadata: {name: db, uid: " + uid + ", annotations: {kubectl.kubernetes.io/last-applied-configuration: leak}}, data: {a: leak, b: leak1, c: leak}}"),
			After:   parse("{kind: Secret, metadata: {name: db, uid: " + uid + "}, data: {a: leak, b: leak2}}"),
			Checked: true,
		}, {After: parse("{kind: Object, metadata: {name: wrapper}, spec: {manifest: {kind: Secret, stringData: {a: leak}}}}")}}, compared)}}}
	}
	r := &report{}
	r.collect([]manifest.ID{id}, nil, map[string][]*job{
		"east": on("a", comparedLive), "west": on("b", comparedLive), "edge": on("c", comparedRendered),
		"lost": {{id: id, result: result{Notes: []note{{Reason: "NotCompared", Message: "it is away", Failure: true}}}}},
	})
	if !r.Differs || !r.Failed {
		t.Errorf("differs is %t and failed %t, want both", r.Differs, r.Failed)
	}
	outputtest.Golden(t, "report.txt", output.Text, r)
}
