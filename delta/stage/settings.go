package stage

import (
	"errors"
	"fmt"
	"strings"

	"github.com/deltaworker/deltaworker/delta/internal/fault"
	"github.com/deltaworker/deltaworker/delta/internal/record"
	"github.com/deltaworker/deltaworker/delta/stage/internal/format"
	"github.com/deltaworker/deltaworker/delta/stage/internal/value"
	"github.com/deltaworker/deltaworker/events"
)

// settings is a definition's copy, parsed. A program may have set its fields, so they are checked here too.
type settings struct {
	record.Copy
	options format.Options
	mark    value.Mark
	dates   record.DateFormat
}

func checkSettings(c record.Copy) (settings, error) {
	s := settings{Copy: c}
	for _, check := range []struct {
		field string
		run   func() error
	}{
		{"path", s.checkPath},
		{"delimiter", s.parseDelimiter},
		{"format", s.parseFormat},
		{"encoding", s.parseEncoding},
		{"decimal", s.parseDecimal},
		{"dateFormat", s.parseDateFormat},
	} {
		if err := check.run(); err != nil {
			return s, fault.New(events.CodeInvalidDefinition, "copy.%s: %w", check.field, err)
		}
	}
	return s, nil
}

func (s *settings) checkPath() error {
	if s.Path == "" {
		return errors.New("it is empty; name a file, a folder, a glob or a URL")
	}
	return nil
}

func (s *settings) parseDelimiter() error {
	if s.options.Delimiter = s.Delimiter; strings.ContainsAny(s.Delimiter, "\"\r\n") {
		return fmt.Errorf("%q has a quote or a line break; try \",\", \";\" or tab", s.Delimiter)
	}
	return nil
}

func (s *settings) parseFormat() error {
	switch s.Format {
	case "", format.CSV, format.JSONLines, format.Parquet:
		s.options.Format = s.Format
	case "tsv":
		if s.options.Format = format.CSV; s.Delimiter == "" {
			s.options.Delimiter = "\t"
		}
	default:
		return fmt.Errorf("%q is not csv, tsv, jsonl or parquet", s.Format)
	}
	return nil
}

func (s *settings) parseEncoding() (err error) {
	if s.Encoding != "" {
		s.options.Encoding, err = record.FindEncoding(s.Encoding)
	}
	return err
}

func (s *settings) parseDecimal() error {
	switch s.Decimal {
	case "":
	case ".", ",":
		s.mark = value.Mark(s.Decimal[0])
	default:
		return fmt.Errorf(`%q is not "." or ","`, s.Decimal)
	}
	return nil
}

func (s *settings) parseDateFormat() (err error) {
	s.dates, err = record.ParseDateFormat(s.DateFormat)
	return err
}
