package output

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// Colour is a terminal's code for one.
type Colour string

// The colours.
const (
	Plain  Colour = ""
	Bold   Colour = "1"
	Faint  Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
	Cyan   Colour = "36"
)

// Span is text of one colour. A Page makes it safe.
type Span struct {
	Text   string
	Colour Colour
}

// Text returns a span in this colour.
func (c Colour) Text(text string) Span { return Span{Text: text, Colour: c} }

// Textf returns a formatted span in this colour.
func (c Colour) Textf(format string, args ...any) Span { return c.Text(fmt.Sprintf(format, args...)) }

// Cell is a part of a table's row.
type Cell []Span

// Cells returns a plain cell for each text.
func Cells(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i] = Cell{{Text: text}}
	}
	return cells
}

func (c Cell) width() (width int) {
	for _, span := range c {
		width += utf8.RuneCountInString(Safe(span.Text))
	}
	return width
}

// Page collects text for people. All of it goes through Safe.
type Page struct {
	// Coloured turns on colour.
	Coloured bool
	text     bytes.Buffer
}

// NewPage returns a page that has colour if out is a terminal that wants it.
func NewPage(out io.Writer) *Page {
	_, height := TerminalSize(out)
	return &Page{Coloured: height > 0 && os.Getenv("NO_COLOR") == ""}
}

// TerminalSize returns zeros if out is no terminal, or one that knows no escape sequences.
func TerminalSize(out io.Writer) (width, height int) {
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil {
			return width, height
		}
	}
	return 0, 0
}

// Bytes returns what has been written.
func (p *Page) Bytes() []byte { return p.text.Bytes() }

// Linef writes a plain line.
func (p *Page) Linef(format string, args ...any) { p.Line(Plain.Textf(format, args...)) }

// Line writes a line.
func (p *Page) Line(spans ...Span) {
	p.write(spans)
	p.text.Truncate(len(bytes.TrimRight(p.text.Bytes(), " ")))
	p.text.WriteByte('\n')
}

func (p *Page) write(spans []Span) {
	for _, span := range spans {
		if p.Coloured && span.Colour != Plain && span.Text != "" {
			p.text.WriteString("\x1b[" + string(span.Colour) + "m" + Safe(span.Text) + "\x1b[0m")
		} else {
			p.text.WriteString(Safe(span.Text))
		}
	}
}

// Table writes rows in columns. It pads them itself, as text/tabwriter takes colour codes for text.
func (p *Page) Table(rows [][]Cell) {
	const gap = 3
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], cell.width())
		}
	}
	for _, row := range rows {
		for i, cell := range row {
			if p.write(cell); i < len(row)-1 {
				p.text.WriteString(strings.Repeat(" ", widths[i]-cell.width()+gap))
			}
		}
		p.Line()
	}
}

// Tell writes a line of progress or a warning.
func Tell(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, Safe(fmt.Sprintf(format, args...)))
}

// Count says "1 member" or "2 members".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
