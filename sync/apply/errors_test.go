package apply

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

const marker = "s3cr3t"

func invalid(causes ...*field.Error) error {
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Any"}, "it", causes)
}

func serverError(code int32, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: message}}
}

func TestExplain(t *testing.T) {
	ref := manifest.Ref{GroupVersionKind: manifest.ConfigMapKind, Namespace: "team", Name: "it"}
	at, maps := field.NewPath, schema.GroupResource{Resource: "configmaps"}
	template := field.Invalid(at("spec.template"), map[string]any{"env": marker}, "field is immutable")
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"pod template":          {invalid(template), "Immutable, never"},
		"roleRef":               {invalid(field.Invalid(at("roleRef"), map[string]any{}, "cannot change roleRef")), "Immutable, never"},
		"immutable data":        {invalid(field.Forbidden(at("data"), "field is immutable when `immutable` is set")), "Immutable, never"},
		"StatefulSet":           {invalid(field.Forbidden(at("spec"), "updates to statefulset spec for fields other than 'replicas' are forbidden")), "Immutable, never"},
		"cluster IP":            {invalid(field.Invalid(at("spec.clusterIPs[0]"), []string{"10.0.0.1"}, "may not change once set")), "Immutable, never"},
		"a schema's rule":       {invalid(field.Invalid(at("spec.size"), "string", "Value is immutable")), "Immutable, never"},
		"also invalid":          {invalid(template, field.Required(at("spec.image"), "")), "Invalid, 2m0s"},
		"the word in a value":   {invalid(field.Invalid(at("metadata.labels"), `"it" is immutable`, "not a label")), "Invalid, 2m0s"},
		"the word in a field":   {invalid(field.Invalid(at("spec.immutable"), 1, "spec.immutable in body must be of type boolean")), "Invalid, 2m0s"},
		"the word in an enum":   {invalid(field.NotSupported(at("spec.tags"), "other", []string{"MUTABLE", "IMMUTABLE"})), "Invalid, 2m0s"},
		"the word in a pattern": {invalid(field.Invalid(at("spec.tags"), "other", "spec.tags in body should match '^immutable$'")), "Invalid, 2m0s"},
		"another uid":           {invalid(field.Invalid(at("metadata.uid"), "1", "field is immutable")), "stale"},
		"conflict":              {apierrors.NewConflict(maps, "it", errors.New("changed")), "stale"},
		"deleted":               {apierrors.NewNotFound(maps, "it"), "stale"},
		"no namespace":          {apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "team"), "NamespaceNotFound, 5s"},
		"no role":               {apierrors.NewNotFound(schema.GroupResource{Resource: "roles"}, "edit"), "ApplyFailed, 5s"},
		"unknown field":         {serverError(500, "failed to create typed patch object (team/it): .spec: field not declared in schema"), "Invalid, 2m0s"},
		"outage":                {serverError(500, "etcd is down"), "ApplyFailed, 5s"},
	} {
		got, err := "stale", Explain(ref, c.err)
		if p, ok := errors.AsType[*problem.Problem](err); ok {
			got = strings.Replace(fmt.Sprintf("%s, %s", p.Reason, p.Retry), ", 0s", ", never", 1)
		} else if !errors.Is(err, ErrStale) {
			got = fmt.Sprint(err)
		}
		equal(t, name, got, c.want)
		equal(t, name+" quotes a value", strings.Contains(err.Error(), marker), false)
	}
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	ref := manifest.Ref{GroupVersionKind: manifest.SecretKind, Namespace: "team", Name: "it"}
	for want, err := range map[string]error{
		"data[key]: Invalid":                        invalid(field.Invalid(field.NewPath("data").Key("key"), marker, "cannot parse "+marker)),
		"data.key is unknown or has the wrong type": serverError(500, "failed to create typed patch object (team/it; /v1, Kind=Secret): .data.key: expected string, got "+marker),
		`User "sa" cannot patch`:                    serverError(403, `secrets "it" is forbidden: User "sa" cannot patch resource "secrets"`),
		"HTTP 400":                                  serverError(400, "admission webhook denied the request: "+marker+" is too short"),
		"withheld":                                  invalid(field.Invalid(nil, marker, marker)),
	} {
		if got := Explain(ref, err).Error(); !strings.Contains(got, want) || strings.Contains(got, marker) {
			t.Errorf("got %q; want %q in it, and no value", got, want)
		}
	}
}
