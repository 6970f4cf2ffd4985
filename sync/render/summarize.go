package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render/expr"
)

// Summarize gives the status and the connection details of what Render gave, from in.Live as it is now.
// With an error, which is an *Error, it still returns the fields that have none. The result is the caller's own.
func (p *Program) Summarize(in Input, out *Output) (Summary, error) {
	if out == nil || len(out.results) != len(p.resources) {
		return Summary{}, &Error{Err: errors.New("the output is not one of this composition")}
	}
	r := p.newRun(in, out.results)
	summary := Summary{Status: r.status(), Connection: r.connection()}
	return summary, cmp.Or(r.liveErr, r.skipped)
}

func (r *run) status() map[string]any {
	if len(r.program.environment.Flows()) > 0 {
		_, err := r.patchScope()
		r.skip(err)
	}
	for _, res := range r.program.order {
		if res.reports {
			r.skip(within(res.Name, r.patchOut(res)))
		}
	}
	var patched map[string]any
	if r.scope != nil {
		patched = r.scope.Status()
	}
	value, err := r.program.status.eval(r)
	r.skip(err)
	computed, _ := value.(map[string]any)

	fields := expr.Merge(r.fitting(patched), r.fitting(computed))
	if fields = manifest.WithoutNulls(fields); len(fields) == 0 {
		return nil
	}
	return runtime.DeepCopyJSON(fields)
}

// fitting returns the status fields that a composition may set, as far as they are within the limits.
func (r *run) fitting(fields map[string]any) map[string]any {
	kept := make(map[string]any, len(fields))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		measured := measure(fields[key], nil, MaxStatusBytes)
		size, err := measured.size, measured.fault(false)
		if err == nil && r.statusSize+size > MaxStatusBytes {
			err = fmt.Errorf("makes the status larger than the limit of %d KiB", MaxStatusBytes>>10)
		}
		if r.skip(at("status."+key, err)); err == nil && !slices.Contains(reservedStatus, key) {
			kept[key] = fields[key]
			r.statusSize += size
		}
	}
	return kept
}

func (r *run) connection() map[string][]byte {
	details := map[string][]byte{}
	for _, res := range r.program.resources {
		if !res.patches.HasConnectionDetails() {
			continue
		}
		for _, o := range r.results[res.index].objects {
			r.skip(within(res.Name, at("connectionDetails", r.addDetails(details, o))))
		}
	}
	for _, detail := range r.program.connection {
		text, present, err := evalText(r, detail.value, detail.field)
		if r.skip(err); present {
			details[detail.key] = []byte(text)
		}
	}
	size := 0
	for _, key := range slices.Sorted(maps.Keys(details)) {
		if size+len(details[key]) > MaxConnectionBytes {
			r.skip(faultf("connectionDetails."+key, "makes the details larger than the limit of %d KiB", MaxConnectionBytes>>10))
			delete(details, key)
		}
		size += len(details[key])
	}
	if len(details) == 0 {
		return nil
	}
	return details
}

func (r *run) addDetails(details map[string][]byte, o *Object) error {
	live, err := r.observe(o)
	if live == nil {
		return err
	}
	var secret map[string][]byte
	if o.resource.patches.ReadsConnectionSecret() {
		if secret, err = r.in.Live.ConnectionDetails(o); err != nil {
			err = fmt.Errorf("read the connection details of %s: %w", o.Ref, err)
		}
	}
	o.resource.patches.ConnectionDetails(details, live, secret)
	return err
}
