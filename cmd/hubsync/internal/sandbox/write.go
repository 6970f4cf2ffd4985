package sandbox

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/uuid"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
)

// firstVersion is above every resourceVersion of a cluster, so that a store takes a write for news.
const firstVersion = 1 << 60

// Put makes an object the one that reads find.
func (b *Box) Put(resource schema.GroupResource, o *kube.Object) {
	b.keep(key{resource, o.Namespace, o.Name}, Change{After: &object{Object: o.Content()}, Checked: true})
}

func (b *Box) keep(k key, c Change) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.writes++; c.After != nil {
		c.After.SetResourceVersion(strconv.Itoa(firstVersion + b.writes))
	}
	if earlier := b.changes[k]; earlier != nil {
		c.Before, c.Checked = earlier.Before, earlier.Checked && earlier.After != nil
	}
	b.changes[k] = &c
}

// write works out a patch or a deletion.
func (b *Box) write(c call) (*object, error) {
	live, err := b.get(c)
	if err != nil {
		return nil, err
	}
	if live == nil && c.Header.Get("Content-Type") != string(types.ApplyPatchType) {
		return nil, apierrors.NewNotFound(c.GroupResource, c.name)
	}
	result, err := b.dryRun(c)
	if err != nil {
		return nil, err
	}
	change := Change{Before: live, After: result, Checked: result != nil}
	if c.Method == http.MethodDelete {
		change.After = live.DeepCopy()
		change.After.SetDeletionTimestamp(new(metav1.Now()))
	} else if result == nil {
		if change.After, err = b.patch(c, live); err != nil {
			return nil, err
		}
	}
	answer := change.After
	// The finalizers of others are taken to do their work.
	if answer.GetDeletionTimestamp() != nil && !slices.Contains(answer.GetFinalizers(), v1alpha1.FinalizerCompose) {
		answer.SetDeletionTimestamp(nil)
		change.After = nil
	}
	if live == nil && c.GroupResource == crds {
		established := []any{map[string]any{"type": "Established", "status": "True"}}
		if err := unstructured.SetNestedSlice(answer.Object, established, "status", "conditions"); err != nil {
			return nil, err
		}
	}
	b.keep(c.key, change)
	return answer, nil
}

// dryRun returns nil for a write that the cluster cannot judge, as it builds on one that was not really made.
func (b *Box) dryRun(c call) (*object, error) {
	if _, changed := b.changed(c.key); changed || b.mode != DryRun || c.subresource != "" {
		return nil, nil
	}
	result := &object{}
	err := b.ask(c, &result.Object)
	if namespace, _ := b.changed(key{GroupResource: namespaces, name: c.namespace}); apierrors.IsNotFound(err) && (namespace != nil || b.defines(c)) {
		return nil, nil
	}
	return result, err
}

// patch does what the server would, but for validation, admission and the defaults of built-in kinds.
func (b *Box) patch(c call, live *object) (*object, error) {
	result := &object{}
	data, err := json.Marshal(live)
	switch kind := types.PatchType(c.Header.Get("Content-Type")); {
	case err != nil:
	case kind == types.ApplyPatchType:
		result, err = b.apply(c, live)
	case kind == types.MergePatchType:
		data, err = jsonpatch.MergePatch(data, c.body)
	default:
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(c.body); err == nil {
			data, err = operations.Apply(data)
		}
	}
	if err == nil && result.Object == nil {
		err = utiljson.Unmarshal(data, &result.Object)
	}
	switch {
	case err != nil:
		return nil, apierrors.NewBadRequest(err.Error())
	case live == nil:
		result.SetUID(uuid.NewUUID())
		result.SetGeneration(1)
		result.SetCreationTimestamp(metav1.Now())
	case result.GetResourceVersion() != live.GetResourceVersion():
		return nil, apierrors.NewConflict(c.GroupResource, c.name, errors.New("it has another resourceVersion"))
	case c.subresource == "" && !sameJSON(result.Object["spec"], live.Object["spec"]):
		result.SetGeneration(live.GetGeneration() + 1)
	}
	return result, nil
}

func sameJSON(a, b any) bool {
	first, errA := json.Marshal(a)
	second, errB := json.Marshal(b)
	return errA == nil && errB == nil && slices.Equal(first, second)
}
