package testbed

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

const (
	// Patience is how long anything may take. It is far above what is normal, so that a busy machine fails no test.
	Patience = 90 * time.Second
	// Moment is how long a test watches for what must not happen.
	Moment = 1500 * time.Millisecond
	poll   = 100 * time.Millisecond
)

// View is a cluster as one test works with it. Texts have the test's $VARIABLES filled in, and errors fail the test.
type View struct {
	*Cluster
	t      testing.TB
	expand func(string) string
}

// Eventually waits until check returns nil.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", Patience, err)
		}
		time.Sleep(poll)
	}
}

// Ref reads "apiVersion/Kind/namespace/name", where a cluster-scoped object has an empty namespace.
func (v View) Ref(text string) manifest.Ref {
	v.t.Helper()
	ref, err := manifest.DecodeRef(v.expand(text))
	Must(v.t, err)
	return ref
}

// Apply applies YAML documents as a user would, and waits for their kinds to be served.
func (v View) Apply(text string) {
	v.t.Helper()
	Must(v.t, v.TryApply(text))
}

// TryApply is Apply for what the API server may refuse.
func (v View) TryApply(text string) error {
	v.t.Helper()
	return v.ApplyAs("user", text)
}

// ApplyAs is TryApply under another field manager.
func (v View) ApplyAs(manager, text string) error {
	v.t.Helper()
	documents, err := manifest.Read(strings.NewReader(v.expand(text)), "test")
	Must(v.t, err)
	for _, document := range documents {
		Eventually(v.t, func() error {
			_, err = v.Client.Send(context.Background(), manifest.RefOf(document.Object), kube.Patch{Type: types.ApplyPatchType, Manager: manager}, document.Object)
			if meta.IsNoMatchError(err) {
				return err
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Patch sends a merge patch, written in YAML, under the manager "editor".
func (v View) Patch(ref, patch string) {
	v.t.Helper()
	v.patch(ref, "", patch)
}

// PatchStatus is Patch for the status subresource.
func (v View) PatchStatus(ref, patch string) {
	v.t.Helper()
	v.patch(ref, "status", patch)
}

func (v View) patch(ref, subresource, patch string) {
	v.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(v.expand(patch)))
	Must(v.t, err)
	_, err = v.Client.Patch(context.Background(), v.Ref(ref), kube.Patch{Type: types.MergePatchType, Manager: "editor", Subresource: subresource, Body: body})
	Must(v.t, err)
}

// Get returns an object, or nil if it or its kind does not exist.
func (v View) Get(ref string) *kube.Object {
	v.t.Helper()
	o, err := v.get(ref)
	Must(v.t, err)
	return o
}

func (v View) get(ref string) (*kube.Object, error) {
	o, err := v.Client.Get(context.Background(), v.Ref(ref))
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	return o, err
}

// List returns the objects of "apiVersion/Kind" in a namespace, or in all.
func (v View) List(kind, namespace string) []*kube.Object {
	v.t.Helper()
	gvk, err := manifest.DecodeKind(v.expand(kind))
	Must(v.t, err)
	objects, _, err := v.Client.List(context.Background(), kube.Selection{GVK: gvk, Namespace: v.expand(namespace)})
	if !meta.IsNoMatchError(err) {
		Must(v.t, err)
	}
	return objects
}

// Delete deletes an object if it exists, and does not wait for it to go.
func (v View) Delete(ref string) {
	v.t.Helper()
	if o := v.Get(ref); o != nil {
		_, err := v.Client.Delete(context.Background(), o.Ref(), o.UID)
		Must(v.t, err)
	}
}

// Wait waits until an object exists and each CEL expression is true of it, and returns it. Expressions see the object
// as self, and its conditions, by type, as cond. Only conditions of the present generation count.
func (v View) Wait(ref string, expressions ...string) *kube.Object {
	v.t.Helper()
	var o *kube.Object
	Eventually(v.t, func() (err error) {
		o, err = v.check(ref, expressions)
		return err
	})
	return o
}

// Holds checks for a Moment that an object exists and each expression stays true.
func (v View) Holds(ref string, expressions ...string) {
	v.t.Helper()
	for end := time.Now().Add(Moment); time.Now().Before(end); time.Sleep(poll) {
		_, err := v.check(ref, expressions)
		Must(v.t, err)
	}
}

// Is checks at once that an object exists and each expression is true, and returns it.
func (v View) Is(ref string, expressions ...string) *kube.Object {
	v.t.Helper()
	o, err := v.check(ref, expressions)
	Must(v.t, err)
	return o
}

// WaitGone waits until an object does not exist.
func (v View) WaitGone(ref string) {
	v.t.Helper()
	Eventually(v.t, func() error {
		o, err := v.get(ref)
		if o != nil {
			return fmt.Errorf("%s still has\n%s", v.Name, dump(o))
		}
		return err
	})
}

// Absent checks at once that an object does not exist.
func (v View) Absent(ref string) {
	v.t.Helper()
	if o := v.Get(ref); o != nil {
		v.t.Fatalf("%s should not have\n%s", v.Name, dump(o))
	}
}

// Ready is the expression for an object that is Ready at its present generation.
const Ready = `cond.Ready.status == "True"`

// Because is the expression for a condition that is false for a reason, with these words in its message.
func Because(condition, reason string, words ...string) string {
	var expression strings.Builder
	fmt.Fprintf(&expression, `cond.%s.status == "False" && cond.%[1]s.reason == %q`, condition, reason)
	for _, word := range words {
		fmt.Fprintf(&expression, ` && cond.%s.message.contains(%q)`, condition, word)
	}
	return expression.String()
}

// Same is the expression for the very object that o is.
func Same(o *kube.Object) string {
	return fmt.Sprintf(`self.metadata.uid == %q && !has(self.metadata.deletionTimestamp)`, o.UID)
}

// Unchanged is the expression for the very version that o is.
func Unchanged(o *kube.Object) string {
	return fmt.Sprintf(`self.metadata.resourceVersion == %q`, o.ResourceVersion)
}

var (
	environment = sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(cel.Variable("self", cel.DynType), cel.Variable("cond", cel.DynType), cel.OptionalTypes(), ext.Encoders(), ext.Strings())
	})
	programs sync.Map
)

func (v View) program(expression string) cel.Program {
	v.t.Helper()
	if p, ok := programs.Load(expression); ok {
		return p.(cel.Program)
	}
	env, err := environment()
	Must(v.t, err)
	ast, issues := env.Compile(expression)
	Must(v.t, issues.Err())
	p, err := env.Program(ast)
	Must(v.t, err)
	programs.Store(expression, p)
	return p
}

func (v View) check(ref string, expressions []string) (*kube.Object, error) {
	v.t.Helper()
	o, err := v.get(ref)
	if o == nil {
		return nil, errors.Join(fmt.Errorf("%s has no %s", v.Name, v.expand(ref)), err)
	}
	self, conditions := o.Content(), map[string]any{}
	status, _ := self["status"].(map[string]any)
	listed, _ := status["conditions"].([]any)
	for _, item := range listed {
		if c, _ := item.(map[string]any); c["observedGeneration"] == nil || c["observedGeneration"] == o.Generation {
			conditions[fmt.Sprint(c["type"])] = c
		}
	}
	for _, expression := range expressions {
		expression = v.expand(expression)
		if result, _, err := v.program(expression).Eval(map[string]any{"self": self, "cond": conditions}); err != nil || result.Value() != true {
			return o, fmt.Errorf("on %s, not %s (%v):\n%s", v.Name, expression, result, dump(o))
		}
	}
	return o, nil
}

func dump(o *kube.Object) string {
	const shown = 6000
	text, _ := yaml.Marshal(o.Content())
	return string(text[max(len(text)-shown, 0):])
}
