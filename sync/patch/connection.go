package patch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
)

// detail is a compiled connection detail. It has a secretKey, a path, or else a value.
type detail struct {
	name       string
	secretKey  string
	path       fieldpath.Path
	value      string
	transforms []transform
}

// HasConnectionDetails reports whether the resource gives any.
func (p *Program) HasConnectionDetails() bool { return len(p.details) > 0 }

// ReadsConnectionSecret reports whether ConnectionDetails needs the resource's own connection Secret.
func (p *Program) ReadsConnectionSecret() bool {
	return slices.ContainsFunc(p.details, func(d detail) bool { return d.secretKey != "" })
}

// ConnectionDetails adds to into the details of an object that exists. secret holds the keys of its own
// connection Secret, and may be nil. A detail is left out if its source is missing or a transform fails.
func (p *Program) ConnectionDetails(into map[string][]byte, live map[string]any, secret map[string][]byte) {
	for _, d := range p.details {
		switch {
		case d.secretKey != "":
			if b, ok := secret[d.secretKey]; ok {
				into[d.name] = b
			}
		case d.path != nil:
			if b, ok := d.read(live); ok {
				into[d.name] = b
			}
		default:
			into[d.name] = []byte(d.value)
		}
	}
}

func (d *detail) read(live map[string]any) ([]byte, bool) {
	v, ok := d.path.Get(live)
	if !ok {
		return nil, false
	}
	v, _, err := applyTransforms(d.transforms, v)
	if err != nil {
		return nil, false
	}
	b, err := bytesOf(v)
	return b, err == nil
}

// DetailType returns the type that a connection detail has or implies.
func DetailType(c *v1alpha1.ConnectionDetail) v1alpha1.ConnectionDetailType {
	switch {
	case c.Type != "":
		return c.Type
	case c.Value != nil:
		return v1alpha1.DetailFromValue
	case c.FromConnectionSecretKey == "" && c.FromFieldPath != "":
		return v1alpha1.DetailFromFieldPath
	}
	return v1alpha1.DetailFromSecretKey
}

func compileDetail(c *v1alpha1.ConnectionDetail) (d detail, err error) {
	switch DetailType(c) {
	case v1alpha1.DetailFromSecretKey:
		if d.secretKey = c.FromConnectionSecretKey; d.secretKey == "" {
			return d, required("fromConnectionSecretKey")
		}
	case v1alpha1.DetailFromFieldPath:
		if d.path, err = parse("fromFieldPath", c.FromFieldPath); err != nil {
			return d, err
		}
	case v1alpha1.DetailFromValue:
		if c.Value == nil {
			return d, required("value")
		}
		d.value = *c.Value
	default:
		return d, unknown("type", string(c.Type), "FromConnectionSecretKey", "FromFieldPath", "FromValue")
	}
	if d.path == nil && len(c.Transforms) > 0 {
		return d, errors.New("transforms: only the type FromFieldPath can have them")
	}
	if d.transforms, err = compileEach("transforms", c.Transforms, compileTransform); err != nil {
		return d, err
	}
	if d.name = cmp.Or(c.Name, d.secretKey); d.name == "" {
		return d, required("name")
	}
	if faults := validation.IsConfigMapKey(d.name); len(faults) > 0 {
		return d, fmt.Errorf("name: %s", strings.Join(faults, "; "))
	}
	return d, nil
}
