package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/patch"
	"hubsync.dev/hubsync/sync/render/expr"
)

// Check finds all the faults that Compile does, and those that only the definition's schema shows. The error is an *Error.
func Check(content *v1alpha1.Content, types Types) error {
	_, err := CompileChecked(content, types)
	return err
}

// CompileChecked is Compile for a composition that passes Check.
func CompileChecked(content *v1alpha1.Content, types Types) (*Program, error) {
	if _, err := compile(content, &types); err != nil {
		return nil, err
	}
	// Members compile without the schema, and so know less about where a value comes from.
	return Compile(content)
}

// Compile compiles a composition without its definition. It keeps no part of content. The error is an *Error.
func Compile(content *v1alpha1.Content) (*Program, error) { return compile(content, nil) }

type compiler struct {
	*Program
	content *v1alpha1.Content
	// types is nil when the definition is not known.
	types     *Types
	variables map[expr.Variable]*expr.Type
	sets      patch.Sets
	compiled  map[exprKey]*expr.Expr
	pool      *pool
	// manifests holds the template or base of each resource.
	manifests map[*resource]map[string]any
	// unpacked counts the bytes of manifestsFrom.
	unpacked int
}

func compile(content *v1alpha1.Content, types *Types) (*Program, error) {
	c := &compiler{
		Program: &Program{byName: map[string]*resource{}},
		content: content, types: types, variables: variableTypes(types), compiled: map[exprKey]*expr.Expr{},
		pool: newPool(), manifests: map[*resource]map[string]any{},
	}
	for _, step := range []func() error{
		c.checkNames, c.compileValues, c.loadResources, c.compileResources, c.compileStatus, c.compileConnection, c.link, c.pack,
	} {
		if err := step(); err != nil {
			if _, typed := errors.AsType[*Error](err); !typed {
				err = &Error{Err: err}
			}
			return nil, err
		}
	}
	return c.Program, nil
}

func (c *compiler) checkNames() error {
	for _, variable := range []expr.Variable{expr.Resources, expr.Inputs, expr.Generated} {
		seen := map[string]bool{}
		for i, name := range c.names(variable) {
			switch field := fmt.Sprintf("%s[%d].name", variable, i); {
			case name == "":
				return faultf(field, "is required")
			case seen[name]:
				return faultf(field, "%q is used twice; give each its own name", name)
			}
			seen[name] = true
		}
	}
	for i, input := range c.content.Inputs {
		if (input.SecretRef == nil) == (input.ConfigMapRef == nil) {
			return faultf(fmt.Sprintf("inputs[%d]", i), "exactly one of secretRef and configMapRef is required")
		}
	}
	for i, generated := range c.content.Generated {
		if generated.Length < 0 || generated.Length > maxGenerated {
			return faultf(fmt.Sprintf("generated[%d].length", i), "must be from 1 to %d", maxGenerated)
		}
	}
	if len(c.content.Resources) > MaxObjects {
		return at("resources", errTooMany)
	}
	return nil
}

// decode returns the map in a field, which is empty if the field is unset.
func decode(raw *runtime.RawExtension) (map[string]any, error) {
	var value any
	if raw != nil {
		data, err := raw.MarshalJSON()
		if err == nil {
			err = kjson.Unmarshal(data, &value)
		}
		if err != nil {
			return nil, err
		}
	}
	switch m, ok := value.(map[string]any); {
	case value == nil:
		return map[string]any{}, nil
	case !ok:
		return nil, errors.New("must be a map")
	case manifest.Deeper(m, manifest.MaxDepth):
		return nil, errTooDeep
	default:
		return m, nil
	}
}

func (c *compiler) compileValues() (err error) {
	if c.values, err = decode(c.content.Values); err != nil {
		return at("values", err)
	}
	for i, o := range c.content.Overrides {
		selector, err := metav1.LabelSelectorAsSelector(&o.ClusterSelector)
		if err != nil {
			return at(fmt.Sprintf("overrides[%d].clusterSelector", i), err)
		}
		values, err := decode(&o.Values)
		if err != nil {
			return at(fmt.Sprintf("overrides[%d].values", i), err)
		}
		c.overrides = append(c.overrides, override{selector, values})
	}
	if c.sets, err = patch.CompileSets(c.content.PatchSets); err != nil {
		return lift("", err)
	}
	c.environment, err = patch.CompileEnvironment(c.content.Environment)
	return lift("", err)
}

// loadResources reads the manifests. Their kinds must be known before any expression is compiled.
func (c *compiler) loadResources() error {
	all := make([]resource, len(c.content.Resources))
	for i := range all {
		source := &c.content.Resources[i]
		settings := *source
		settings.Template, settings.Base, settings.Patches = nil, nil, nil
		r := &all[i]
		r.Resource, r.index = settings.DeepCopy(), i
		c.resources, c.byName[r.Name] = append(c.resources, r), r
		if err := c.load(r, source); err != nil {
			return within(r.Name, err)
		}
	}
	return nil
}

func (c *compiler) compileResources() error {
	for _, r := range c.resources {
		if err := c.compileResource(r); err != nil {
			return within(r.Name, err)
		}
	}
	return nil
}

func (c *compiler) compileStatus() error {
	fields, err := decode(c.content.Status)
	if err != nil {
		return at("status", err)
	}
	for _, key := range reservedStatus {
		if _, set := fields[key]; set {
			return faultf("status."+key, "is written by hubsync; choose another name")
		}
	}
	s := &site{compiler: c, partial: true}
	c.status, err = s.node(fields, place{field: "status", want: c.variables[expr.Composite].Fields["status"]})
	return err
}

// reservedStatus are the fields of a composite's status that no composition sets.
var reservedStatus = []string{"conditions", v1alpha1.CompositeField}

func (c *compiler) compileConnection() error {
	for _, key := range slices.Sorted(maps.Keys(c.content.ConnectionDetails)) {
		field := place{field: "connectionDetails"}.key(key).field
		if faults := validation.IsConfigMapKey(key); len(faults) > 0 {
			return faultf(field, "%s", strings.Join(faults, "; "))
		}
		value, err := (&site{compiler: c}).node(c.content.ConnectionDetails[key], place{field: field, takes: secrets})
		if err != nil {
			return err
		}
		c.connection = append(c.connection, connectionDetail{key, field, value})
	}
	return nil
}
