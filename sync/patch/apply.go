package patch

import (
	"errors"
	"fmt"

	"hubsync.dev/hubsync/sync/fieldpath"
)

// Scope is the composite and the environment during one rendering. It is not safe for concurrent use.
type Scope struct {
	objects [2]map[string]any // By Place.
	copied  [2]bool
	written map[string]any
}

// NewScope starts a rendering. It copies composite or values when a patch first writes to it, and changes neither.
func NewScope(composite, values map[string]any) *Scope {
	return &Scope{objects: [2]map[string]any{Composite: composite, Environment: values}}
}

// Composite is the composite with what patches have written so far. It is read-only.
func (s *Scope) Composite() map[string]any { return s.objects[Composite] }

// Environment is values with what patches have written so far. It is read-only.
func (s *Scope) Environment() map[string]any { return s.objects[Environment] }

// Status holds only what patches of this rendering have written under the composite's status, or is nil.
// Nothing else in the Scope shares it.
func (s *Scope) Status() map[string]any {
	status, _ := s.written["status"].(map[string]any)
	return status
}

// Apply runs the patches between the composite and the environment. A missing Required source is a *Wait.
func (p *EnvironmentProgram) Apply(s *Scope) error {
	for _, st := range p.steps {
		if err := st.run(s, nil); err != nil {
			return err
		}
	}
	return nil
}

// Inbound runs the patches that write to the resource. It changes the maps and lists on the way to each Flow's Write
// and below it, so those must be the caller's own; what it writes is shared with nothing. A missing Required source is a *Wait.
// After any error the manifest is incomplete, and must not be applied.
func (p *Program) Inbound(s *Scope, manifest map[string]any) error {
	for _, st := range p.steps {
		if st.To == Resource {
			if err := st.run(s, manifest); err != nil {
				return err
			}
		}
	}
	return nil
}

// Outbound runs the patches that read the live object, which it does not change, and write to the Scope.
// It skips a patch whose source is missing, Required or not, and all of them if live is nil.
// One that fails does not stop the others; the first error is returned.
func (p *Program) Outbound(s *Scope, live map[string]any) error {
	var first error
	for _, st := range p.steps {
		if st.From == Resource {
			err := st.run(s, live)
			if _, waits := errors.AsType[*Wait](err); first == nil && !waits {
				first = err
			}
		}
	}
	return first
}

func (st *step) run(s *Scope, resource map[string]any) error {
	source := resource
	if st.From != Resource {
		source = s.objects[st.From]
	}
	value, missing, err := st.read(source)
	switch {
	case err != nil:
		return fmt.Errorf("%s: cannot read %s: %w", st.Patch, st.From, err)
	case missing != nil && st.Required:
		return &Wait{Patch: st.Patch, From: st.From, Path: missing}
	case missing != nil:
		return nil
	}
	value, failed, err := applyTransforms(st.transforms, value)
	if err != nil {
		return fmt.Errorf("%s.transforms[%d], on %s: %w", st.Patch, failed, st.Reads[0], err)
	}
	if err := st.write(s, resource, value); err != nil {
		return fmt.Errorf("%s: cannot write %s of %s: %w", st.Patch, st.Write, st.To, err)
	}
	return nil
}

// read returns the patch's input, or the first path that is missing.
func (st *step) read(source map[string]any) (value any, missing fieldpath.Path, err error) {
	var variables []any
	for _, path := range st.Reads {
		v, ok, err := path.Lookup(source)
		if !ok {
			return nil, path, err
		}
		if st.combine == nil {
			return v, nil, nil
		}
		variables = append(variables, v)
	}
	value = st.combine(variables...)
	return value, nil, checkSize(value)
}

var statusPath = fieldpath.Fields("status")

func (st *step) write(s *Scope, target map[string]any, value any) error {
	if st.To != Resource {
		if !s.copied[st.To] {
			own, err := copyValue(s.objects[st.To])
			if err != nil {
				return err
			}
			s.objects[st.To], s.copied[st.To] = own.(map[string]any), true
		}
		target = s.objects[st.To]
	}
	if st.whole {
		return st.writeKeys(target, value)
	}
	paths := []fieldpath.Path{st.Write}
	if st.wildcard {
		if paths = st.Write.Expand(target); len(paths) == 0 {
			return errors.New("the wildcard matches no field that exists")
		}
	}
	for _, path := range paths {
		var err error
		if st.To == Composite && path.HasPrefix(statusPath) {
			err = st.writeStatus(s, path, value)
		} else {
			_, err = put(target, path, value, st.merge)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeKeys writes each key of an object to the top of target.
func (st *step) writeKeys(target map[string]any, value any) error {
	object, ok := value.(map[string]any)
	if !ok {
		return wrongType(value, "an object")
	}
	for key, item := range object {
		if _, err := put(target, fieldpath.Fields(key), item, st.merge); err != nil {
			return err
		}
	}
	return nil
}

// writeStatus merges with what this rendering wrote, never with the stored status, in which a stale value would stay for good.
func (st *step) writeStatus(s *Scope, path fieldpath.Path, value any) error {
	if s.written == nil {
		s.written = map[string]any{}
	}
	merged, err := put(s.written, path, value, st.merge)
	if err == nil {
		_, err = put(s.objects[Composite], path, merged, nil)
	}
	return err
}
