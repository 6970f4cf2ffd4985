package apply

import (
	"testing"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
)

func TestKeepingIgnored(t *testing.T) {
	const wholeItem = `{"f:name": {}, "f:v": {}}`
	for name, c := range map[string]struct{ intent, ignore, live, ours, theirs, want string }{
		"still ours":    {"{a: 2, b: 9}", "spec.b", "{a: 1, b: 3}", `{"f:a": {}, "f:b": {}}`, "", "{a: 2, b: 3}"},
		"theirs now":    {"{a: 2, b: 9}", "spec.b", "{a: 1, b: 7}", `{"f:a": {}}`, `{"f:b": {}}`, "{a: 2}"},
		"removed":       {"{a: 2, b: 9}", "spec.b", "{a: 1}", `{"f:a": {}}`, "", "{a: 2}"},
		"part of a map": {"{m: {k: 9}}", "spec.m", "{m: {k: 1, l: 2}}", `{"f:m": {"f:k": {}}}`, `{"f:m": {"f:l": {}}}`, "{m: {k: 1}}"},
		"atomic map":    {"{m: {k: 9, l: 9}}", "spec.m.k", "{m: {k: 1, l: 2}}", "", `{"f:m": {}}`, "{m: {k: 1, l: 9}}"},
		"keyed list": {
			"{l: [{name: b, v: 9}, {name: a, v: 9}, {name: c, v: 9}]}", "spec.l[*].v", "{l: [{name: a, v: 1}, {name: b, v: 2}]}",
			`{"f:l": {` + itemA + `: ` + wholeItem + `, ` + itemB + `: {"f:name": {}}}}`, `{"f:l": {` + itemB + `: {"f:v": {}}}}`,
			"{l: [{name: b}, {name: a, v: 1}, {name: c, v: 9}]}",
		},
		"keyed item": {
			"{l: [{name: a, v: 9}]}", "spec.l[*]", "{l: [{name: a, u: 5, v: 1}, {name: b}]}",
			`{"f:l": {` + itemA + `: ` + wholeItem + `}}`, `{"f:l": {` + itemA + `: {"f:u": {}}, ` + itemB + `: {}}}`, "{l: [{name: a, v: 1}]}",
		},
		"our atomic list": {"{l: [{u: 9, v: 9}, {u: 9, v: 9}]}", "spec.l[*].v", "{l: [{u: 1, v: 1}]}", ownList, "", "{l: [{u: 9, v: 1}, {u: 9, v: 9}]}"},
		"their atomic list": {
			"{l: [{name: b, v: 9}, {name: a, v: 9}]}", "spec.l[*].v", "{l: [{name: a, v: 1}, {name: b}]}", "", ownList, "{l: [{name: b}, {name: a, v: 1}]}",
		},
		"one atomic item": {"{l: [a, b, c]}", "spec.l[1]", "{l: [d, e, f]}", "", ownList, "{l: [a, e, c]}"},
	} {
		in := intentOf(t, c.intent, c.ignore)
		equal(t, name, in.keepingIgnored(liveOf(t, c.live, c.ours, c.theirs), us)["spec"], parse(t, c.want))
		equal(t, name+" at creation", in.initial["spec"], parse(t, c.intent))
	}
}

func TestTheDigest(t *testing.T) {
	marks := Marks{Hub: "hub", Owner: manifest.ID{Name: "owner"}}
	intent := func(spec string) *Intent {
		return must(NewIntent(widget(t, spec), marks, "spec.b", "metadata.annotations", "metadata.labels[*]"))(t)
	}
	in := intent("{a: 1, b: 1}")
	equal(t, "after a change to what is ignored", intent("{a: 1, b: 2}").Digest, in.Digest)
	equal(t, "the same after another change", intent("{a: 2, b: 1}").Digest == in.Digest, false)
	equal(t, "the object is a copy", Copied(objectOf(t, in.Manifest)), false)
	equal(t, "one with another name is a copy", Copied(objectOf(t, Set(in.Manifest, "other", "metadata", "name"))), true)

	owned := parse(t, `[{manager: `+us+`, operation: Apply, fieldsV1: {"f:metadata": {"f:annotations": {"f:hubsync.dev/digest": {}}}}}]`)
	next := intent("{a: 2}")
	body := objectOf(t, next.keepingIgnored(objectOf(t, Set(in.initial, owned, "metadata", "managedFields")), us))
	equal(t, "marks among ignored metadata", []string{body.Digest(), body.Owner(), body.Labels[v1alpha1.LabelHub]}, []string{next.Digest, marks.Owner.Encode(), "hub"})
}
