package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/patch"
	"hubsync.dev/hubsync/sync/render/expr"
)

// run is one evaluation of a program. It gives expressions their variables, each made when it is first read.
type run struct {
	program   *Program
	in        Input
	name      string
	results   []result
	evaluator *expr.Evaluator

	item, self any
	variables  map[expr.Ref]any
	values     map[string]any
	live       map[*Object]map[string]any
	scope      *patch.Scope
	scopeErr   error

	// text counts the bytes that templates have joined, and statusSize those of the status.
	text, statusSize int
	// copies measures what has been copied into the object at hand.
	copies ruler
	// liveErr is the first error of Live, and skipped that of a field which a Summary leaves out.
	liveErr, skipped error
}

// result is what became of a resource.
type result struct {
	objects []*Object
	leftOut bool
	// waits is true if some or all of its objects could not be rendered yet.
	waits bool
}

func (p *Program) newRun(in Input, results []result) *run {
	r := &run{
		program: p, in: in, name: manifest.RefOf(in.Composite).Name, results: results,
		variables: map[expr.Ref]any{}, live: map[*Object]map[string]any{},
	}
	r.evaluator = expr.NewEvaluator(r)
	return r
}

// Value implements expr.Vars.
func (r *run) Value(ref expr.Ref) (any, error) {
	switch ref.Variable {
	case expr.Item:
		return r.item, nil
	case expr.Self:
		return r.self, nil
	case expr.Composite:
		return r.in.Composite, nil
	case expr.Spec:
		return mapAt(r.in.Composite, "spec"), nil
	case expr.Values:
		return r.mergedValues(), nil
	}
	value, ok := r.variables[ref]
	if !ok {
		var err error
		if value, err = r.build(ref); err != nil {
			value = err
		}
		r.variables[ref] = value
	}
	if err, failed := value.(error); failed {
		return nil, err
	}
	return value, nil
}

func (r *run) build(ref expr.Ref) (any, error) {
	switch ref.Variable {
	case expr.Claim:
		return r.claim()
	case expr.Cluster:
		values, err := decode(r.in.Cluster.Values)
		if err != nil {
			return nil, fmt.Errorf("cluster.values: %w", err)
		}
		return map[string]any{"name": r.in.Cluster.Name, "labels": texts(r.in.Cluster.Labels), "values": values}, nil
	case expr.Resources:
		return r.resource(ref)
	case expr.References:
		if composite := r.in.References[ref.Name]; composite != nil {
			return composite, nil
		}
		return nil, &expr.AbsentError{Err: &expr.WaitError{Reason: fmt.Sprintf("%s is not there; the claim must name or select the claim that it refers to", ref)}}
	case expr.Inputs:
		if r.in.Inputs != nil {
			return texts(r.in.Inputs[ref.Name]), nil
		}
	case expr.Generated:
		if text, ok := r.in.Generated[ref.Name]; ok {
			return text, nil
		}
	}
	// Not even optional access takes this for an absence, which would remove what was made of the value.
	return nil, fmt.Errorf("%s has not been delivered", ref)
}

func (r *run) claim() (any, error) {
	claim := r.in.Claim
	if claim == nil {
		return nil, errors.New("this composite has no claim")
	}
	value := map[string]any{"apiVersion": claim.APIVersion, "kind": claim.Kind, "name": claim.Name, "namespace": claim.Namespace}
	for _, field := range []string{"labels", "annotations"} {
		own := maps.Clone(mapAt(mapAt(r.in.Composite, "metadata"), field))
		maps.DeleteFunc(own, func(key string, _ any) bool { return strings.HasPrefix(key, v1alpha1.KeyPrefix) })
		value[field] = own
	}
	return value, nil
}

func (r *run) mergedValues() map[string]any {
	if r.values == nil {
		r.values = r.program.values
		for _, o := range r.program.overrides {
			if o.selector.Matches(labels.Set(r.in.Cluster.Labels)) {
				r.values = expr.Merge(r.values, o.values)
			}
		}
	}
	return r.values
}

// resource returns the live object of a resource, or the list of them.
func (r *run) resource(ref expr.Ref) (any, error) {
	res := r.program.byName[ref.Name]
	result := r.results[res.index]
	switch {
	case result.waits:
		return nil, &expr.WaitError{Reason: ref.String() + " is itself waiting"}
	case result.leftOut && observes(res.when):
		return nil, &expr.AbsentError{Err: &expr.WaitError{Reason: fmt.Sprintf("%s is left out for now, while its when, %s, is false", ref, res.when)}}
	case result.leftOut:
		return nil, &expr.AbsentError{Err: fmt.Errorf("%s %w; give this resource the same when, or test for it with has() or resources.?", ref, errLeftOut)}
	}
	objects := make([]any, len(result.objects))
	for i, o := range result.objects {
		live, err := r.observe(o)
		if err != nil {
			return nil, err
		}
		if live == nil && r.in.Assume != nil && res.Allows(v1alpha1.PolicyCreate) {
			live = r.in.Assume(o)
		}
		if live == nil {
			err = &expr.WaitError{Reason: fmt.Sprintf("%s (%s) does not exist yet", ref, o.Ref)}
			if !res.Allows(v1alpha1.PolicyCreate) {
				err = &expr.AbsentError{Err: err}
			}
			return nil, err
		}
		objects[i] = live
	}
	if res.several() {
		return objects, nil
	}
	return objects[0], nil
}

// observe returns a live object, or nil. It asks once, so that one run sees one state.
func (r *run) observe(o *Object) (map[string]any, error) {
	live, known := r.live[o]
	if known || r.in.Live == nil {
		return live, nil
	}
	live, err := r.in.Live.Object(o)
	if err != nil {
		err = fmt.Errorf("read %s: %w", o.Ref, err)
		r.liveErr = cmp.Or(r.liveErr, within(o.Resource.Name, err))
		return nil, err
	}
	if live != nil && o.Ref.GroupKind() == manifest.SecretKind.GroupKind() {
		// A Secret's metadata may go anywhere, and a last-applied annotation holds its values.
		live = manifest.Fork(live)
		maps.DeleteFunc(mapAt(mapAt(live, "metadata"), "annotations"), func(key string, _ any) bool { return manifest.Written(key) })
	}
	r.live[o] = live
	return live, nil
}

// test evaluates a condition. One that is unset is true, and an empty optional is false.
func (r *run) test(field string, e *expr.Expr) (bool, error) {
	if e == nil {
		return true, nil
	}
	value, err := r.evaluator.Eval(e)
	if err != nil {
		return false, at(field, err)
	}
	holds, ok := value.(bool)
	if !ok && value != nil {
		return false, wrongResult(field, e, expr.KindOf(value), expr.Bool)
	}
	return holds, nil
}

// mapAt returns the map under a key, or an empty one.
func mapAt(m map[string]any, key string) map[string]any {
	if child, ok := m[key].(map[string]any); ok {
		return child
	}
	return map[string]any{}
}

func texts[T string | []byte](m map[string]T) map[string]any {
	out := make(map[string]any, len(m))
	for key, value := range m {
		out[key] = string(value)
	}
	return out
}
