package output

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

const hostile = "a\x1b[2J\r\n\u009b\u202e\x7fé"

type note string

func (n note) Print(page *Page) { page.Line(Red.Text(string(n))) }

func TestNoFormatLetsTextSteerATerminal(t *testing.T) {
	for _, format := range []Format{Text, JSON, YAML} {
		var out bytes.Buffer
		if err := format.Write(&out, note(hostile)); err != nil {
			t.Fatal(err)
		}
		if text := strings.TrimSuffix(out.String(), "\n"); strings.ContainsFunc(text, unsafe) || !strings.Contains(text, "é") {
			t.Errorf("-o %q gives %q", format, text)
		}
		var back string
		if format == JSON && (json.Unmarshal(out.Bytes(), &back) != nil || back != hostile) {
			t.Errorf("JSON gives back %q", back)
		}
	}
}

func TestColourTakesNoRoomInATable(t *testing.T) {
	page := Page{Coloured: true}
	page.Table([][]Cell{{{Red.Text("✗")}, {{Text: "x"}}}, Cells("abc", "y")})
	if got, want := string(page.Bytes()), "\x1b[31m✗\x1b[0m     x\nabc   y\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSafeLinesKeepsOnlyLayout(t *testing.T) {
	if got, want := SafeLines(hostile+"\n\tnext"), "a\\x1b[2J\\r\n\\u009b\\u202e\\x7fé\n\tnext"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
