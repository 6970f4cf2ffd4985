package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// missInterval is the least time between two look-ups of a group version.
const missInterval = 100 * time.Millisecond

// Resource is how a kind is served.
type Resource struct {
	Plural     string
	Namespaced bool
}

// discovery knows the kinds of each group version that has been asked for. Unlike controller-runtime's
// mapper it obeys the caller's context, holds no lock across a request, and forgets kinds that go.
type discovery struct {
	mu      sync.RWMutex
	groups  map[schema.GroupVersion]served
	flights singleflight.Group
}

type served struct {
	kinds  map[string]Resource
	exists bool
	at     time.Time
}

func newDiscovery() *discovery { return &discovery{groups: map[schema.GroupVersion]served{}} }

func groupPath(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + url.PathEscape(gv.Version)
	}
	return "/apis/" + url.PathEscape(gv.Group) + "/" + url.PathEscape(gv.Version)
}

func unknownKind(gvk schema.GroupVersionKind) error {
	return &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
}

// Resource tells how a kind is served. If it is not, meta.IsNoMatchError is true of the error.
func (c *Client) Resource(ctx context.Context, gvk schema.GroupVersionKind) (Resource, error) {
	d, gv := c.discovery, gvk.GroupVersion()
	d.mu.RLock()
	known := d.groups[gv]
	d.mu.RUnlock()
	if resource, ok := known.kinds[gvk.Kind]; ok {
		return resource, nil
	}
	if time.Since(known.at) < missInterval {
		return Resource{}, unknownKind(gvk)
	}
	fetched, err, _ := d.flights.Do(gv.String(), func() (any, error) { return c.As("").discover(ctx, gv) })
	if err != nil {
		return Resource{}, fmt.Errorf("look up the kinds of %s: %w", gv, err)
	}
	if resource, ok := fetched.(served).kinds[gvk.Kind]; ok {
		return resource, nil
	}
	return Resource{}, unknownKind(gvk)
}

// KnownAbsent reports whether a kind was not served when its group was last looked up. It makes no request.
func (c *Client) KnownAbsent(gvk schema.GroupVersionKind) bool {
	c.discovery.mu.RLock()
	defer c.discovery.mu.RUnlock()
	known, looked := c.discovery.groups[gvk.GroupVersion()]
	_, found := known.kinds[gvk.Kind]
	return looked && !found
}

func (c *Client) discover(ctx context.Context, gv schema.GroupVersion) (served, error) {
	list, err := readOptional[metav1.APIResourceList](ctx, c, groupPath(gv))
	if err != nil {
		return served{}, err
	}
	found := served{kinds: map[string]Resource{}, exists: list.GroupVersion != "", at: time.Now()}
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			found.kinds[r.Kind] = Resource{Plural: r.Name, Namespaced: r.Namespaced}
		}
	}
	c.discovery.mu.Lock()
	defer c.discovery.mu.Unlock()
	c.discovery.groups[gv] = found
	return found, nil
}

// Served returns gvk if that is served, or else another version of the same kind.
// It returns false if the cluster has no such kind at all.
func (c *Client) Served(ctx context.Context, gvk schema.GroupVersionKind) (schema.GroupVersionKind, bool, error) {
	_, err := c.Resource(ctx, gvk)
	if !meta.IsNoMatchError(err) {
		return gvk, err == nil, err
	}
	group, err := c.As("").group(ctx, gvk.Group)
	if err != nil {
		return gvk, false, fmt.Errorf("look up the API groups: %w", err)
	}
	for _, v := range group.Versions {
		other := gvk.GroupKind().WithVersion(v.Version)
		// What is remembered may come from a moment when a gateway answered in the server's place.
		found, err := c.As("").discover(ctx, other.GroupVersion())
		if _, ok := found.kinds[gvk.Kind]; ok || err != nil {
			return other, ok, err
		}
		if !found.exists {
			return gvk, false, fmt.Errorf("the server lists %s, and does not serve it", other.GroupVersion())
		}
	}
	return gvk, false, nil
}

// group returns a group's versions, or none. Only the server's list of groups
// proves that one is absent: a gateway that has lost its backend says 404 of everything.
func (c *Client) group(ctx context.Context, name string) (metav1.APIGroup, error) {
	if name == "" {
		return metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{Version: "v1"}}}, nil
	}
	list, err := readOptional[metav1.APIGroupList](ctx, c, "/apis")
	if err == nil && len(list.Groups) == 0 {
		err = errors.New("the server lists none")
	}
	for _, group := range list.Groups {
		if group.Name == name {
			return group, err
		}
	}
	return metav1.APIGroup{}, err
}

// Version returns the server's Kubernetes version.
func (c *Client) Version(ctx context.Context) (string, error) {
	info, err := readOptional[version.Info](ctx, c, "/version")
	return info.GitVersion, err
}

// readOptional gives the zero value for a path that is not found.
func readOptional[T any](ctx context.Context, c *Client, path string) (T, error) {
	var value T
	data, err := c.read(ctx, path, request{method: http.MethodGet})
	if apierrors.IsNotFound(err) {
		return value, nil
	}
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("the reply is not an API server's: %w", err)
	}
	return value, nil
}

// explain tells a kind that has gone from an object that has: only the latter's 404 names the object.
func (c *Client) explain(gvk schema.GroupVersionKind, err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) || (status.ErrStatus.Details != nil && status.ErrStatus.Details.Name != "") {
		return err
	}
	c.discovery.mu.Lock()
	defer c.discovery.mu.Unlock()
	delete(c.discovery.groups, gvk.GroupVersion())
	return unknownKind(gvk)
}
