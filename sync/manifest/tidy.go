package manifest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
)

// Tidy makes a manifest apply cleanly and converge, also one pasted from "kubectl get -o yaml". It does what Strip does,
// moves a Secret's stringData into data, and checks the types of metadata. Errors never quote a value.
func Tidy(m map[string]any) (map[string]any, error) {
	m = Fork(WithoutNulls(m))
	if err := TidyFork(m); err != nil {
		return nil, err
	}
	return m, nil
}

// TidyFork is Tidy in place, for a manifest that is as Fork gives it and has no field that is null.
func TidyFork(m map[string]any) error {
	kind := RefOf(m).GroupKind()
	strip(m, kind)
	if err := checkMetadata(m["metadata"]); err != nil || kind != SecretKind.GroupKind() {
		return err
	}
	return tidySecret(m)
}

// Strip returns the manifest without nulls, and without what a server, a controller or hubsync wrote into it.
// It changes nothing in m, and the result is as Fork gives it.
func Strip(m map[string]any) map[string]any {
	m = Fork(WithoutNulls(m))
	strip(m, RefOf(m).GroupKind())
	return m
}

func strip(m map[string]any, kind schema.GroupKind) {
	delete(m, "status")
	metadata, _ := m["metadata"].(map[string]any)
	if metadata["uid"] != nil || metadata["resourceVersion"] != nil {
		dropAllocated(m, metadata, kind)
	}
	stripMetadata(metadata)
	switch kind {
	case schema.GroupKind{Kind: "ServiceAccount"}:
		// Others fill these in, and an empty imagePullSecrets would erase their entries.
		dropEmpty(m, "secrets", "imagePullSecrets")
	case schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}:
		// The aggregation controller overwrites the rules.
		if m["aggregationRule"] != nil {
			delete(m, "rules")
		}
	}
}

// Fork returns a copy whose top level, metadata, labels and annotations may be changed. Anything deeper is shared.
func Fork(m map[string]any) map[string]any {
	m = maps.Clone(m)
	metadata := own(m, "metadata")
	own(metadata, "labels")
	own(metadata, "annotations")
	return m
}

// own replaces the map under a key with a copy, and returns that. It returns nil if there is no such map.
func own(m map[string]any, key string) map[string]any {
	child, ok := m[key].(map[string]any)
	if !ok {
		return nil
	}
	child = maps.Clone(child)
	m[key] = child
	return child
}

// WithoutNulls returns m without the fields that are null, at any depth. It copies only what leads to one.
func WithoutNulls(m map[string]any) map[string]any {
	dense, _ := withoutNulls(m)
	return dense.(map[string]any)
}

func withoutNulls(value any) (_ any, changed bool) {
	switch v := value.(type) {
	case map[string]any:
		out := v
		for key, child := range v {
			child, differs := withoutNulls(child)
			if child != nil && !differs {
				continue
			}
			if !changed {
				out, changed = maps.Clone(v), true
			}
			if out[key] = child; child == nil {
				delete(out, key)
			}
		}
		return out, changed
	case []any:
		out := v
		for i, child := range v {
			if child, differs := withoutNulls(child); differs {
				if !changed {
					out, changed = slices.Clone(v), true
				}
				out[i] = child
			}
		}
		if changed {
			return out, true
		}
	}
	return value, false
}

func stripMetadata(metadata map[string]any) {
	for key, value := range metadata {
		switch key {
		case "resourceVersion", "uid", "generation", "creationTimestamp", "deletionTimestamp",
			"deletionGracePeriodSeconds", "selfLink", "managedFields":
			delete(metadata, key)
		case "labels", "annotations":
			texts, _ := value.(map[string]any)
			maps.DeleteFunc(texts, func(name string, _ any) bool { return Written(name) })
		case "finalizers":
			metadata[key] = without(value, func(item any) bool {
				name, _ := item.(string)
				return strings.HasPrefix(name, v1alpha1.KeyPrefix)
			})
		}
		// A custom resource with an empty metadata field gets a new resourceVersion from every apply.
		dropEmpty(metadata, key)
	}
}

func checkMetadata(value any) error {
	metadata, ok := value.(map[string]any)
	if !ok && value != nil {
		return errors.New("metadata: must be a map")
	}
	for _, key := range []string{"name", "generateName", "namespace"} {
		if _, ok := metadata[key].(string); !ok && metadata[key] != nil {
			return fmt.Errorf("metadata.%s: %s", key, mustBeString)
		}
	}
	if _, err := stringMap("metadata.labels", metadata["labels"]); err != nil {
		return err
	}
	_, err := stringMap("metadata.annotations", metadata["annotations"])
	return err
}

const mustBeString = "must be a string; put it in quotes, or in string() in an expression"

// Written says whether a label or annotation is a tool's or a controller's record, and no part of the intent.
func Written(key string) bool {
	switch key {
	case "deployment.kubernetes.io/revision", "deployment.kubernetes.io/revision-history",
		"deployment.kubernetes.io/desired-replicas", "deployment.kubernetes.io/max-replicas",
		"deprecated.daemonset.template.generation", "batch.kubernetes.io/job-tracking",
		"control-plane.alpha.kubernetes.io/leader", "endpoints.kubernetes.io/last-change-trigger-time",
		"autoscaling.alpha.kubernetes.io/conditions", "autoscaling.alpha.kubernetes.io/current-metrics",
		"crossplane.io/external-create-pending", "crossplane.io/external-create-succeeded", "crossplane.io/external-create-failed",
		"kapp.k14s.io/original", "kapp.k14s.io/original-diff-md5", "objectset.rio.cattle.io/applied":
		return true
	}
	name := key[strings.IndexByte(key, '/')+1:]
	return strings.HasPrefix(key, v1alpha1.KeyPrefix) ||
		name == "last-applied" || strings.HasPrefix(name, "last-applied-config") || name == "last-applied-spec"
}

// tidySecret moves stringData into data, since an apply cannot remove a key that it set through stringData.
// It checks the types, since the API server quotes a value of the wrong one.
func tidySecret(m map[string]any) error {
	data, err := stringMap("data", m["data"])
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if _, err := base64.StdEncoding.DecodeString(data[key].(string)); err != nil {
			return fmt.Errorf("data[%s]: is not base64; put plain text under stringData", key)
		}
	}
	plain, err := stringMap("stringData", m["stringData"])
	if err != nil {
		return err
	}
	delete(m, "stringData")
	if len(plain) > 0 {
		merged := make(map[string]any, len(data)+len(plain))
		maps.Copy(merged, data)
		for key, value := range plain {
			merged[key] = base64.StdEncoding.EncodeToString([]byte(value.(string)))
		}
		m["data"] = merged
	}
	return nil
}

// stringMap checks that a value is absent, or a map of strings.
func stringMap(path string, value any) (map[string]any, error) {
	m, ok := value.(map[string]any)
	if !ok && value != nil {
		return nil, fmt.Errorf("%s: must be a map of strings", path)
	}
	var wrong []string
	for key, v := range m {
		if _, ok := v.(string); !ok {
			wrong = append(wrong, key)
		}
	}
	if wrong != nil {
		return nil, fmt.Errorf("%s[%s]: %s", path, slices.Min(wrong), mustBeString)
	}
	return m, nil
}

func dropEmpty(m map[string]any, keys ...string) {
	for _, key := range keys {
		empty := false
		switch v := m[key].(type) {
		case string:
			empty = v == ""
		case []any:
			empty = len(v) == 0
		case map[string]any:
			empty = len(v) == 0
		}
		if empty {
			delete(m, key)
		}
	}
}

// without returns a copy of a list without the items that match. Anything but a list comes back as it is.
func without(value any, match func(any) bool) any {
	if list, ok := value.([]any); ok {
		return slices.DeleteFunc(slices.Clone(list), match)
	}
	return value
}
