package diff

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/sandbox"
	"hubsync.dev/hubsync/sync/manifest"
)

type object = unstructured.Unstructured

// change is what would become of one object.
type change struct {
	Object string `json:"object"`
	// Action is add, change, remove, recreate, adopt or release.
	Action string `json:"action"`
	// Unchecked is true where a live member could not dry-run the write, as it builds on another.
	Unchecked bool   `json:"unchecked,omitempty"`
	Diff      string `json:"diff,omitempty"`
}

func hubChange(e edit) []change {
	var before *object
	if e.live != nil {
		before = &object{Object: e.live.Content()}
	}
	if c, changed := changeOf(before, &object{Object: e.edited.Content()}); changed {
		return []change{c}
	}
	return nil
}

// memberChanges leaves out hubsync's own objects: composites, and the parts that they need.
func memberChanges(all []sandbox.Change, compared comparison) (changes []change) {
	for _, s := range all {
		o := cmp.Or(s.After, s.Before)
		if _, bound, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", v1alpha1.CompositeField); bound || o.GetLabels()[v1alpha1.LabelPart] != "" {
			continue
		}
		if c, changed := changeOf(s.Before, s.After); changed {
			c.Unchecked = compared == comparedLive && !s.Checked && s.After != nil
			changes = append(changes, c)
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.Object, b.Object) })
	return changes
}

func changeOf(before, after *object) (change, bool) {
	c := change{Object: manifest.RefOf(cmp.Or(after, before).Object).String()}
	old, fresh := shown(before), shown(after)
	maskedOld, maskedFresh := mask(old, fresh, "before"), mask(fresh, old, "after")
	if _, hunks, differs := strings.Cut(udiff.Unified("", "", text(maskedOld), text(maskedFresh)), "\n@@"); differs {
		c.Diff = "@@" + hunks
	}
	managed := func(o *object) bool { return o.GetLabels()[v1alpha1.LabelHub] != "" }
	switch {
	case before == nil:
		c.Action = "add"
	case after == nil:
		c.Action = "remove"
	case before.GetUID() != after.GetUID():
		c.Action = "recreate"
	case managed(before) && !managed(after):
		c.Action = "release"
	case !managed(before) && managed(after):
		c.Action = "adopt"
	case c.Diff != "":
		c.Action = "change"
	}
	return c, c.Action != ""
}

// bookkeeping are the labels and annotations that say nothing about a change. The last may hold a Secret's values.
var bookkeeping = []string{
	v1alpha1.LabelHub, v1alpha1.AnnotationOwner, v1alpha1.AnnotationDigest, v1alpha1.AnnotationAdopted, v1alpha1.AnnotationDecision, v1alpha1.AnnotationRollout,
	corev1.LastAppliedConfigAnnotation,
}

// shown returns an object without its status, and without what differs between two members that have the same.
func shown(o *object) any {
	if o == nil {
		return nil
	}
	clean := &object{Object: maps.Clone(o.Object)}
	delete(clean.Object, "status")
	delete(clean.Object, "metadata")
	clean.SetName(o.GetName())
	clean.SetNamespace(o.GetNamespace())
	for set, entries := range map[string]map[string]string{"labels": o.GetLabels(), "annotations": o.GetAnnotations()} {
		if maps.DeleteFunc(entries, func(key, _ string) bool { return slices.Contains(bookkeeping, key) }); len(entries) > 0 {
			_ = unstructured.SetNestedStringMap(clean.Object, entries, "metadata", set) // metadata is a map
		}
	}
	if finalizers := slices.DeleteFunc(o.GetFinalizers(), func(f string) bool { return strings.HasPrefix(f, v1alpha1.KeyPrefix) }); len(finalizers) > 0 {
		clean.SetFinalizers(finalizers)
	}
	return clean.Object
}

// mask returns a value with the data of every Secret in it hidden, also of one that is embedded.
// What differs from the other side is marked with the name of this one.
func mask(value, other any, side string) any {
	switch value := value.(type) {
	case map[string]any:
		others, _ := other.(map[string]any)
		masked := make(map[string]any, len(value))
		for name, field := range value {
			if value["kind"] == manifest.SecretKind.Kind && (name == "data" || name == "stringData") {
				masked[name] = hide(field, others[name], side)
			} else {
				masked[name] = mask(field, others[name], side)
			}
		}
		return masked
	case []any:
		others, _ := other.([]any)
		masked := make([]any, len(value))
		for i, item := range value {
			var counterpart any
			if i < len(others) {
				counterpart = others[i]
			}
			masked[i] = mask(item, counterpart, side)
		}
		return masked
	}
	return value
}

func hide(value, other any, side string) any {
	entries, isMap := value.(map[string]any)
	switch {
	case isMap:
		others, _ := other.(map[string]any)
		hidden := make(map[string]any, len(entries))
		for key, entry := range entries {
			hidden[key] = hide(entry, others[key], side)
		}
		return hidden
	case other == nil || reflect.DeepEqual(value, other):
		return "***"
	}
	return "*** (" + side + ")"
}

func text(value any) string {
	if value == nil {
		return ""
	}
	data, err := yaml.Marshal(value)
	if err != nil {
		return "# " + err.Error() + "\n"
	}
	return string(data)
}
