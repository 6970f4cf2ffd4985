package output

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// unsafe tells the characters that move the cursor, start an escape sequence or reorder a line.
func unsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && (r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Bidi_Control, r))
}

// Safe returns text from a cluster as one line that a terminal shows and does not obey.
func Safe(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if unsafe(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// SafeLines is Safe for a text whose line breaks and tabs are ours.
func SafeLines(text string) string {
	return notLayout.ReplaceAllStringFunc(text, Safe)
}

var notLayout = regexp.MustCompile(`[^\n\t]+`)

// escapeJSON escapes the unsafe characters that an encoder leaves in strings.
func escapeJSON(data []byte) []byte {
	left := func(r rune) bool { return r >= unicode.MaxASCII && unsafe(r) }
	if !bytes.ContainsFunc(data, left) {
		return data
	}
	var escaped bytes.Buffer
	for _, r := range string(data) {
		if left(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.Bytes()
}
