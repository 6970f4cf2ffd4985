// Package sandbox lets hubsync's own controllers work on a cluster without changing it. It stands in for the API server:
// reads go through, and writes are kept in memory, where later reads find them.
package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"hubsync.dev/hubsync/sync/kube"
)

// Mode is how much a sandbox asks of its cluster.
type Mode int

// The modes.
const (
	// DryRun has the cluster check each write, and say what would come of it.
	DryRun Mode = iota
	// ReadOnly reads the cluster, and works out writes by itself.
	ReadOnly
	// Empty takes only the list of kinds from the cluster, and starts with no object.
	Empty
)

type object = unstructured.Unstructured

// key locates an object, or with no name a collection.
type key struct {
	schema.GroupResource
	namespace, name string
}

// Change is what became of an object. Before is nil if it is new, and After if it is gone.
type Change struct {
	Before, After *object
	// Checked is true if the cluster's own dry run gave the result.
	Checked bool
}

// Box is safe for concurrent use.
type Box struct {
	// Client works on the sandbox, as does any client made from Config.
	Client *kube.Client
	Config *rest.Config

	mode    Mode
	cluster *http.Client
	host    string

	mu      sync.Mutex
	changes map[key]*Change
	// listed holds what a ReadOnly sandbox has listed, which stays as it was then.
	listed  map[key]*object
	assumed map[schema.GroupVersionKind]bool
	writes  int
}

// New returns a sandbox on a cluster.
func New(config *rest.Config, mode Mode) (*Box, error) {
	direct, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	host, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	b := &Box{
		mode: mode, cluster: direct.HTTP(), host: strings.TrimSuffix(host.String(), "/"),
		changes: map[key]*Change{}, listed: map[key]*object{}, assumed: map[schema.GroupVersionKind]bool{},
	}
	b.Config = &rest.Config{Host: "http://sandbox.invalid", Transport: b, QPS: -1}
	b.Client, err = kube.NewClient(b.Config)
	return b, err
}

// Writes counts the writes so far.
func (b *Box) Writes() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.writes
}

// Take returns the changes since the last call.
func (b *Box) Take() []Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	var taken []Change
	for _, c := range b.changes {
		if c.Before != c.After {
			taken, c.Before = append(taken, *c), c.After
		}
	}
	return taken
}

// call is one request.
type call struct {
	*http.Request
	key
	version, subresource string
	body                 []byte
}

func parse(r *http.Request) (c call, err error) {
	c.Request = r
	if r.Body != nil {
		defer func() { _ = r.Body.Close() }()
		c.body, err = io.ReadAll(r.Body)
	}
	var rest []string
	switch path := strings.Split(strings.Trim(r.URL.Path, "/"), "/"); {
	case path[0] == "api" && len(path) > 1:
		c.version, rest = path[1], path[2:]
	case path[0] == "apis" && len(path) > 2:
		c.Group, c.version, rest = path[1], path[2], path[3:]
	}
	if len(rest) > 2 && rest[0] == "namespaces" {
		c.namespace, rest = rest[1], rest[2:]
	}
	rest = append(slices.Clip(rest), "", "", "")
	c.Resource, c.name, c.subresource = rest[0], rest[1], rest[2]
	return c, err
}

// RoundTrip implements http.RoundTripper.
func (b *Box) RoundTrip(r *http.Request) (*http.Response, error) {
	c, err := parse(r)
	var answer any
	switch _, changed := b.changed(c.key); {
	case err != nil:
	case r.Method == http.MethodPatch || r.Method == http.MethodDelete:
		answer, err = b.write(c)
	case r.Method != http.MethodGet:
		err = apierrors.NewMethodNotSupported(c.GroupResource, r.Method)
	case c.version == "", c.name != "" && !changed && b.mode != Empty:
		return b.send(c)
	case c.Resource == "":
		answer, err = b.kinds(c)
	case r.URL.Query().Get("watch") != "" && b.mode == DryRun && !b.defines(c):
		return b.send(c) // the cluster refuses a dry run that is based on an old version
	case r.URL.Query().Get("watch") != "":
		// The cluster is taken as it was first read, and those who write tell their own stores.
		silence, end := io.Pipe()
		context.AfterFunc(r.Context(), func() { _ = end.Close() })
		return respond(http.StatusOK, silence), nil
	case c.name == "":
		answer, err = b.list(c)
	default:
		var found *object
		if found, err = b.get(c); found == nil && err == nil {
			err = apierrors.NewNotFound(c.GroupResource, c.name)
		}
		answer = found
	}
	code := http.StatusOK
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := refusal.ErrStatus
		status.APIVersion, status.Kind = "v1", "Status"
		code, answer = int(status.Code), status
	} else if err != nil {
		return nil, err
	}
	data, err := json.Marshal(answer)
	return respond(code, io.NopCloser(bytes.NewReader(data))), err
}

func respond(code int, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: code, Status: strconv.Itoa(code), Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}

// send is the only way to the cluster. Whatever is not a read leaves here as a dry run.
func (b *Box) send(c call) (*http.Response, error) {
	query, body := c.URL.Query(), c.body
	query.Del("limit")
	if c.Method != http.MethodGet {
		query.Set("dryRun", metav1.DryRunAll)
	}
	// The server ignores the query of a deletion that has a body.
	if c.Method == http.MethodDelete {
		body = nil
	}
	r, err := http.NewRequestWithContext(c.Context(), c.Method, b.host+c.URL.EscapedPath()+"?"+query.Encode(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header = c.Header.Clone()
	return b.cluster.Do(r)
}

// ask sends a call to the cluster, and decodes the answer.
func (b *Box) ask(c call, into any) error {
	resp, err := b.send(c)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(resp.Body, kube.DefaultLimits.Bytes))
	if err != nil {
		return err
	}
	if resp.StatusCode/100 == 2 {
		return utiljson.Unmarshal(data, into)
	}
	var status metav1.Status
	if json.Unmarshal(data, &status) == nil && status.Kind == "Status" {
		return &apierrors.StatusError{ErrStatus: status}
	}
	return apierrors.NewGenericServerResponse(resp.StatusCode, c.Method, schema.GroupResource{}, "", "", 0, false)
}

func (b *Box) changed(k key) (*object, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.changes[k]; c != nil {
		return c.After, true
	}
	return nil, false
}

// collection returns the changed objects of a resource, in the order of their names. Those that are gone are nil.
func (b *Box) collection(resource schema.GroupResource) (keys []key, objects []*object) {
	b.mu.Lock()
	defer b.mu.Unlock()
	keys = slices.DeleteFunc(slices.Collect(maps.Keys(b.changes)), func(k key) bool { return k.GroupResource != resource })
	slices.SortFunc(keys, func(a, b key) int { return cmp.Compare(a.name, b.name) })
	for _, k := range keys {
		objects = append(objects, b.changes[k].After)
	}
	return keys, objects
}
