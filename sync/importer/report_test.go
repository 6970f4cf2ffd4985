package importer

import (
	"math/rand/v2"
	"strings"
	"testing"

	"hubsync.dev/hubsync/sync/fieldpath"
)

func oneResource(fields string) string {
	return composition + "  resources:\n  - {name: r, base: " + bucket + ", " + fields + "}\n"
}

func oneObject(fields string) string {
	return composition + "  resources:\n  - {name: r, base: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, spec: {forProvider: {manifest: " + bucket + "}}}, " + fields + "}\n"
}

var unwrapDefault = []string{"default"}

func TestLossesFailByNameUnlessAllowed(t *testing.T) {
	for _, c := range []struct {
		loss        Loss
		input, want string
	}{
		{LossFunctions, pipeline + "  - {step: s, functionRef: {name: function-kcl}}\n" + patchStep("resources: [{name: made}]"), "spec.pipeline[0]: hubsync cannot run the function function-kcl"},
		{LossEnvironment, oneResource("") + "  environment: {environmentConfigs: [{ref: {name: prod}}]}", "spec.environment.environmentConfigs[0]: the EnvironmentConfig prod"},
		{LossObjects, oneObject("patches: [{fromFieldPath: spec.p, toFieldPath: spec.deletionPolicy}]"), "spec.resources[0].base.spec.deletionPolicy: a patch sets it"},
		{LossObjects, oneObject("patches: [{type: ToCompositeFieldPath, fromFieldPath: status.conditions, toFieldPath: status.c}]"), "the patch to status.c"},
		{LossObjects, oneObject(`patches: [{fromFieldPath: spec.p, toFieldPath: "spec.references[0].dependsOn.name"}]`), "spec.references: a patch"},
		{LossReferences, looseObject("a", "references: [{dependsOn: {name: b}}]"), "spec.references[0].dependsOn: the Object b"},
		{LossConnection, claim("{publishConnectionDetailsTo: {name: s, configRef: {name: vault}}}"), "not to the store vault"},
		{LossRevisions, claim("{compositionUpdatePolicy: Manual, compositionRevisionRef: {name: old}}"), "App shop: spec.compositionRevisionRef"},
		{LossCredentials, strings.Replace(kubeSaw, "kubeconfig", "token", 1), "Secret host/one: it has no key kubeconfig"},
		{LossFields, oneResource("patches: [{fromFieldPath: a, transform_s: []}]"), "spec.resources[0].patches[0].transform_s: unknown field"},
		{LossKinds, "{apiVersion: example.org/v1, kind: App, metadata: {name: shop}}", "the input does not define App.example.org"},
	} {
		_, err := importText(c.input, Options{UnwrapProviderConfigs: unwrapDefault})
		for _, want := range []string{"in.yaml:", c.want, "--allow-loss=" + string(c.loss) + ".", "composedBy: Member"} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", c.loss, err, want)
			}
		}
		result, err := importText(c.input, Options{UnwrapProviderConfigs: unwrapDefault, AllowLoss: []Loss{c.loss}})
		if err != nil || !strings.Contains(strings.Join(result.Notes, "\n"), c.want) {
			t.Errorf("%s allowed: got %v, %v", c.loss, result, err)
		}
	}
}

func TestBadInputNamesThePlaceAndTheCause(t *testing.T) {
	for input, want := range map[string]string{
		"\n# note\n" + oneResource("patches: [{fromFieldPath: a}, {fromFieldPath: 3}]"): "in.yaml:3: Composition app: spec.resources[0].patches[1].fromFieldPath: expected a string, found number",
		oneResource("patches: {a: b}"):                                  "spec.resources[0].patches: expected a list, found object",
		oneResource("patches: [{fromFieldPath: a..b}]"):                 "spec.resources[0].patches[0].fromFieldPath: field path",
		oneResource("patches: [{fromFieldPath: a, toFieldPath: kind}]"): "a patch sets the kind of r",
		oneResource("") + "  - {name: r, base: " + bucket + "}":         `spec.resources[1].name: another resource is named "r"`,
		oneResource("") + "  - {base: {kind: A}}":                       "spec.resources[1].base: apiVersion and kind are required",
		composition: "spec: resources or pipeline is required",
		pipeline + patchStep("resources: [{name: r}]"):                                          "spec.pipeline[0].input.resources[0].base: a value is required",
		pipeline + patchStep("environment: {patches: [{}]}"):                                    "spec.pipeline[0].input.environment.patches[0].fromFieldPath",
		oneObject("patches: [{fromFieldPath: spec.m, toFieldPath: spec.forProvider.manifest}]"): "a patch gives the whole manifest",
		strings.Replace(xrd, "referenceable: true", "", 1):                                      "spec.versions: exactly one must be referenceable",
		strings.Replace(xrd, "xapps.example.org", "other", 1):                                   "metadata.name: must be xapps.example.org",
		looseObject("a", "managementPolicy: Watch"):                                             `spec.managementPolicy: "Watch" is not one of`,
		looseObject("a", "readiness: {policy: DeriveFromCelQuery, celQuery: 'a +'}"):            "readyWhen",
		strings.Replace(kubeSaw, "${path}", "{{.Other}}", 1):                                    "{{.Other}} is not {{.Namespace}}",
		"a: [": "in.yaml:1:",
	} {
		if _, err := importText(input, Options{UnwrapProviderConfigs: unwrapDefault, AllowLoss: Losses()}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// With any one field missing or of the wrong type, an import gives a result or an error with a position.
func TestDamagedInput(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	junk := []any{nil, "", "x[", int64(-1), true, []any{}, []any{nil}, map[string]any{}}
	for _, input := range []string{namespacedApp, selectedEnvironment, wrappedApp, looseObjects, kubeSaw, claim("{publishConnectionDetailsTo: {name: s}}")} {
		for range 300 {
			documents, err := Read(strings.NewReader(input), "in.yaml")
			if err != nil {
				t.Fatal(err)
			}
			victim := documents[random.IntN(len(documents))].Object
			var field fieldpath.Path
			for range 1 + random.IntN(12) {
				if children := append(field, fieldpath.Segment{Kind: fieldpath.Wildcard}).Expand(victim); len(children) > 0 {
					// The last key is most often spec or the like, which has the most below it.
					field = children[min(random.IntN(len(children)+2), len(children)-1)]
				}
			}
			if err := field.Set(victim, junk[random.IntN(len(junk))]); err != nil {
				t.Fatal(err)
			}
			if _, err := Import(documents, Options{UnwrapProviderConfigs: []string{"*"}, AllowLoss: Losses()}); err != nil && !strings.HasPrefix(err.Error(), "in.yaml:") {
				t.Errorf("%s: %v", field, err)
			}
		}
	}
}
