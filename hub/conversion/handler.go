package conversion

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-logr/logr"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/lru"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/conversion"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

const (
	// maxReview bounds a request, which holds a whole list of claims.
	maxReview        = 256 << 20
	cachedConverters = 256
	// lookupsPerSecond bounds what requests for unknown paths can ask of the API server.
	lookupsPerSecond = 50
)

// pathOf names a CRD and the rules of its versions. So new rules change the CRD, which makes the API server
// drop what it has converted by the old ones, and no replica can answer by other rules than those asked for.
func pathOf(spec v1alpha1.ClaimDefinitionSpec) string {
	versions, _ := json.Marshal(spec.Versions) // they were decoded from JSON
	return "/convert/" + spec.ClaimNames.Plural + "." + spec.Group + "/" + manifest.Hash(string(versions))
}

type handler struct {
	client     *kube.Client
	converters *lru.Cache // by path
	lookups    flowcontrol.RateLimiter
}

func newHandler(client *kube.Client) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /convert/{crd}/{rules}", &handler{
		client: client, converters: lru.New(cachedConverters), lookups: flowcontrol.NewTokenBucketRateLimiter(lookupsPerSecond, cachedConverters),
	})
	return mux
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	converter, err := h.converter(r.Context(), r.PathValue("crd"), r.URL.Path)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	var review extv1.ConversionReview
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReview)).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, fmt.Sprintf("the body must be a ConversionReview with a request, of at most %d MiB", maxReview>>20), http.StatusBadRequest)
		return
	}
	response := &extv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	if response.ConvertedObjects, err = convert(converter, review.Request); err != nil {
		logr.FromContextOrDiscard(r.Context()).Error(err, "A conversion failed", "crd", r.PathValue("crd"))
		response.Result = metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_ = json.NewEncoder(w).Encode(extv1.ConversionReview{TypeMeta: review.TypeMeta, Response: response}) // only the connection can fail
}

func (h *handler) converter(ctx context.Context, name, path string) (*conversion.Converter, error) {
	if c, ok := h.converters.Get(path); ok {
		return c.(*conversion.Converter), nil
	}
	unknown := fmt.Errorf("no claim CRD has the rules %s now; if its definition has just changed, try again", path)
	if len(validation.IsDNS1123Subdomain(name)) > 0 || !h.lookups.TryAccept() {
		return nil, unknown
	}
	crd, err := h.client.GetMetadata(ctx, manifest.Ref{GroupVersionKind: manifest.CRDKind, Name: name})
	if apierrors.IsNotFound(err) {
		return nil, unknown
	} else if err != nil {
		return nil, fmt.Errorf("read the CRD %s: %w", name, err)
	}
	spec, ok := conversion.Recorded(crd.Annotations)
	if !ok || pathOf(spec) != path {
		return nil, unknown
	}
	c, err := conversion.New(&v1alpha1.ClaimDefinition{Spec: spec})
	if err == nil {
		h.converters.Add(path, c)
	}
	return c, err
}

func convert(converter *conversion.Converter, request *extv1.ConversionRequest) ([]runtime.RawExtension, error) {
	_, version, _ := strings.Cut(request.DesiredAPIVersion, "/")
	converted := make([]runtime.RawExtension, len(request.Objects))
	for i, raw := range request.Objects {
		var claim map[string]any
		err := utiljson.Unmarshal(raw.Raw, &claim)
		if err == nil {
			claim, err = converter.Convert(claim, version)
		}
		if err == nil {
			converted[i].Raw, err = kube.Encode(claim)
		}
		if err != nil {
			return nil, err
		}
	}
	return converted, nil
}
