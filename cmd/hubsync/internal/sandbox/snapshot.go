package sandbox

import (
	"bytes"
	"io"
	"net/http"
	"sync"

	"k8s.io/client-go/rest"

	"hubsync.dev/hubsync/sync/kube"
)

// Snapshot returns a connection on which a read that is repeated gets its first answer again. ReadOnly sandboxes
// that share it differ by their own changes alone, whatever others do to the cluster meanwhile.
func Snapshot(config *rest.Config) *rest.Config {
	config, answers := rest.CopyConfig(config), &sync.Map{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return snapshot{next, answers} })
	return config
}

type snapshot struct {
	next    http.RoundTripper
	answers *sync.Map
}

type answer struct {
	response http.Response
	body     []byte
}

func (s snapshot) RoundTrip(r *http.Request) (*http.Response, error) {
	question := r.URL.String() + " " + r.Header.Get("Accept")
	stored, known := s.answers.Load(question)
	if !known || r.Method != http.MethodGet {
		resp, err := s.next.RoundTrip(r)
		if err != nil || r.Method != http.MethodGet || resp.StatusCode != http.StatusOK {
			return resp, err
		}
		defer func() { _ = resp.Body.Close() }()
		body, err := io.ReadAll(io.LimitReader(resp.Body, kube.DefaultLimits.Bytes))
		if err != nil {
			return nil, err
		}
		stored, _ = s.answers.LoadOrStore(question, answer{*resp, body})
	}
	first := stored.(answer)
	first.response.Body, first.response.Header = io.NopCloser(bytes.NewReader(first.body)), first.response.Header.Clone()
	return &first.response, nil
}
