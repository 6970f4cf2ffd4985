package subject

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/sync/kube"
)

// Typed decodes a whole object.
func Typed[T any](o *kube.Object) (*T, error) {
	data, err := kube.Encode(o.Content())
	if err != nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(data, value); err != nil {
		return nil, fmt.Errorf("read %s: %w", o.Ref(), err)
	}
	return value, nil
}

// ListTyped lists and decodes every object of a kind.
func ListTyped[T any](ctx context.Context, client *kube.Client, gvk schema.GroupVersionKind) ([]*T, error) {
	objects, _, err := client.List(ctx, kube.Selection{GVK: gvk})
	if err != nil {
		return nil, fmt.Errorf("list %ss: %w", gvk.Kind, err)
	}
	values := make([]*T, len(objects))
	for i, o := range objects {
		if values[i], err = Typed[T](o); err != nil {
			return nil, err
		}
	}
	return values, nil
}
