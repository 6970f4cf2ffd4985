package apply

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

func statusOf(err error) (metav1.Status, bool) {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus, true
	}
	return metav1.Status{}, false
}

func causesOf(err error) []metav1.StatusCause {
	if status, ok := statusOf(err); ok && status.Details != nil {
		return status.Details.Causes
	}
	return nil
}

// schemaError recognises the errors that an apply gets as HTTP 500, although the fault is the manifest's.
var schemaError = regexp.MustCompile(`^failed to (create typed patch object|convert new object)`)

// permanent reports whether the same request would be refused again.
func permanent(err error) bool {
	status, _ := statusOf(err)
	return !stale(err) && (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		schemaError.MatchString(status.Message) || strings.Contains(status.Message, "request is too large"))
}

// refused reports whether a write is known to have had no effect.
func refused(err error) bool {
	status, _ := statusOf(err)
	return permanent(err) || meta.IsNoMatchError(err) || status.Code/100 == 4
}

// stale reports whether the object is no longer the one that was read.
func stale(err error) bool {
	return apierrors.IsConflict(err) || slices.ContainsFunc(causesOf(err), func(c metav1.StatusCause) bool { return c.Field == "metadata.uid" })
}

var immutableWords = regexp.MustCompile(`(?i)\bimmutable\b|cannot change roleRef|may not change once set|updates to statefulset spec|pod updates may not change|updates to \w+ are forbidden`)

// immutable reports whether nothing is wrong with the manifest but that the live object cannot become it.
func immutable(err error) bool {
	causes := causesOf(err)
	return apierrors.IsInvalid(err) && len(causes) > 0 && !slices.ContainsFunc(causes, func(c metav1.StatusCause) bool {
		// A value or a field's name may hold any words, and a wrong answer here can delete the object.
		words := strings.ReplaceAll(quoted.ReplaceAllString(withoutValue(c.Message), ""), c.Field+" in body", "")
		return !immutableWords.MatchString(words)
	})
}

// missingNamespace reports whether a write failed because the object's namespace does not exist.
func missingNamespace(err error) bool {
	status, _ := statusOf(err)
	return apierrors.IsNotFound(err) && status.Details != nil && status.Details.Kind == "namespaces"
}

// Explain turns the error of a request about an object into ErrStale, or into a Problem that is safe to show.
func Explain(ref manifest.Ref, err error) error {
	if _, ok := errors.AsType[*problem.Problem](err); ok || err == nil || errors.Is(err, problem.ErrPending) {
		return err
	}
	switch {
	case meta.IsNoMatchError(err):
		return problem.New(v1alpha1.ReasonUnknownKind, "the cluster does not serve %s in %s; install its CRD there, or correct apiVersion and kind",
			ref.Kind, ref.GroupVersion()).After(retrySoon)
	case missingNamespace(err) && ref.Namespace != "":
		return problem.New(v1alpha1.ReasonNamespaceNotFound, "%s needs the namespace %s, which does not exist there; create it, for example with a ClusterTemplate",
			ref, ref.Namespace).After(retrySoon)
	case stale(err), apierrors.IsNotFound(err) && !namesAnother(err, ref):
		return ErrStale
	case immutable(err):
		return problem.New(v1alpha1.ReasonImmutable, "%s cannot be changed in place (%s); undo the change, rename the object, or set ifImmutable: Recreate",
			ref, describe(ref, err))
	case permanent(err):
		return problem.New(v1alpha1.ReasonInvalid, "the API server refuses %s: %s", ref, describe(ref, err)).After(retryLate)
	}
	return problem.New(v1alpha1.ReasonApplyFailed, "%s: %s", ref, describe(ref, err)).After(retrySoon)
}

// RetryOf returns when to try again after an error of this package. Zero means that a watch will tell.
func RetryOf(err error) time.Duration {
	switch {
	case errors.Is(err, ErrStale):
		return retryStale
	case err == nil, errors.Is(err, problem.ErrPending):
		return 0
	}
	return problem.From(err, "").Retry
}

// namesAnother reports whether what was not found is something that the object needs, such as a binding's role.
func namesAnother(err error, ref manifest.Ref) bool {
	status, _ := statusOf(err)
	return status.Details != nil && (status.Details.Name != ref.Name || !strings.HasPrefix(status.Details.Kind, strings.TrimSuffix(strings.ToLower(ref.Kind), "y")))
}

const (
	retryStale = 100 * time.Millisecond
	retrySoon  = 5 * time.Second
	// retryLate is for what only a change of the cluster's schemas or policies can mend.
	retryLate = 2 * time.Minute
)

var (
	// dumpedValue is a value that is too long to be of use, such as a whole pod template.
	dumpedValue = regexp.MustCompile(`(?s)^Invalid value: (?:[{\[&]|\w+\.\w+\{|map\[).*[}\]]: `)
	quoted      = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^'\s]*'`)
	schemaField = regexp.MustCompile(`\): (?:errors:\s+)?(\.[\w.]+):`)
	rbacDenial  = regexp.MustCompile(`is forbidden: User "[^"]*" cannot \w+ resource .*`)
)

func withoutValue(message string) string { return dumpedValue.ReplaceAllString(message, "") }

// describe gives the server's words. For a Secret it gives none that could quote a value:
// neither validation nor a webhook can be trusted not to.
func describe(ref manifest.Ref, err error) string {
	status, fromServer := statusOf(err)
	if !fromServer {
		return problem.Steady(err)
	}
	secret := ref.GroupKind() == manifest.SecretKind.GroupKind()
	var parts []string
	for _, cause := range causesOf(err) {
		switch {
		case cause.Field == "" || cause.Field == "<nil>" || !apierrors.IsInvalid(err):
		case secret:
			parts = append(parts, fmt.Sprintf("%s: %s", cause.Field, strings.TrimPrefix(string(cause.Type), "FieldValue")))
		default:
			parts = append(parts, fmt.Sprintf("%s: %s", cause.Field, withoutValue(cause.Message)))
		}
	}
	switch field := schemaField.FindStringSubmatch(status.Message); {
	case len(parts) > 0:
		return strings.Join(parts, "; ")
	case !secret:
		return status.Message
	case field != nil && schemaError.MatchString(status.Message):
		return field[1][1:] + " is unknown or has the wrong type"
	case rbacDenial.MatchString(status.Message):
		return rbacDenial.FindString(status.Message)
	}
	return fmt.Sprintf("HTTP %d %s; the server's words are withheld, as they may quote the Secret", status.Code, status.Reason)
}
