// Package patch runs Crossplane's patches, transforms, readiness checks and connection details.
//
// Compile a blueprint's parts once, with CompileSets, CompileEnvironment and Compile. The results never change,
// and are safe for concurrent use. For each rendering make one Scope, and run the environment's patches on it.
// Then, for each resource in order, call Inbound on its manifest and, if its object exists, Outbound.
//
// An error starts with the field at fault, such as patches[3].transforms[0], and never quotes a patched value.
package patch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
)

// MaxPatches is the most patches that one resource may have, those of its patch sets included.
const MaxPatches = 2000

// WholeEnvironment is the toFieldPath that writes each key of an object to the top of the environment.
const WholeEnvironment = "."

// Place is an object that patches read or write.
type Place uint8

// The places.
const (
	Composite Place = iota
	Environment
	// Resource is the manifest when it is written, and the live object when it is read.
	Resource
)

// String names the place in a message.
func (p Place) String() string {
	return [...]string{"the composite", "the environment", "the resource"}[p]
}

// Flow is what one patch reads and writes. Its paths are read-only.
type Flow struct {
	// Patch names the patch, as its errors do.
	Patch    string
	From, To Place
	Reads    []fieldpath.Path
	// Write may hold wildcards. Compare it with Overlaps.
	Write fieldpath.Path
	// Required is true if a missing source is a Wait.
	Required bool
}

// step is a compiled patch.
type step struct {
	Flow
	combine    formatter
	transforms []transform
	merge      *v1alpha1.MergeOptions
	wildcard   bool
	// whole is true if the patch writes to WholeEnvironment.
	whole bool
}

// direction is what a patch type means.
type direction struct {
	from, to Place
	combines bool
}

var resourceDirections = map[v1alpha1.PatchType]direction{
	v1alpha1.PatchFromComposite:          {Composite, Resource, false},
	v1alpha1.PatchCombineFromComposite:   {Composite, Resource, true},
	v1alpha1.PatchFromEnvironment:        {Environment, Resource, false},
	v1alpha1.PatchCombineFromEnvironment: {Environment, Resource, true},
	v1alpha1.PatchToComposite:            {Resource, Composite, false},
	v1alpha1.PatchCombineToComposite:     {Resource, Composite, true},
	v1alpha1.PatchToEnvironment:          {Resource, Environment, false},
	v1alpha1.PatchCombineToEnvironment:   {Resource, Environment, true},
}

var environmentDirections = map[v1alpha1.PatchType]direction{
	v1alpha1.PatchFromComposite:        {Composite, Environment, false},
	v1alpha1.PatchToEnvironment:        {Composite, Environment, false},
	v1alpha1.PatchCombineFromComposite: {Composite, Environment, true},
	v1alpha1.PatchToComposite:          {Environment, Composite, false},
	v1alpha1.PatchFromEnvironment:      {Environment, Composite, false},
	v1alpha1.PatchCombineToComposite:   {Environment, Composite, true},
}

// Sets are compiled patch sets. The zero value holds none. They are for one goroutine, since the resources
// that are compiled with them share each patch that they have in common.
type Sets struct {
	byName map[string][]*step
	shared map[stepKey]*step
	// paths holds a step for each pair of paths. Patches that differ mostly do so in a transform.
	paths map[[2]string]*step
}

// stepKey is the name of a step, and the JSON of its patch unless that is in a set.
type stepKey struct{ name, patch string }

func newSets() Sets {
	return Sets{byName: map[string][]*step{}, shared: map[stepKey]*step{}, paths: map[[2]string]*step{}}
}

// CompileSets compiles a blueprint's patchSets. Of two with one name, the later counts.
func CompileSets(sets []v1alpha1.PatchSet) (Sets, error) {
	out := newSets()
	for i, set := range sets {
		steps, err := compileSteps(fmt.Sprintf("patchSets[%d].patches", i), set.Patches, resourceDirections, nil)
		if err != nil {
			return Sets{}, err
		}
		out.byName[set.Name] = steps
	}
	return out, nil
}

// compile returns the step of a patch.
func (sets *Sets) compile(name string, p *v1alpha1.Patch, directions map[v1alpha1.PatchType]direction) (*step, error) {
	text, err := json.Marshal(p)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	key := stepKey{name, string(text)}
	if sets.shared[key] != nil {
		return sets.shared[key], nil
	}
	s, err := compileStep(p, directions)
	if err != nil {
		return nil, fmt.Errorf("%s.%w", name, err)
	}
	s.Patch, sets.shared[key] = name, &s
	if paths := [2]string{p.FromFieldPath, p.ToFieldPath}; s.combine == nil && !s.whole {
		if first := sets.paths[paths]; first != nil {
			s.Reads, s.Write = first.Reads, first.Write
		}
		sets.paths[paths] = &s
	}
	return &s, nil
}

// include returns a step of a set under the name that it has in a resource.
func (sets *Sets) include(name string, s *step) *step {
	key := stepKey{name: name}
	if sets.shared[key] == nil {
		included := *s
		included.Patch, sets.shared[key] = name, &included
	}
	return sets.shared[key]
}

// Program is the compiled patches, readiness checks and connection details of a resource.
type Program struct {
	steps   []*step
	checks  []check
	details []detail
}

// Compile compiles the patches, readinessChecks and connectionDetails of a resource. Each may be empty.
func Compile(r *v1alpha1.Resource, sets Sets) (*Program, error) {
	steps, stepsErr := compileSteps("patches", r.Patches, resourceDirections, &sets)
	checks, checksErr := compileEach("readinessChecks", r.ReadinessChecks, compileCheck)
	details, detailsErr := compileEach("connectionDetails", r.ConnectionDetails, compileDetail)
	if err := cmp.Or(stepsErr, checksErr, detailsErr); err != nil {
		return nil, err
	}
	return &Program{steps: steps, checks: checks, details: details}, nil
}

// Flows lists what each patch reads and writes, in the order in which they run.
func (p *Program) Flows() []Flow { return flows(p.steps) }

// EnvironmentProgram is the compiled patches between the composite and the environment.
type EnvironmentProgram struct {
	steps []*step
}

// CompileEnvironment compiles a blueprint's environment, which may be nil.
func CompileEnvironment(env *v1alpha1.Environment) (*EnvironmentProgram, error) {
	if env == nil {
		return &EnvironmentProgram{}, nil
	}
	steps, err := compileSteps("environment.patches", env.Patches, environmentDirections, nil)
	if err != nil {
		return nil, err
	}
	return &EnvironmentProgram{steps: steps}, nil
}

// Flows lists what each patch reads and writes, in the order in which they run.
func (p *EnvironmentProgram) Flows() []Flow { return flows(p.steps) }

func flows(steps []*step) []Flow {
	out := make([]Flow, len(steps))
	for i := range steps {
		out[i] = steps[i].Flow
	}
	return out
}

// compileEach compiles the items of a list. The errors of compile start with a field of the item.
func compileEach[In, Out any](list string, items []In, compile func(*In) (Out, error)) ([]Out, error) {
	out := make([]Out, len(items))
	for i := range items {
		var err error
		if out[i], err = compile(&items[i]); err != nil {
			return nil, fmt.Errorf("%s[%d].%w", list, i, err)
		}
	}
	return out, nil
}

// compileSteps compiles a list of patches. Without sets, it may not include any.
func compileSteps(list string, patches []v1alpha1.Patch, directions map[v1alpha1.PatchType]direction, sets *Sets) ([]*step, error) {
	pool := sets
	if pool == nil || pool.shared == nil {
		pool = new(newSets())
	}
	steps := make([]*step, 0, len(patches))
	for i := range patches {
		p, name := &patches[i], fmt.Sprintf("%s[%d]", list, i)
		if p.Type == v1alpha1.PatchFromSet && sets != nil {
			set, ok := sets.byName[p.PatchSetName]
			if !ok {
				return nil, fmt.Errorf("%s.patchSetName: there is no patch set named %q", name, p.PatchSetName)
			}
			for j, s := range set {
				steps = append(steps, pool.include(fmt.Sprintf("%s (patch set %s).patches[%d]", name, p.PatchSetName, j), s))
			}
		} else {
			s, err := pool.compile(name, p, directions)
			if err != nil {
				return nil, err
			}
			steps = append(steps, s)
		}
		if len(steps) > MaxPatches {
			return nil, fmt.Errorf("%s: more than %d patches", list, MaxPatches)
		}
	}
	return steps, nil
}

func compileStep(p *v1alpha1.Patch, directions map[v1alpha1.PatchType]direction) (step, error) {
	d, ok := directions[cmp.Or(p.Type, v1alpha1.PatchFromComposite)]
	if !ok {
		return step{}, fmt.Errorf("type: %q is not a patch type that can be used here", p.Type)
	}
	s := step{From: d.from, To: d.to}
	var err error
	target := p.ToFieldPath
	if d.combines {
		err = s.compileCombine(p.Combine)
	} else {
		target = cmp.Or(target, p.FromFieldPath)
		s.Reads = make([]fieldpath.Path, 1)
		s.Reads[0], err = parse("fromFieldPath", p.FromFieldPath)
	}
	if err != nil {
		return step{}, err
	}
	if s.whole = target == WholeEnvironment && s.To == Environment; s.whole {
		target = "[*]"
	}
	if s.Write, err = parse("toFieldPath", target); err != nil {
		return step{}, err
	}
	s.wildcard = s.Write.HasWildcard()
	if s.transforms, err = compileEach("transforms", p.Transforms, compileTransform); err != nil {
		return step{}, err
	}
	return s, s.compilePolicy(p.Policy)
}

func (s *step) compileCombine(c *v1alpha1.Combine) (err error) {
	switch {
	case c == nil:
		return required("combine")
	case len(c.Variables) == 0:
		return required("combine.variables")
	case c.Strategy != "string":
		return unknown("combine.strategy", c.Strategy, "string")
	case c.String == nil:
		return required("combine.string")
	}
	s.combine = newFormatter(c.String.Format)
	s.Reads, err = compileEach("combine.variables", c.Variables, func(v *v1alpha1.CombineVariable) (fieldpath.Path, error) {
		return parse("fromFieldPath", v.FromFieldPath)
	})
	return err
}

var mergePolicies = map[string]*v1alpha1.MergeOptions{
	"Replace":                       nil,
	"MergeObject":                   {KeepMapValues: true},
	"MergeObjects":                  {KeepMapValues: true},
	"MergeObjectsAppendArrays":      {KeepMapValues: true, AppendSlice: true},
	"ForceMergeObjects":             {},
	"ForceMergeObjectsAppendArrays": {AppendSlice: true},
	"AppendArray":                   {AppendSlice: true},
}

func (s *step) compilePolicy(p *v1alpha1.PatchPolicy) error {
	if p == nil {
		return nil
	}
	s.Required = p.FromFieldPath == v1alpha1.SourceRequired
	if !s.Required && p.FromFieldPath != "" && p.FromFieldPath != v1alpha1.SourceOptional {
		return unknown("policy.fromFieldPath", p.FromFieldPath, v1alpha1.SourceOptional, v1alpha1.SourceRequired)
	}
	if p.ToFieldPath == "" {
		s.merge = p.MergeOptions.DeepCopy()
		return nil
	}
	if p.MergeOptions != nil {
		return errors.New("policy: toFieldPath and mergeOptions exclude each other")
	}
	var err error
	s.merge, err = choose("policy.toFieldPath", p.ToFieldPath, mergePolicies)
	return err
}
