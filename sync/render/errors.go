package render

import (
	"errors"
	"fmt"
	"strings"

	"hubsync.dev/hubsync/sync/patch"
	"hubsync.dev/hubsync/sync/render/expr"
)

func faultf(field, format string, args ...any) error {
	return &Error{Field: field, Err: fmt.Errorf(format, args...)}
}

// at puts the field on an error, which may be nil.
func at(field string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Field: field, Err: err}
}

// lift turns an error that starts with its field, as those of the patch package and of Tidy do, into an *Error.
func lift(prefix string, err error) error {
	if err == nil {
		return nil
	}
	field, cause, found := strings.Cut(err.Error(), ": ")
	_, typed := errors.AsType[*Error](err)
	if _, waits := waitOf(err); waits || typed || !found {
		return err
	}
	return &Error{Field: prefix + field, Err: errors.New(cause)}
}

// within puts the resource on an error, which may be nil.
func within(resource string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*Error](err); ok {
		return &Error{Resource: resource, Field: inner.Field, Err: inner.Err}
	}
	return &Error{Resource: resource, Err: err}
}

// waitOf says whether an error is no fault, but the lack of something that may yet come.
func waitOf(err error) (reason string, waits bool) {
	if wait, ok := errors.AsType[*expr.WaitError](err); ok {
		return wait.Reason, true
	}
	if wait, ok := errors.AsType[*patch.Wait](err); ok {
		return wait.Error(), true
	}
	return "", false
}

// errLeftOut is the error of plain access to a resource whose when is false.
var errLeftOut = errors.New("is left out by its when")
