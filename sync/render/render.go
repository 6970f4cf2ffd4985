package render

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render/expr"
)

// Render renders the objects of a composite. After an error, which is an *Error, nothing may be applied or pruned.
func (p *Program) Render(in Input) (*Output, error) {
	r := &rendering{
		run:     p.newRun(in, make([]result, len(p.resources))),
		objects: make([]*Object, 0, len(p.resources)),
		places:  make(map[uint64]int32, len(p.resources)),
		reasons: map[*resource]string{},
		ready:   map[*resource]bool{},
	}
	for _, res := range p.order {
		err := r.render(res)
		if err == nil && res.feeds {
			err = r.patchOut(res)
		}
		// An error of Live counts even where an expression could do without the object.
		if r.liveErr != nil || err != nil {
			return nil, cmp.Or(r.liveErr, within(res.Name, err))
		}
	}
	return r.output(), nil
}

type rendering struct {
	*run
	// objects are in the order of rendering, and places finds them by the hash of their identity.
	objects []*Object
	places  map[uint64]int32
	// reasons holds why a resource waits, and ready the readiness of those that others depend on.
	reasons map[*resource]string
	ready   map[*resource]bool
	size    int
}

func (r *rendering) output() *Output {
	out := &Output{Objects: make([]*Object, 0, len(r.objects)), results: r.results}
	for _, res := range r.program.resources {
		result := r.results[res.index]
		out.Objects = append(out.Objects, result.objects...)
		if result.waits {
			out.Waiting = append(out.Waiting, Wait{Resource: res.Name, Reason: r.reasons[res]})
		}
		if result.waits || observes(res.when) || observes(res.forEach) {
			out.Undecided = append(out.Undecided, res.Name)
		}
	}
	slices.SortStableFunc(out.Objects, func(a, b *Object) int { return cmp.Compare(a.Level, b.Level) })
	return out
}

func observes(e *expr.Expr) bool { return e != nil && e.Type.Origins()&expr.Observed != 0 }

// settle notes a wait, and returns any other error.
func (r *rendering) settle(res *resource, err error) error {
	reason, waits := waitOf(err)
	if !waits {
		return err
	}
	if result := &r.results[res.index]; !result.waits {
		result.waits, r.reasons[res] = true, reason
	}
	return nil
}

func (r *rendering) render(res *resource) error {
	wanted, err := r.test("when", res.when)
	if err != nil || !wanted {
		r.results[res.index].leftOut = err == nil
		return r.settle(res, err)
	}
	items, err := r.items(res)
	if err != nil {
		return r.settle(res, err)
	}
	unready, err := r.firstUnready(res.dependsOn)
	if err != nil {
		return err
	}
	for i, item := range items {
		r.item = item
		if err := r.settle(res, r.renderItem(res, unready)); err != nil {
			if failure, ok := errors.AsType[*Error](err); ok && res.forEach != nil {
				failure.Err = fmt.Errorf("%w (item %d of forEach)", failure.Err, i+1)
			}
			return err
		}
	}
	return nil
}

// noItems is what a resource without forEach goes over.
var noItems = []any{nil}

func (r *rendering) items(res *resource) ([]any, error) {
	if res.forEach == nil {
		return noItems, nil
	}
	value, err := r.evaluator.Eval(res.forEach)
	if err != nil {
		return nil, at("forEach", err)
	}
	items, isList := value.([]any)
	entries, isMap := value.(map[string]any)
	if !isList && !isMap && value != nil {
		return nil, wrongResult("forEach", res.forEach, expr.KindOf(value), expr.List)
	}
	if n := len(items) + len(entries); n > MaxForEach {
		return nil, faultf("forEach", "%s has %d items, more than the limit of %d", res.forEach, n, MaxForEach)
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		items = append(items, map[string]any{"key": key, "value": entries[key]})
	}
	return items, nil
}

func (r *rendering) renderItem(res *resource, unready string) error {
	var ignore []string
	for _, field := range res.ignore {
		ignored, err := r.test(field.field, field.when)
		if err != nil {
			return err
		}
		if ignored {
			ignore = append(ignore, field.path)
		}
	}
	add := func(f finished) error {
		o := &Object{
			Resource: res.Resource, Ref: f.ref, Manifest: f.manifest, Level: res.level,
			TrustedNamespace: !res.tenantNamespace || r.in.Claim == nil, Ignore: ignore, Unready: unready,
			resource: res, run: r.run, item: r.item,
		}
		if goesFirst(f.ref.GroupVersionKind) {
			o.Level = res.firstLevel
		}
		return r.add(o, f.size)
	}
	for _, f := range res.fixed {
		f.manifest = manifest.Fork(f.manifest)
		if err := add(f); err != nil {
			return err
		}
	}
	if res.body == nil {
		return nil
	}
	f, err := r.evaluate(res)
	if err != nil {
		return err
	}
	return add(f)
}

func (r *rendering) evaluate(res *resource) (finished, error) {
	r.copies = ruler{limit: MaxObjectBytes}
	value, err := res.body.eval(r.run)
	if err != nil {
		return finished{}, err
	}
	m := value.(map[string]any)
	if res.patched {
		if err := r.patchIn(res, m); err != nil {
			return finished{}, err
		}
	}
	var name string
	if metadata, _ := m["metadata"].(map[string]any); metadata["name"] == nil || metadata["name"] == "" {
		prefix, _ := metadata["generateName"].(string)
		name = manifest.Name(cmp.Or(prefix, r.name), r.name, res.Name)
	}
	f, err := finish(m, res.body, name)
	if err != nil {
		return f, lift(res.source+".", err)
	}
	return f, nil
}

func (r *rendering) add(o *Object, size int) error {
	res := o.resource
	key, other := r.find(o.Ref.ID())
	switch {
	case other != nil && other.resource == res:
		return faultf("forEach", "two items give %s; make metadata.name differ for each item", o.Ref)
	case other != nil:
		return faultf(res.source, "gives %s, as the resource %q does; rename one of the objects", o.Ref, other.resource.Name)
	case len(r.objects) == MaxObjects:
		return errTooMany
	}
	if r.size += size; r.size > MaxOutputBytes {
		return errTooMuch
	}
	r.places[key], r.objects = int32(len(r.objects)), append(r.objects, o)
	// The objects of one resource come in a row.
	result := &r.results[res.index]
	result.objects = slices.Clip(r.objects[len(r.objects)-len(result.objects)-1:])
	return nil
}

var seed = maphash.MakeSeed()

// find returns the object that has an identity, or else the free key in places for it.
func (r *rendering) find(id manifest.ID) (key uint64, _ *Object) {
	for key = maphash.Comparable(seed, id); ; key++ {
		i, taken := r.places[key]
		if !taken {
			return key, nil
		}
		if r.objects[i].Ref.ID() == id {
			return key, r.objects[i]
		}
	}
}

// firstUnready names the first of the resources that is not ready.
func (r *rendering) firstUnready(resources []*resource) (string, error) {
	for _, res := range resources {
		ready, known := r.ready[res]
		if !known {
			ready = !r.results[res.index].waits
			for _, o := range r.results[res.index].objects {
				live, err := r.observe(o)
				if err != nil {
					return "", err
				}
				if ready = ready && live != nil && o.whyUnready(func() map[string]any { return live }, r.run) == ""; !ready {
					break
				}
			}
			r.ready[res] = ready
		}
		if !ready {
			return res.Name, nil
		}
	}
	return "", nil
}

// finished is a manifest that is fit to be applied.
type finished struct {
	manifest map[string]any
	ref      manifest.Ref
	size     int
}

// finish checks and tidies a manifest that is as manifest.Fork gives it, and gives it the name if it has none.
// from is the node that gave it, or nil. An error starts with its field, or is an *Error.
func finish(m map[string]any, from node, name string) (f finished, err error) {
	// Measuring comes first, since it stops at the limit however much the manifest shares.
	measured := measure(m, from, MaxObjectBytes)
	if err := measured.fault(measured.binary && manifest.RefOf(m).GroupKind() == manifest.SecretKind.GroupKind()); err != nil {
		return f, objectFault(err)
	}
	if f.manifest, f.size = m, measured.size; measured.nulls {
		f.manifest = manifest.WithoutNulls(m)
	}
	if err := manifest.TidyFork(f.manifest); err != nil {
		return f, err
	}
	if f.ref = manifest.RefOf(f.manifest); f.ref.Name == "" {
		metadata := mapAt(f.manifest, "metadata")
		f.ref.Name, metadata["name"], f.manifest["metadata"] = name, name, metadata
	}
	const longestName = 1024
	if len(f.ref.Name) > longestName {
		return f, fmt.Errorf("metadata.name: %.40q... is %d bytes long", f.ref.Name, len(f.ref.Name))
	}
	if faults := content.IsPathSegmentName(f.ref.Name); len(faults) > 0 {
		return f, fmt.Errorf("metadata.name: %.100q %s", f.ref.Name, strings.Join(faults, ", and "))
	}
	if f.ref.Namespace != "" && len(content.IsDNS1123Label(f.ref.Namespace)) > 0 {
		return f, fmt.Errorf("metadata.namespace: %.100q is not the name of a namespace, which has up to 63 of a-z, 0-9 and -", f.ref.Namespace)
	}
	return f, nil
}
