package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"hubsync.dev/hubsync/sync/manifest"
)

const (
	// requestTimeout bounds every request but a watch.
	requestTimeout = 30 * time.Second
	// MaxReply bounds one object in a reply. API servers store at most about a tenth of it.
	MaxReply = 16 << 20
)

// Client reads and writes objects on one cluster.
type Client struct {
	http      *http.Client
	host      string
	shownHost string
	user      string
	discovery *discovery
	// gate, if set, is passed by every request but a list or a watch.
	gate func(context.Context) (leave func(), err error)
	// Limits bound each selection.
	Limits Limits
}

// NewClient returns a client, without making a request.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "hubsync"
	roundTripper, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	host, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	// A server must not be able to send our requests, and our credentials, elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{
		http:      &http.Client{Transport: roundTripper, CheckRedirect: stay},
		host:      strings.TrimSuffix(host.String(), "/"),
		shownHost: strings.TrimSuffix(host.Redacted(), "/"),
		discovery: newDiscovery(),
		Limits:    DefaultLimits,
	}, nil
}

// HTTP returns the underlying client, for others to share its connection.
func (c *Client) HTTP() *http.Client { return c.http }

// Host is the address of the API server, without any password in it.
func (c *Client) Host() string { return c.shownHost }

// Fresh returns a client on the same connection that remembers nothing of which kinds are served.
func (c *Client) Fresh() *Client {
	fresh := *c
	fresh.discovery = newDiscovery()
	return &fresh
}

// As returns a client that impersonates user, or nobody if user is empty.
func (c *Client) As(user string) *Client {
	as := *c
	as.user = user
	return &as
}

// Through returns a client whose requests for one object wait at a gate. Their time limit begins once they have passed.
func (c *Client) Through(gate func(context.Context) (leave func(), err error)) *Client {
	through := *c
	through.gate = gate
	return &through
}

// Get reads an object. It returns nil if there is none.
func (c *Client) Get(ctx context.Context, ref manifest.Ref) (*Object, error) {
	o, err := c.object(ctx, ref, request{method: http.MethodGet})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return o, err
}

// GetMetadata reads only the metadata of an object. Unlike Get, it fails if there is none.
func (c *Client) GetMetadata(ctx context.Context, ref manifest.Ref) (*Object, error) {
	return c.object(ctx, ref, request{method: http.MethodGet, accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"})
}

// Patch is a write to one object.
type Patch struct {
	Type        types.PatchType
	Manager     string
	Subresource string
	Body        []byte
	DryRun      bool
}

// Patch sends p. An apply is always forced.
func (c *Client) Patch(ctx context.Context, ref manifest.Ref, p Patch) (*Object, error) {
	// Bodies are generated, so they have no duplicate keys for the server to look for. An apply refuses unknown fields regardless.
	query := url.Values{"fieldManager": {p.Manager}, "fieldValidation": {"Ignore"}}
	if p.Type == types.ApplyPatchType {
		query.Set("force", "true")
	}
	if p.DryRun {
		query.Set("dryRun", metav1.DryRunAll)
	}
	return c.object(ctx, ref, request{method: http.MethodPatch, subresource: p.Subresource, query: query, contentType: string(p.Type), body: p.Body})
}

// Send encodes a manifest, or a merge patch, as the body of p and sends it.
func (c *Client) Send(ctx context.Context, ref manifest.Ref, p Patch, body map[string]any) (*Object, error) {
	var err error
	if p.Body, err = Encode(body); err != nil {
		return nil, fmt.Errorf("encode %s: %w", ref, err)
	}
	return c.Patch(ctx, ref, p)
}

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Edit sends a JSON patch.
func (c *Client) Edit(ctx context.Context, ref manifest.Ref, p Patch, operations ...Operation) (*Object, error) {
	var err error
	if p.Body, err = json.Marshal(operations); err != nil {
		return nil, fmt.Errorf("encode a patch of %s: %w", ref, err)
	}
	p.Type = types.JSONPatchType
	return c.Patch(ctx, ref, p)
}

// Delete deletes the object with that UID, and no other. It returns the object if that is still
// terminating, and nil if it is gone, also when it was gone before.
func (c *Client) Delete(ctx context.Context, ref manifest.Ref, uid types.UID) (*Object, error) {
	body, err := json.Marshal(metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &uid},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil {
		return nil, err
	}
	o, err := c.object(ctx, ref, request{method: http.MethodDelete, contentType: "application/json", body: body})
	switch {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err) && strings.Contains(err.Error(), "UID"):
		return nil, nil
	case err != nil:
		return nil, err
	case o.Deleting() && (len(o.Finalizers) > 0 || ref.Kind == "Namespace" || (o.DeletionGracePeriodSeconds != nil && *o.DeletionGracePeriodSeconds > 0)):
		return o, nil
	}
	return nil, nil
}

type request struct {
	method, subresource string
	query               url.Values
	accept, contentType string
	body                []byte
}

func (c *Client) object(ctx context.Context, ref manifest.Ref, r request) (*Object, error) {
	if ref.Name == "" {
		return nil, apierrors.NewBadRequest(ref.Kind + " has no name")
	}
	path, err := c.path(ctx, ref)
	if err != nil {
		return nil, err
	}
	if r.subresource != "" {
		path += "/" + r.subresource
	}
	if c.gate != nil {
		leave, err := c.gate(ctx)
		if err != nil {
			return nil, err
		}
		defer leave()
	}
	data, err := c.read(ctx, path, r)
	if err != nil {
		return nil, c.explain(ref.GroupVersionKind, err)
	}
	o, err := Parse(data)
	if err != nil {
		return nil, err
	}
	// A deletion may be answered with a Status, which has no name.
	if o.Name != ref.Name && (r.method != http.MethodDelete || o.GVK.Kind != "Status") {
		return nil, errors.New("the reply is not the object that was asked for")
	}
	o.GVK = ref.GroupVersionKind
	return o, nil
}

// path returns the path of an object, or of its collection if it has no name.
func (c *Client) path(ctx context.Context, ref manifest.Ref) (string, error) {
	resource, err := c.Resource(ctx, ref.GroupVersionKind)
	if err != nil {
		return "", err
	}
	for _, segment := range []string{ref.Namespace, ref.Name} {
		if faults := rest.IsValidPathSegmentName(segment); len(faults) > 0 {
			return "", apierrors.NewBadRequest(fmt.Sprintf("the name %q %s", segment, faults[0]))
		}
	}
	path := groupPath(ref.GroupVersion())
	if resource.Namespaced && ref.Namespace != "" {
		path += "/namespaces/" + url.PathEscape(ref.Namespace)
	}
	path += "/" + url.PathEscape(resource.Plural)
	if ref.Name != "" {
		path += "/" + url.PathEscape(ref.Name)
	}
	return path, nil
}

func (c *Client) read(ctx context.Context, path string, r request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := c.open(ctx, path, r)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	return io.ReadAll(&bounded{r: body, left: MaxReply})
}

func (c *Client) open(ctx context.Context, path string, r request) (io.ReadCloser, error) {
	target := c.host + path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	for name, value := range map[string]string{"Accept": r.accept, "Content-Type": r.contentType, transport.ImpersonateUserHeader: c.user} {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	resp, err := c.http.Do(req)
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err // without the URL, so that one fault gives one message
		}
		return nil, err
	}
	requests.WithLabelValues(r.method, strconv.Itoa(resp.StatusCode)).Inc()
	if resp.StatusCode/100 == 2 {
		return resp.Body, nil
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode/100 == 3 {
		return nil, fmt.Errorf("the server redirects (HTTP %d), which is never followed; use the API server's own address", resp.StatusCode)
	}
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	var status metav1.Status
	if json.Unmarshal(text, &status) == nil && status.Kind == "Status" {
		return nil, &apierrors.StatusError{ErrStatus: status}
	}
	return nil, apierrors.NewGenericServerResponse(resp.StatusCode, r.method, schema.GroupResource{}, "", string(text[:min(len(text), 200)]), 0, false)
}

var errTooLarge = fmt.Errorf("the server sent an object of more than %d MiB", MaxReply>>20)

// bounded fails once it has given left bytes.
type bounded struct {
	r    io.Reader
	left int
}

func (b *bounded) Read(p []byte) (int, error) {
	if b.left <= 0 {
		return 0, errTooLarge
	}
	n, err := b.r.Read(p)
	b.left -= n
	return n, err
}
