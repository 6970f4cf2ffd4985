package patch

import (
	"crypto/sha1" //nolint:gosec // ToSha1 is part of the format, and protects nothing.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/adler32"
	"regexp"
	"strconv"
	"strings"

	"hubsync.dev/hubsync/apis/v1alpha1"
)

func compileString(s v1alpha1.StringTransform) (transform, error) {
	switch s.Type {
	case "", "Format":
		return settings("fmt", s.Format, format)
	case "Convert":
		return choose("convert", s.Convert, stringConversions)
	case "TrimPrefix":
		return settings("trim", s.Trim, trim(strings.TrimPrefix))
	case "TrimSuffix":
		return settings("trim", s.Trim, trim(strings.TrimSuffix))
	case "Regexp":
		return settings("regexp", s.Regexp, extract)
	case "Join":
		return settings("join", s.Join, join)
	case "Replace":
		return settings("replace", s.Replace, replace)
	}
	return nil, unknown("type", s.Type, "Format", "Convert", "TrimPrefix", "TrimSuffix", "Regexp", "Join", "Replace")
}

var stringConversions = map[string]transform{
	"ToUpper":  onText(strings.ToUpper),
	"ToLower":  onText(strings.ToLower),
	"ToBase64": onText(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }),
	"FromBase64": func(v any) (any, error) {
		b, err := base64.StdEncoding.DecodeString(text(v))
		if err != nil {
			return nil, errors.New("the value is not valid base64")
		}
		return string(b), nil
	},
	"ToJson": func(v any) (any, error) {
		b, err := encode(v)
		return string(b), err
	},
	"ToSha1":    onBytes(func(b []byte) string { return hex.EncodeToString(new(sha1.Sum(b))[:]) }), //nolint:gosec // See the import.
	"ToSha256":  onBytes(func(b []byte) string { return hex.EncodeToString(new(sha256.Sum256(b))[:]) }),
	"ToSha512":  onBytes(func(b []byte) string { return hex.EncodeToString(new(sha512.Sum512(b))[:]) }),
	"ToAdler32": onBytes(func(b []byte) string { return strconv.FormatUint(uint64(adler32.Checksum(b)), 10) }),
}

// text is a value as Go's %v prints it.
func text(v any) string {
	if s, ok := v.(string); ok {
		return s
	}
	return fmt.Sprint(v)
}

func encode(v any) ([]byte, error) {
	b, err := json.Marshal(v)
	if err != nil {
		return nil, errors.New("the value cannot be written as JSON")
	}
	return b, nil
}

// bytesOf is a string's own bytes, and the JSON of anything else.
func bytesOf(v any) ([]byte, error) {
	if s, ok := v.(string); ok {
		return []byte(s), nil
	}
	return encode(v)
}

func onText(f func(string) string) transform {
	return func(v any) (any, error) { return f(text(v)), nil }
}

func onBytes(f func([]byte) string) transform {
	return func(v any) (any, error) {
		b, err := bytesOf(v)
		return f(b), err
	}
}

func format(layout string) (transform, error) {
	f := newFormatter(layout)
	return func(v any) (any, error) { return f(v), nil }, nil
}

// formatter prints values by a Go format string. It may change the slice of them.
type formatter func(values ...any) string

var numericVerb = regexp.MustCompile(`%[^a-zA-Z%]*[deEfFgG]`)

func newFormatter(layout string) formatter {
	numeric := numericVerb.MatchString(layout)
	return func(values ...any) string {
		for i, v := range values {
			switch v.(type) {
			case int64, float64:
				if numeric {
					values[i] = number{v}
				}
			}
		}
		return fmt.Sprintf(layout, values...)
	}
}

// number lets both %d and %.0f print a whole number. Compositions use either, since such a number
// is an integer in Crossplane's Resources mode and a float in a function.
type number struct{ value any }

// Format implements fmt.Formatter.
func (n number) Format(f fmt.State, verb rune) {
	v := n.value
	switch typed := v.(type) {
	case int64:
		if strings.ContainsRune("eEfFgG", verb) {
			v = float64(typed)
		}
	case float64:
		if i, ok := whole(typed); ok && verb == 'd' {
			v = i
		}
	}
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), v)
}

func trim(cut func(s, affix string) string) func(string) (transform, error) {
	return func(affix string) (transform, error) {
		return onText(func(s string) string { return cut(s, affix) }), nil
	}
}

func extract(r v1alpha1.StringRegexp) (transform, error) {
	re, err := regexp.Compile(r.Match)
	if err != nil {
		return nil, fmt.Errorf("match: %w", err)
	}
	if r.Group < 0 || int(r.Group) > re.NumSubexp() {
		return nil, fmt.Errorf("group: the expression has no group %d", r.Group)
	}
	return func(v any) (any, error) {
		groups := re.FindStringSubmatch(text(v))
		if groups == nil {
			return nil, fmt.Errorf("the value does not match %s", r.Match)
		}
		return groups[r.Group], nil
	}, nil
}

func join(j v1alpha1.StringJoin) (transform, error) {
	return func(v any) (any, error) {
		items, ok := v.([]any)
		if !ok {
			return nil, wrongType(v, "a list")
		}
		var b strings.Builder
		for i, item := range items {
			if i > 0 {
				b.WriteString(j.Separator)
			}
			if b.WriteString(text(item)); b.Len() > MaxString {
				return nil, errTooLong
			}
		}
		return b.String(), nil
	}, nil
}

func replace(r v1alpha1.StringReplace) (transform, error) {
	return func(v any) (any, error) {
		s := text(v)
		if len(s)+strings.Count(s, r.Search)*(len(r.Replace)-len(r.Search)) > MaxString {
			return nil, errTooLong
		}
		return strings.ReplaceAll(s, r.Search, r.Replace), nil
	}, nil
}
