package v1alpha1

import (
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// Transform changes the value that a patch carries.
type Transform struct {
	// Type names the field that holds the settings.
	// +kubebuilder:validation:Enum=map;match;math;string;convert
	Type string `json:"type"`

	// Map replaces a string by its value here. A string that is not a key is an error.
	// +optional
	Map map[string]extv1.JSON `json:"map,omitempty"`

	// Match replaces a string by the result of the first pattern that it matches.
	// +optional
	Match *MatchTransform `json:"match,omitempty"`

	// Math multiplies or bounds a number.
	// +optional
	Math *MathTransform `json:"math,omitempty"`

	// String makes a string of the value.
	// +optional
	String *StringTransform `json:"string,omitempty"`

	// Convert changes the value's type.
	// +optional
	Convert *ConvertTransform `json:"convert,omitempty"`
}

// MatchTransform replaces a string by the result of the first pattern that it matches.
type MatchTransform struct {
	// Patterns are tried in order.
	// +listType=atomic
	// +optional
	Patterns []MatchPattern `json:"patterns,omitempty"`

	// FallbackValue is the result if no pattern matches. Unset is null.
	// +optional
	FallbackValue *extv1.JSON `json:"fallbackValue,omitempty"`

	// FallbackTo is Value, the default, or Input to keep a string that no pattern matches.
	// +kubebuilder:validation:Enum=Value;Input
	// +optional
	FallbackTo string `json:"fallbackTo,omitempty"`
}

// MatchPattern is one case of a MatchTransform.
type MatchPattern struct {
	// Type is literal, the default, or regexp.
	// +kubebuilder:validation:Enum=literal;regexp
	// +optional
	Type string `json:"type,omitempty"`

	// Literal must equal the string.
	// +optional
	Literal *string `json:"literal,omitempty"`

	// Regexp, in Go's syntax, must match a part of the string.
	// +optional
	Regexp *string `json:"regexp,omitempty"`

	// Result replaces the string. Unset is null.
	// +optional
	Result *extv1.JSON `json:"result,omitempty"`
}

// MathTransform multiplies or bounds a number.
type MathTransform struct {
	// Type names the field that holds the operand. Unset is Multiply.
	// +kubebuilder:validation:Enum=Multiply;ClampMin;ClampMax
	// +optional
	Type string `json:"type,omitempty"`

	// Multiply is the factor.
	// +optional
	Multiply *int64 `json:"multiply,omitempty"`

	// ClampMin replaces anything lower.
	// +optional
	ClampMin *int64 `json:"clampMin,omitempty"`

	// ClampMax replaces anything higher.
	// +optional
	ClampMax *int64 `json:"clampMax,omitempty"`
}

// StringTransform makes a string of a value.
type StringTransform struct {
	// Type of the operation. Unset is Format.
	// +kubebuilder:validation:Enum=Format;Convert;TrimPrefix;TrimSuffix;Regexp;Join;Replace
	// +optional
	Type string `json:"type,omitempty"`

	// Format is a Go format string with one verb, for the type Format.
	// +optional
	Format *string `json:"fmt,omitempty"`

	// Convert is a change of case, an encoding or a hash, for the type Convert.
	// +kubebuilder:validation:Enum=ToUpper;ToLower;ToBase64;FromBase64;ToJson;ToSha1;ToSha256;ToSha512;ToAdler32
	// +optional
	Convert string `json:"convert,omitempty"`

	// Trim is the text that TrimPrefix or TrimSuffix removes.
	// +optional
	Trim *string `json:"trim,omitempty"`

	// Regexp takes a part of the string.
	// +optional
	Regexp *StringRegexp `json:"regexp,omitempty"`

	// Join makes one string of a list.
	// +optional
	Join *StringJoin `json:"join,omitempty"`

	// Replace replaces every occurrence of a text.
	// +optional
	Replace *StringReplace `json:"replace,omitempty"`
}

// StringRegexp takes a part of a string.
type StringRegexp struct {
	// Match is a regular expression in Go's syntax. A string that it does not match is an error.
	Match string `json:"match"`

	// Group is the number of the group to take. Unset takes the whole match.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Group int32 `json:"group,omitempty"`
}

// StringJoin makes one string of a list.
type StringJoin struct {
	// Separator goes between the items.
	Separator string `json:"separator"`
}

// StringReplace replaces every occurrence of a text.
type StringReplace struct {
	// Search is the text to find.
	Search string `json:"search"`

	// Replace takes its place.
	Replace string `json:"replace"`
}

// ConvertTransform changes a value's type.
type ConvertTransform struct {
	// ToType is the type of the result.
	// +kubebuilder:validation:Enum=string;int;int64;bool;float64;object;array
	ToType string `json:"toType"`

	// Format says how to read a string: quantity, such as 250m, for float64, and json for object and array.
	// +kubebuilder:validation:Enum=none;quantity;json
	// +optional
	Format string `json:"format,omitempty"`
}
