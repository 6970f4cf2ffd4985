package expr

import (
	"errors"
	"strings"
)

// Part is a run of literal text, or the source of an expression.
type Part struct {
	Text string
	Expr bool
}

// Split cuts a string into literal text and ${expressions}. $${ is a literal ${.
func Split(s string) ([]Part, error) {
	var parts []Part
	var literal strings.Builder
	flush := func() {
		if literal.Len() > 0 {
			parts = append(parts, Part{Text: literal.String()})
			literal.Reset()
		}
	}
	for {
		before, after, found := strings.Cut(s, "${")
		literal.WriteString(before)
		switch {
		case !found:
			flush()
			return parts, nil
		case strings.HasSuffix(before, "$"):
			literal.WriteByte('{')
			s = after
			continue
		}
		end := closingBrace(after)
		if end < 0 {
			return nil, errors.New("a ${ has no closing }; write $${ for a literal ${")
		}
		flush()
		parts, s = append(parts, Part{Text: after[:end], Expr: true}), after[end+1:]
	}
}

// Bare returns the source of a field that holds one expression, with or without ${ and }.
func Bare(s string) (string, error) {
	if s = strings.TrimSpace(s); !strings.HasPrefix(s, "${") {
		return s, nil
	}
	parts, err := Split(s)
	if err != nil {
		return "", err
	}
	if len(parts) != 1 {
		return "", errors.New("must be one expression; put all of it between ${ and }")
	}
	return parts[0].Text, nil
}

// closingBrace returns the index of the } that ends an expression, or -1. It passes over maps, strings and comments.
func closingBrace(s string) int {
	depth := 0
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '{':
			depth++
		case '}':
			if depth == 0 {
				return i
			}
			depth--
		case '\'', '"', '`':
			prefix := strings.ToLower(s[max(0, i-2):i])
			i += quotedLength(s[i:], strings.HasSuffix(prefix, "r") || prefix == "rb") - 1
		case '/':
			if strings.HasPrefix(s[i:], "//") {
				comment, _, _ := strings.Cut(s[i:], "\n")
				i += len(comment)
			}
		}
	}
	return -1
}

// quotedLength returns the length of the quoted text that s starts with, or of s if that has no end.
func quotedLength(s string, raw bool) int {
	quote := s[:1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(s, triple) {
		quote = triple
	}
	for i := len(quote); i < len(s); i++ {
		if s[i] == '\\' && !raw {
			i++
		} else if strings.HasPrefix(s[i:], quote) {
			return i + len(quote)
		}
	}
	return len(s)
}
