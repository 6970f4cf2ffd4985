package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/patch"
)

type environmentConfig struct {
	site   site
	labels map[string]string
	data   map[string]any
	used   bool
}

func (r *run) environmentConfig(s site) {
	c := &environmentConfig{site: s}
	meta, ok := s.metadata()
	if ok && s.at("data").decode(s.doc.Object["data"], &c.data) {
		c.labels = meta.Labels
		r.configs = append(r.configs, c)
	}
}

func (r *run) unusedConfigs() {
	for _, c := range r.configs {
		if !c.used {
			c.site.note("left out, as no imported Composition uses it")
		}
	}
}

// environmentSpec is a Composition's environment, or the input of function-environment-configs.
type environmentSpec struct {
	DefaultData map[string]any      `json:"defaultData"`
	Sources     []environmentSource `json:"environmentConfigs"`
	Patches     []v1alpha1.Patch    `json:"patches"`
	Policy      struct {
		Resolution string `json:"resolution"`
		Resolve    string `json:"resolve"`
	} `json:"policy"`
}

type environmentSource struct {
	Type        string               `json:"type"`
	Ref         *v1alpha1.NameRef    `json:"ref"`
	Selector    *environmentSelector `json:"selector"`
	ToFieldPath string               `json:"toFieldPath"`
}

type environmentSelector struct {
	Mode        string `json:"mode"`
	MinMatch    uint   `json:"minMatch"`
	MaxMatch    *uint  `json:"maxMatch"`
	SortBy      string `json:"sortByFieldPath"`
	MatchLabels []struct {
		Type      string `json:"type"`
		Key       string `json:"key"`
		FieldPath string `json:"valueFromFieldPath"`
		Policy    string `json:"fromFieldPathPolicy"`
		Value     string `json:"value"`
	} `json:"matchLabels"`
}

// choice is a selector that depends on the composite: the data that each value of its fields selects.
type choice struct {
	fields   []v1alpha1.CombineVariable
	cases    map[string]map[string]any
	optional bool
	// lenient is true if the selector may match nothing.
	lenient bool
}

// addEnvironment puts the EnvironmentConfigs that every composite gets into values,
// and those that depend on a composite's fields into patches.
func (b *builder) addEnvironment(s site, spec *environmentSpec) bool {
	mergeInto(b.values, spec.DefaultData)
	var choices []*choice
	for i, source := range spec.Sources {
		data, c := source.resolve(s.at("environmentConfigs[%d]", i), spec.Policy.Resolution == "Optional")
		mergeInto(b.values, data)
		// A later source wins, though choices are applied after values.
		for _, earlier := range choices {
			for _, selected := range earlier.cases {
				mergeInto(selected, data)
			}
		}
		if c != nil {
			choices = append(choices, c)
		}
	}
	for _, c := range choices {
		b.prelude = append(b.prelude, c.patch())
	}
	s.path = strings.TrimSuffix(s.path, ".environment")
	return b.addPrelude(s, spec.Patches)
}

// addPrelude takes the patches at environment.patches below s.
func (b *builder) addPrelude(s site, patches []v1alpha1.Patch) bool {
	program, err := patch.CompileEnvironment(&v1alpha1.Environment{Patches: patches})
	if err != nil {
		s.failAt(err)
		return false
	}
	for _, flow := range program.Flows() {
		for _, p := range b.parts {
			for _, one := range b.inline(p.Patches) {
				if flow.From == patch.Environment && writesEnvironment(one) && slices.ContainsFunc(flow.Reads, target(one).Overlaps) {
					s.at("%s", flow.Patch).lose(LossEnvironment, "it reads what %s writes, but hubsync runs it before any resource", p.Name)
				}
			}
		}
	}
	b.prelude = append(b.prelude, patches...)
	return true
}

func (e environmentSource) resolve(s site, optional bool) (map[string]any, *choice) {
	var under fieldpath.Path
	if e.ToFieldPath != "" {
		var err error
		if under, err = fieldpath.Parse(e.ToFieldPath); err != nil {
			s.at("toFieldPath").fail("%v", err)
		}
	}
	switch kind := cmp.Or(e.Type, "Reference"); {
	case kind == "Selector" && e.Selector != nil:
		return e.Selector.resolve(s.at("selector"), under)
	case kind != "Reference" || e.Ref == nil:
		s.fail("expected the type Reference with ref, or Selector with selector")
		return nil, nil
	}
	i := slices.IndexFunc(s.run.configs, func(c *environmentConfig) bool { return c.site.ref.Name == e.Ref.Name })
	switch {
	case i >= 0:
		return dataOf(s, s.run.configs[i:i+1], under), nil
	case optional:
		s.note("the optional EnvironmentConfig %s is not in the input", e.Ref.Name)
	default:
		s.lose(LossEnvironment, "the EnvironmentConfig %s is not in the input; pass its file too", e.Ref.Name)
	}
	return nil, nil
}

func (e *environmentSelector) resolve(s site, under fieldpath.Path) (map[string]any, *choice) {
	if len(e.MatchLabels) == 0 {
		return nil, nil
	}
	c := &choice{cases: map[string]map[string]any{}, lenient: e.Mode == "Multiple" && e.MinMatch == 0}
	for i, m := range e.MatchLabels {
		if m.Type == "Value" {
			continue
		}
		at := s.at("matchLabels[%d]", i)
		if _, err := fieldpath.Parse(m.FieldPath); err != nil {
			at.at("valueFromFieldPath").fail("%v", err)
			return nil, nil
		}
		c.fields = append(c.fields, v1alpha1.CombineVariable{FromFieldPath: m.FieldPath})
		if c.optional = c.optional || m.Policy == v1alpha1.SourceOptional; m.Policy == v1alpha1.SourceOptional && len(e.MatchLabels) > 1 {
			at.lose(LossEnvironment, "while this optional field is missing, hubsync would select nothing, not go by the other labels")
		}
	}
	groups := e.group(s.run.configs)
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		if configs := e.pick(s, groups[key]); configs != nil {
			c.cases[key] = dataOf(s, configs, under)
		}
	}
	switch {
	case len(groups) == 0 && c.lenient:
		s.note("no EnvironmentConfig in the input has these labels")
	case len(groups) == 0:
		s.lose(LossEnvironment, "no EnvironmentConfig in the input has these labels; pass their files too")
	case len(c.fields) == 0:
		return c.cases[""], nil
	case len(c.cases) > 0:
		return nil, c
	}
	return nil, nil
}

// group sorts the configs that can match by the values that a composite must have for them, joined by commas.
// No label has a comma in its value.
func (e *environmentSelector) group(configs []*environmentConfig) map[string][]*environmentConfig {
	groups := map[string][]*environmentConfig{}
	for _, c := range configs {
		var key []string
		matches := true
		for _, m := range e.MatchLabels {
			value, has := c.labels[m.Key]
			matches = matches && has && (m.Type != "Value" || value == m.Value)
			if m.Type != "Value" {
				key = append(key, value)
			}
		}
		if joined := strings.Join(key, ","); matches {
			groups[joined] = append(groups[joined], c)
		}
	}
	return groups
}

// pick returns those of the matching configs that count, in their order.
func (e *environmentSelector) pick(s site, configs []*environmentConfig) []*environmentConfig {
	if e.Mode != "Multiple" && len(configs) > 1 {
		s.lose(LossEnvironment, "it must match one EnvironmentConfig, but %s and %s have the same labels", configs[0].site.ref.Name, configs[1].site.ref.Name)
		return nil
	}
	if uint(len(configs)) < e.MinMatch && e.Mode == "Multiple" {
		s.lose(LossEnvironment, "it must match %d EnvironmentConfigs, but %d have the labels of %s", e.MinMatch, len(configs), configs[0].site.ref.Name)
		return nil
	}
	by, err := fieldpath.Parse(cmp.Or(e.SortBy, "metadata.name"))
	if err != nil {
		s.at("sortByFieldPath").fail("%v", err)
		return nil
	}
	slices.SortStableFunc(configs, func(a, b *environmentConfig) int {
		x, _ := by.Get(a.site.doc.Object)
		y, _ := by.Get(b.site.doc.Object)
		return cmp.Or(cmp.Compare(number(x), number(y)), cmp.Compare(fmt.Sprint(x), fmt.Sprint(y)))
	})
	if e.MaxMatch != nil && e.Mode == "Multiple" {
		return configs[:min(*e.MaxMatch, uint(len(configs)))]
	}
	return configs
}

func number(v any) float64 {
	if n, ok := v.(int64); ok {
		return float64(n)
	}
	f, _ := v.(float64)
	return f
}

// dataOf merges the data of configs, and puts it under a path if there is one.
func dataOf(s site, configs []*environmentConfig, under fieldpath.Path) map[string]any {
	data := map[string]any{}
	for _, c := range configs {
		c.used = true
		mergeInto(data, c.data)
	}
	if under == nil {
		return data
	}
	outer := map[string]any{}
	if err := under.Set(outer, data); err != nil {
		s.fail("%v", err)
	}
	return outer
}

// mergeInto copies from over into: maps key by key, anything else whole.
func mergeInto(into, from map[string]any) {
	for key, value := range from {
		old, oldIsMap := into[key].(map[string]any)
		if inner, isMap := value.(map[string]any); isMap && oldIsMap {
			mergeInto(old, inner)
		} else {
			into[key] = runtime.DeepCopyJSONValue(value)
		}
	}
}

// patch merges the selected data into the environment.
func (c *choice) patch() v1alpha1.Patch {
	results := map[string]extv1.JSON{}
	match := &v1alpha1.MatchTransform{FallbackValue: &extv1.JSON{Raw: []byte("{}")}}
	for _, key := range slices.Sorted(maps.Keys(c.cases)) {
		data, _ := json.Marshal(c.cases[key]) // Decoded JSON always encodes.
		results[key] = extv1.JSON{Raw: data}
		match.Patterns = append(match.Patterns, v1alpha1.MatchPattern{Literal: &key, Result: &extv1.JSON{Raw: data}})
	}
	p := v1alpha1.Patch{
		Type:        v1alpha1.PatchCombineFromComposite,
		Combine:     &v1alpha1.Combine{Variables: c.fields, Strategy: "string", String: &v1alpha1.StringCombine{Format: strings.Repeat(",%v", len(c.fields))[1:]}},
		ToFieldPath: patch.WholeEnvironment,
		Transforms:  []v1alpha1.Transform{{Type: "map", Map: results}},
		Policy:      &v1alpha1.PatchPolicy{FromFieldPath: v1alpha1.SourceRequired, ToFieldPath: "ForceMergeObjects"},
	}
	if c.lenient {
		p.Transforms[0] = v1alpha1.Transform{Type: "match", Match: match}
	}
	if c.optional {
		p.Policy.FromFieldPath = v1alpha1.SourceOptional
	}
	return p
}
