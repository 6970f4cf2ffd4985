package patch

import (
	"cmp"
	"fmt"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
)

// check returns why an object is not ready, or nothing.
type check func(live map[string]any) string

// HasReadinessChecks reports whether Ready replaces the default readiness.
func (p *Program) HasReadinessChecks() bool { return len(p.checks) > 0 }

// Ready reports whether an object that exists passes every readiness check, and if not, what the first to fail waits for.
func (p *Program) Ready(live map[string]any) (ready bool, reason string) {
	for _, c := range p.checks {
		if reason := c(live); reason != "" {
			return false, reason
		}
	}
	return true, ""
}

func compileCheck(c *v1alpha1.ReadinessCheck) (check, error) {
	var want any
	switch c.Type {
	case v1alpha1.CheckNone:
		return func(map[string]any) string { return "" }, nil
	case v1alpha1.CheckMatchCondition:
		if c.MatchCondition == nil {
			return nil, required("matchCondition")
		}
		return conditionCheck(cmp.Or(c.MatchCondition.Type, "Ready"), cmp.Or(c.MatchCondition.Status, "True")), nil
	case v1alpha1.CheckNonEmpty:
	case v1alpha1.CheckMatchTrue, v1alpha1.CheckMatchFalse:
		want = c.Type == v1alpha1.CheckMatchTrue
	case v1alpha1.CheckMatchString:
		if c.MatchString == nil {
			return nil, required("matchString")
		}
		want = *c.MatchString
	case v1alpha1.CheckMatchInteger:
		if c.MatchInteger == nil {
			return nil, required("matchInteger")
		}
		want = *c.MatchInteger
	default:
		return nil, unknown("type", string(c.Type), "None", "NonEmpty", "MatchString", "MatchInteger", "MatchTrue", "MatchFalse", "MatchCondition")
	}
	path, err := parse("fieldPath", c.FieldPath)
	if err != nil {
		return nil, err
	}
	missing, differs := fmt.Sprintf("%s is not set", path), fmt.Sprintf("%s is not %#v", path, want)
	return func(live map[string]any) string {
		switch got, ok := path.Get(live); {
		case !ok:
			return missing
		case want != nil && got != want:
			return differs
		}
		return ""
	}, nil
}

var conditionsPath = fieldpath.Fields("status", "conditions")

// conditionCheck takes a condition that is absent as Unknown.
func conditionCheck(kind, want string) check {
	differs := fmt.Sprintf("condition %s is not %s", kind, want)
	return func(live map[string]any) string {
		v, _ := conditionsPath.Get(live)
		conditions, _ := v.([]any)
		var status any = "Unknown"
		for _, item := range conditions {
			if c, _ := item.(map[string]any); c["type"] == kind {
				status = c["status"]
				break
			}
		}
		if status != want {
			return differs
		}
		return ""
	}
}
