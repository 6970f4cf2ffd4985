// Package output prints for people and for programs: tables, colour, JSON and YAML.
package output

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// Format is the value of -o. The empty one is text for people.
type Format string

// The formats.
const (
	Text Format = ""
	JSON Format = "json"
	YAML Format = "yaml"
)

// AddFlag declares -o.
func AddFlag(cmd *cobra.Command) *Format {
	format := new(Format)
	cmd.Flags().VarP(format, "output", "o", "json or yaml; by default text for people")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{string(JSON), string(YAML)}, cobra.ShellCompDirectiveNoFileComp))
	return format
}

func (f *Format) String() string { return string(*f) }

// Type names the flag's value in help.
func (*Format) Type() string { return "format" }

// Set reads the flag.
func (f *Format) Set(text string) error {
	if *f = Format(text); *f != JSON && *f != YAML {
		return errors.New("it must be json or yaml")
	}
	return nil
}

// Printable is data that can also describe itself to people.
type Printable interface{ Print(*Page) }

// Write prints a value in this format.
func (f Format) Write(out io.Writer, value Printable) error {
	var data []byte
	var err error
	switch f {
	case JSON:
		// Controls beyond ASCII are legal in JSON, and some terminals obey them.
		data, err = json.MarshalIndent(value, "", "  ")
		data = append(escapeJSON(data), '\n')
	case YAML:
		if data, err = json.Marshal(value); err == nil {
			data, err = yaml.JSONToYAML(escapeJSON(data))
			data = escapeJSON(data) // the encoder escapes controls, and leaves those that reorder a line
		}
	default:
		page := NewPage(out)
		value.Print(page)
		data = page.Bytes()
	}
	if err == nil {
		_, err = out.Write(data)
	}
	return err
}
