package importer

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
)

type pipelineStep struct {
	Step         string           `json:"step"`
	FunctionRef  v1alpha1.NameRef `json:"functionRef"`
	Input        map[string]any   `json:"input"`
	Credentials  json.RawMessage  `json:"credentials"`
	Requirements json.RawMessage  `json:"requirements"`
}

// patchInput is the input of function-patch-and-transform.
type patchInput struct {
	metav1.TypeMeta `json:",inline"`
	resourceList    `json:",inline"`
	Metadata        json.RawMessage      `json:"metadata"`
	Environment     v1alpha1.Environment `json:"environment"`
	Secret          map[string]any       `json:"writeConnectionSecretToRef"`
}

// addPipeline knows a function by the group of its input where it can, since the name is the installer's choice.
func (b *builder) addPipeline(steps []pipelineStep) bool {
	if len(steps) == 0 {
		b.site.at("pipeline").fail("a value is required")
		return false
	}
	for i, step := range steps {
		s := b.site.at("pipeline[%d]", i)
		switch group := manifest.RefOf(step.Input).Group; {
		case group == "pt.fn.crossplane.io":
			if !b.addPatchStep(s.at("input"), step.Input) {
				return false
			}
		case group == "environmentconfigs.fn.crossplane.io":
			var input envelope[environmentSpec]
			if !s.at("input").decode(step.Input, &input) || !b.addEnvironment(s.at("input.spec"), &input.Spec) {
				return false
			}
			if len(b.parts) > 0 {
				s.lose(LossEnvironment, "hubsync has one environment, so the steps before this one would see its values too")
			}
		case strings.Contains(step.FunctionRef.Name, "auto-ready") && step.Input == nil:
			b.autoReady = true
		default:
			b.lostStep = true
			s.lose(LossFunctions, "hubsync cannot run the function %s of the step %s", step.FunctionRef.Name, step.Step)
		}
	}
	return true
}

func (b *builder) addPatchStep(s site, value map[string]any) bool {
	var input patchInput
	if !s.decode(value, &input) || !b.addPrelude(s, input.Environment.Patches) {
		return false
	}
	if input.Secret != nil {
		s.at("writeConnectionSecretToRef").lose(LossConnection, "hubsync writes the Secret that a claim's writeConnectionSecretToRef names, on the hub")
	}
	parts, ok := b.read(s, input.resourceList)
	if !ok {
		return false
	}
	for _, p := range parts {
		b.dropWritesBesideStatus(p)
		earlier := b.part(p.Name)
		switch {
		case p.base == nil && earlier == nil && b.lostStep:
			p.site.lose(LossFunctions, "%s has no base, as it patches what a function makes", p.Name)
		case p.base == nil && earlier == nil:
			p.site.at("base").fail("a value is required, since no earlier step has a resource named %q", p.Name)
		case p.base != nil && !p.site.at("base").requireKind(p.base):
		case earlier == nil:
			b.parts = append(b.parts, p)
		default:
			b.override(earlier, p)
		}
	}
	return true
}

// override applies a later step's entry for a resource. What the earlier entry reported still counts.
func (b *builder) override(earlier, later *part) {
	if later.base != nil {
		earlier.base = later.base
		earlier.Patches = slices.DeleteFunc(b.inline(earlier.Patches), isInbound)
	}
	earlier.Patches = append(earlier.Patches, later.Patches...)
	earlier.ConnectionDetails = append(earlier.ConnectionDetails, later.ConnectionDetails...)
	earlier.ReadinessChecks = later.ReadinessChecks
}

// dropWritesBesideStatus does as Crossplane does, which takes only the status of the composite from a function.
func (b *builder) dropWritesBesideStatus(p *part) {
	ignored := func(one v1alpha1.Patch) bool { return writesComposite(one) && target(one)[0].Field != "status" }
	if flat := b.inline(p.Patches); slices.ContainsFunc(flat, ignored) {
		p.site.note("patches to the composite outside its status are left out, as a pipeline ignores them")
		p.Patches = slices.DeleteFunc(flat, ignored)
	}
}
