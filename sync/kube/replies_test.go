package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"hubsync.dev/hubsync/sync/manifest"
)

const coreKinds = `{"groupVersion":"v1","resources":[{"name":"secrets","kind":"Secret","namespaced":true}]}`

var secretRef = manifest.Ref{GroupVersionKind: manifest.SecretKind, Namespace: "ns", Name: "a"}

func clientOf(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	c.Limits = Limits{Objects: 1000, Bytes: 4 << 20}
	return c
}

var calls = map[string]func(context.Context, *Client) error{
	"get":    func(ctx context.Context, c *Client) error { _, err := c.Get(ctx, secretRef); return err },
	"delete": func(ctx context.Context, c *Client) error { _, err := c.Delete(ctx, secretRef, "uid"); return err },
	"list":   func(ctx context.Context, c *Client) error { _, _, err := c.List(ctx, Only(secretRef)); return err },
	"watch": func(ctx context.Context, c *Client) error {
		return c.Watch(ctx, Only(secretRef), "1", func(watch.EventType, *Object) error { return nil })
	},
}

func text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

// endless sends start, and then more for as long as anybody reads.
func endless(code int, start, more string) http.HandlerFunc {
	chunk := []byte(strings.Repeat(more, 1+(32<<10)/len(more)))
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		for _, err := io.WriteString(w, start); err == nil; {
			_, err = w.Write(chunk)
		}
	}
}

func TestBadRepliesAreRefused(t *testing.T) {
	const marker = "S3CRET"
	var pages, followed atomic.Int64
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Add(1) }))
	defer elsewhere.Close()
	for _, c := range []struct {
		name, calls string
		reply       http.HandlerFunc
		want        string
	}{
		{"endless string", "get delete", endless(200, `{"data":"`, "x"), "more than 16 MiB"},
		{"endless item", "list", endless(200, `{"items":[{"data":"`, "x"), "more than 16 MiB"},
		{"endless event", "watch", endless(200, `{"object":{"data":"`, "x"), "more than 16 MiB"},
		{"endless space", "get list watch", endless(200, "", " "), "more than 16 MiB"},
		{"endless nesting", "list watch", endless(200, `{"x":`, "["), "depth"},
		{"endless items", "list", endless(200, `{"items":[`, `{"metadata":{"name":"a"}},`), "more than 1000 objects"},
		{"endless large items", "list", endless(200, `{"items":[`, `{"metadata":{"name":"a"},"data":"`+strings.Repeat("x", 1<<20)+`"},`), "4 MiB"},
		{"items that swell", "list", endless(200, `{"items":[`, `{"metadata":{"name":"a","managedFields":[`+strings.Repeat("{},", 5000)+`{}]}},`), "4 MiB"},
		{"endless error", "get list watch", endless(500, "", "x"), "error on the server"},
		{"one page again and again", "list", text(`{"metadata":{"continue":"again"},"items":[]}`), "does not end"},
		{"endless pages", "list", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"metadata":{"continue":"%d"},"items":[]}`, pages.Add(1))
		}, "does not end"},
		{"redirect", "get delete list watch", func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		}, "redirects"},
		{"login page", "get delete list", text("<html>"), "the reply is not"},
		{"nothing", "get delete list", text(""), "the reply is not"},
		{"empty object", "get delete list", text("{}"), "the reply is not"},
		{"null", "get delete list", text("null"), "the reply is not"},
		{"another object", "get delete", text(`{"metadata":{"name":"b"}}`), "not the object that was asked for"},
		{"list cut short", "list", text(`{"metadata":{"resourceVersion":"1"},"items":[{"metadata":{"name":"a"}}`), "unexpected EOF"},
		{"event cut short", "watch", text(`{"type":"ADDED","object":{"metadata":`), "unexpected EOF"},
		{"nameless item", "list", text(`{"items":[{}]}`), "no name"},
		{"nameless event", "watch", text(`{"type":"DELETED","object":{}}`), "no name"},
		{"no event", "watch", text("{}"), "no watch event"},
		{"error event", "watch", text(`{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old"}}`), "too old"},
		{"wrong type", "get", text(`{"metadata":{"name":"a","generation":"` + marker + `"}}`), "/metadata/generation"},
		{"wrong type in an item", "list", text(`{"items":[{"metadata":{"name":"a","generation":"` + marker + `"}}]}`), "/metadata/generation"},
	} {
		for call := range strings.FieldsSeq(c.calls) {
			t.Run(c.name+"/"+call, func(t *testing.T) {
				client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/api/v1" {
						text(coreKinds)(w, r)
						return
					}
					c.reply(w, r)
				})
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				err := calls[call](t.Context(), client)
				runtime.ReadMemStats(&after)
				if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), marker) || len(err.Error()) > 500 {
					t.Errorf("the error is %.600v, want one with %q", err, c.want)
				}
				if used := after.TotalAlloc - before.TotalAlloc; used > 10*MaxReply {
					t.Errorf("refusing took %d MiB", used>>20)
				}
			})
		}
	}
	if followed.Load() > 0 {
		t.Error("a redirect was followed")
	}
}

func TestOnlyTheServerCanSayThatAKindIsGone(t *testing.T) {
	const groups = `{"groups":[{"name":"example.org","versions":[{"version":"v2"}]}]}`
	kinds := func(kind string) string {
		return `{"groupVersion":"example.org/v2","resources":[{"name":"all","kind":"` + kind + `"}]}`
	}
	for name, c := range map[string]struct {
		paths map[string]string
		want  string
	}{
		"a gateway without a backend":  {nil, "error"},
		"a group that does not answer": {map[string]string{"/apis": groups}, "error"},
		"no such group":                {map[string]string{"/apis": `{"groups":[{"name":"apps"}]}`}, "gone"},
		"no such kind":                 {map[string]string{"/apis": groups, "/apis/example.org/v2": kinds("Other")}, "gone"},
		"another version":              {map[string]string{"/apis": groups, "/apis/example.org/v2": kinds("Thing")}, "v2"},
	} {
		client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
			if c.paths[r.URL.Path] == "" {
				http.NotFound(w, r)
				return
			}
			text(c.paths[r.URL.Path])(w, r)
		})
		gvk, served, err := client.Served(t.Context(), schema.GroupVersionKind{Group: "example.org", Version: "v1", Kind: "Thing"})
		got := gvk.Version
		if err != nil {
			got = "error"
		} else if !served {
			got = "gone"
		}
		if got != c.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, c.want)
		}
	}
}

// canned answers every request about Secrets alike, with no network.
type canned struct {
	code int
	body string
}

func (c canned) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path == "/api/v1" {
		c = canned{http.StatusOK, coreKinds}
	}
	return &http.Response{StatusCode: c.code, Body: io.NopCloser(strings.NewReader(c.body))}, nil
}

func FuzzReplies(f *testing.F) {
	const object = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a","labels":{"k":"v"},"managedFields":[{"fieldsV1":{"f:data":{}}}]},"data":{"k":"dg=="}}`
	for _, body := range []string{object, `{"metadata":{"resourceVersion":"1"},"items":[` + object + `]}`, `{"type":"ADDED","object":` + object + `}`} {
		f.Add(uint16(200), body)
	}
	f.Add(uint16(404), `{"kind":"Status","code":404,"reason":"NotFound","details":{"name":"a"}}`)
	f.Fuzz(func(t *testing.T, code uint16, body string) {
		c, err := NewClient(&rest.Config{Host: "http://127.0.0.1", Transport: canned{int(code % 1000), body}})
		if err != nil {
			t.Fatal(err)
		}
		objects, _, _ := c.List(t.Context(), Only(secretRef))
		if o, _ := c.Get(t.Context(), secretRef); o != nil {
			objects = append(objects, o)
		}
		_, _ = c.Delete(t.Context(), secretRef, "uid")
		_ = c.Watch(t.Context(), Only(secretRef), "1", func(event watch.EventType, o *Object) error {
			if event != watch.Bookmark {
				objects = append(objects, o)
			}
			return nil
		})
		// What was accepted has a name, and can be read and written again.
		for _, o := range objects {
			_, _ = Data(o)
			data, err := Encode(o.Content())
			again, parseErr := Parse(data)
			if err := errors.Join(err, parseErr); err != nil || o.Name == "" || again.Name != o.Name {
				t.Errorf("the object %q does not survive: %v", o.Name, err)
			}
		}
	})
}

func TestListWaitsOutAServerThatIsFillingItsCache(t *testing.T) {
	var lists atomic.Int64
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/api/v1":
			text(coreKinds)(w, r)
		case lists.Add(1) <= 2:
			http.Error(w, "storage is (re)initializing", http.StatusTooManyRequests)
		default:
			text(`{"items":[{"metadata":{"name":"a"}}]}`)(w, r)
		}
	})
	if objects, _, err := client.List(t.Context(), Only(secretRef)); err != nil || len(objects) != 1 || lists.Load() != 3 {
		t.Errorf("%d objects after %d requests: %v", len(objects), lists.Load(), err)
	}
}
