package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"encoding/json/jsontext"
	"encoding/json/v2"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"hubsync.dev/hubsync/sync/manifest"
)

const (
	pageSize = 500
	// maxPages leaves room for pages that are not full.
	maxPages    = 5000
	listTimeout = 2 * time.Minute
	// WatchPeriod is the least time after which a watch is opened anew.
	WatchPeriod = 10 * time.Minute
)

// Limits bound the objects of one selection, and the sum of their sizes.
type Limits struct {
	Objects int
	Bytes   int64
}

// DefaultLimits are those of a new client.
var DefaultLimits = Limits{Objects: 250_000, Bytes: 1 << 30}

// Check refuses a selection that has outgrown the limits.
func (l Limits) Check(objects int, bytes int64) error {
	if objects > l.Objects || bytes > l.Bytes {
		return fmt.Errorf("the server has more than %d objects or %d MiB of one kind for hubsync", l.Objects, l.Bytes>>20)
	}
	return nil
}

var errNameless = errors.New("the server sent an object that has no name")

// Selection is some of the objects of one kind.
type Selection struct {
	GVK schema.GroupVersionKind
	// Namespace, Name and the label selector Labels narrow it, where set.
	Namespace, Name, Labels string
	// User is impersonated, if set.
	User string
}

// Only selects one object.
func Only(ref manifest.Ref) Selection {
	return Selection{GVK: ref.GroupVersionKind, Namespace: ref.Namespace, Name: ref.Name}
}

// whileBusy lasts 3 seconds. A server answers 429 until it has filled its cache of a kind that is new or has changed.
var whileBusy = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Steps: 6}

// stream opens a request about a selection, and hands its JSON to read, which calls next before each object.
func (c *Client) stream(ctx context.Context, s Selection, query url.Values, timeout time.Duration, read func(dec *jsontext.Decoder, next func()) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	path, err := c.path(ctx, manifest.Ref{GroupVersionKind: s.GVK, Namespace: s.Namespace})
	if err != nil {
		return err
	}
	if s.Labels != "" {
		query.Set("labelSelector", s.Labels)
	}
	if s.Name != "" {
		query.Set("fieldSelector", fields.OneTermEqualSelector("metadata.name", s.Name).String())
	}
	var body io.ReadCloser
	err = retry(ctx, whileBusy, apierrors.IsTooManyRequests, func() (err error) {
		body, err = c.As(s.User).open(ctx, path, request{method: http.MethodGet, query: query})
		return err
	})
	if err != nil {
		return c.explain(s.GVK, err)
	}
	defer func() { _ = body.Close() }()
	limit := &bounded{r: body, left: MaxReply}
	return withoutValue(read(jsontext.NewDecoder(limit, lenient), func() { limit.left = MaxReply }))
}

// List reads a selection as it is now, and returns the resourceVersion to watch from.
func (c *Client) List(ctx context.Context, s Selection) (objects []*Object, resourceVersion string, err error) {
	var page metav1.ListMeta
	var size int64
	for range maxPages {
		token := page.Continue
		query := url.Values{"limit": {strconv.Itoa(pageSize)}, "continue": {token}}
		page = metav1.ListMeta{}
		err := c.stream(ctx, s, query, listTimeout, func(dec *jsontext.Decoder, next func()) error {
			return readList(dec, &page, func() error {
				next()
				var w wireObject
				if err := json.UnmarshalDecode(dec, &w); err != nil {
					return withoutValue(err)
				}
				o := w.object(s.GVK)
				if o.Name == "" {
					return errNameless
				}
				objects, size = append(objects, o), size+o.Size()
				return c.Limits.Check(len(objects), size)
			})
		})
		if err != nil {
			return nil, "", err
		}
		if page.Continue == "" {
			return objects, page.ResourceVersion, nil
		}
		if page.Continue == token {
			break
		}
	}
	return nil, "", errors.New("the server's list does not end")
}

// readList walks a list, and calls item with the decoder in front of each of its items.
func readList(dec *jsontext.Decoder, meta *metav1.ListMeta, item func() error) error {
	var refusal error // the decoder would hide it behind the item's place
	items := json.UnmarshalFromFunc(func(*jsontext.Decoder, *listItem) error {
		refusal = item()
		return refusal
	})
	list := struct {
		Metadata *metav1.ListMeta `json:"metadata"`
		Items    []listItem       `json:"items"`
	}{Metadata: meta}
	if err := json.UnmarshalDecode(dec, &list, json.WithUnmarshalers(items)); err != nil {
		return cmp.Or(refusal, fmt.Errorf("the reply is not a list: %w", withoutValue(err)))
	}
	if list.Items == nil && meta.ResourceVersion == "" {
		return errors.New("the reply is not a list")
	}
	return nil
}

type listItem struct{}

// Watch hands on each change of a selection after a resourceVersion, until handle fails.
// It returns nil when the server ends the watch.
func (c *Client) Watch(ctx context.Context, s Selection, resourceVersion string, handle func(watch.EventType, *Object) error) error {
	period := WatchPeriod + rand.N(WatchPeriod) // spreads the load
	query := url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersion": {resourceVersion},
		"timeoutSeconds": {strconv.Itoa(int(period.Seconds()))},
	}
	return c.stream(ctx, s, query, period+requestTimeout, func(dec *jsontext.Decoder, next func()) error {
		for {
			next()
			var event struct {
				Type   watch.EventType `json:"type"`
				Object wireObject      `json:"object"`
			}
			switch err := json.UnmarshalDecode(dec, &event); {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return err
			}
			o := event.Object.object(s.GVK)
			switch event.Type {
			case watch.Error:
				status, err := Decode[metav1.Status](o)
				return errors.Join(err, &apierrors.StatusError{ErrStatus: status})
			case watch.Added, watch.Modified, watch.Deleted:
				if o.Name == "" {
					return errNameless
				}
			case watch.Bookmark:
			default:
				return errors.New("the server sent something that is no watch event")
			}
			if err := handle(event.Type, o); err != nil {
				return err
			}
		}
	})
}
