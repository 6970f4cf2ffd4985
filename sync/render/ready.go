package render

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/render/expr"
)

// Ready says whether an object that exists is ready, and if not, what it waits for.
// It calls live at most once, and only if the object's existence is not enough. The message holds no secret value.
func (o *Object) Ready(live func() map[string]any) (ready bool, message string) {
	const longest = 512
	message = expr.Shorten(o.whyUnready(sync.OnceValue(live), nil), longest)
	return message == "", message
}

const notSeen = "has not been seen on the member yet"

// whyUnready returns nothing for an object that is ready. It evaluates readyWhen in r, or if that is nil in a new run.
func (o *Object) whyUnready(live func() map[string]any, r *run) string {
	if message := o.whyUnhealthy(live); message != "" || o.resource == nil || o.resource.readyWhen == nil {
		return message
	}
	if r == nil {
		r = o.run.program.newRun(o.run.in, o.run.results)
	}
	if live() == nil {
		return notSeen
	}
	r.self, r.item = live(), o.item
	ready, err := r.test("readyWhen", o.resource.readyWhen)
	if reason, waits := waitOf(err); waits {
		return "readyWhen: " + reason
	}
	switch {
	case err != nil:
		return err.Error()
	case !ready:
		return fmt.Sprintf("readyWhen: %s is false", o.resource.readyWhen)
	}
	return ""
}

func (o *Object) whyUnhealthy(live func() map[string]any) string {
	checked := o.resource != nil && o.resource.patches.HasReadinessChecks()
	if checked && !slices.ContainsFunc(o.Resource.ReadinessChecks, func(c v1alpha1.ReadinessCheck) bool { return c.Type != v1alpha1.CheckNone }) ||
		!checked && !hasStatus(o.Ref.GroupKind()) {
		return ""
	}
	object := live()
	if object == nil {
		return notSeen
	}
	if message := whyStale(object); message != "" {
		return message
	}
	if checked {
		_, message := o.resource.patches.Ready(object)
		return message
	}
	return whyNotCurrent(object, o.Ref.GroupKind())
}

// hasStatus is false for the built-in kinds that are ready as soon as they exist.
func hasStatus(kind schema.GroupKind) bool {
	switch kind.Group {
	case "":
		return !slices.Contains([]string{"ConfigMap", "Secret", "ServiceAccount", "LimitRange", "Endpoints", "PodTemplate", "Event"}, kind.Kind)
	case "networking.k8s.io":
		return kind.Kind != "NetworkPolicy" && kind.Kind != "IngressClass"
	case "storage.k8s.io":
		return kind.Kind == "VolumeAttachment"
	case "rbac.authorization.k8s.io", "admissionregistration.k8s.io", "scheduling.k8s.io", "node.k8s.io", "coordination.k8s.io", "discovery.k8s.io":
		return false
	}
	return true
}

// whyStale says why the status of an object does not describe its spec, whatever that status says.
func whyStale(object map[string]any) string {
	metadata, state := mapAt(object, "metadata"), mapAt(object, "status")
	if metadata["deletionTimestamp"] != nil {
		return "is being deleted"
	}
	generation, _ := metadata["generation"].(int64)
	for _, holder := range []map[string]any{state, condition(object, "Ready")} {
		if seen, ok := holder["observedGeneration"].(int64); ok && seen < generation {
			return fmt.Sprintf("its controller has not seen generation %d yet", generation)
		}
	}
	if isComposite(object) {
		digest := mapAt(metadata, "annotations")[v1alpha1.AnnotationDigest]
		if echoed, _ := mapAt(state, v1alpha1.CompositeField)["digest"].(string); echoed == "" || echoed != digest {
			return "has not been composed from its latest spec yet"
		}
		return whyNot(object, "Ready")
	}
	return ""
}

func isComposite(object map[string]any) bool {
	return mapAt(object, "spec")[v1alpha1.CompositeField] != nil
}

// isCrossplanes says whether an object is a managed resource, composite or claim of Crossplane.
func isCrossplanes(object map[string]any) bool {
	spec := mapAt(object, "spec")
	return slices.ContainsFunc([]string{"forProvider", "providerConfigRef", "crossplane", "compositionRef", "compositionSelector",
		"compositionUpdatePolicy", "compositeDeletePolicy", "resourceRefs"}, func(field string) bool { return spec[field] != nil })
}

// whyNotCurrent is kstatus, except where that takes work which has not been done for done.
func whyNotCurrent(object map[string]any, kind schema.GroupKind) string {
	switch name := kind.String(); {
	case isComposite(object):
		return ""
	case isCrossplanes(object):
		message := whyNot(object, "Ready")
		if message != "" && condition(object, "Synced")["status"] == "False" {
			return whyNot(object, "Synced")
		}
		return message
	case name == "Job.batch":
		if failed := condition(object, "Failed"); failed["status"] == "True" {
			return "has failed" + explanation(failed)
		}
		if condition(object, "Complete")["status"] != "True" {
			return "has not completed yet"
		}
		return ""
	case name == "Pod" && mapAt(object, "status")["phase"] == "Failed":
		return "has failed"
	case name == "APIService.apiregistration.k8s.io":
		return whyNot(object, "Available")
	}
	result, err := status.Compute(&unstructured.Unstructured{Object: object})
	switch {
	case err != nil:
		return "its status cannot be read: " + err.Error()
	case result.Status != status.CurrentStatus:
		return cmp.Or(result.Message, string(result.Status))
	}
	return ""
}

// whyNot returns nothing if the condition is True.
func whyNot(object map[string]any, conditionType string) string {
	switch c := condition(object, conditionType); {
	case c == nil:
		return "has no " + conditionType + " condition yet"
	case c["status"] != "True":
		return fmt.Sprintf("%s is %v%s", conditionType, c["status"], explanation(c))
	}
	return ""
}

func explanation(condition map[string]any) (text string) {
	for _, field := range []string{"reason", "message"} {
		if s, _ := condition[field].(string); s != "" {
			text += ": " + s
		}
	}
	return text
}

func condition(object map[string]any, conditionType string) map[string]any {
	conditions, _ := mapAt(object, "status")["conditions"].([]any)
	for _, item := range conditions {
		if c, _ := item.(map[string]any); c["type"] == conditionType {
			return c
		}
	}
	return nil
}
