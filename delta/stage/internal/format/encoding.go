package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

const encodingHint = "; set copy.encoding to the one that it was saved in"

// decoder turns a file's bytes into UTF-8. It fails on bytes that the library's
// decoders would replace with U+FFFD, since that would load damaged text.
type decoder interface {
	transform.Transformer
	// found gives the encoding's name if it was detected.
	found() string
}

// chooseDecoder goes by a byte-order mark, then by the setting, then by the bytes.
// It also returns the length of the mark.
func chooseDecoder(start []byte, setting encoding.Encoding) (decoder, int) {
	name, _ := htmlindex.Name(setting) // empty for no setting, and for those that HTML lacks
	has := func(mark string) bool { return bytes.HasPrefix(start, []byte(mark)) }
	switch {
	case has("\xef\xbb\xbf"):
		return &eightBit{name: nameUTF8}, 3
	case has("\xff\xfe\x00\x00"), has("\x00\x00\xfe\xff"):
		return strict{utf32.UTF32(utf32.LittleEndian, utf32.ExpectBOM).NewDecoder()}, 0
	case has("\xff\xfe"):
		return wide{order: binary.LittleEndian}, 2
	case has("\xfe\xff"):
		return wide{order: binary.BigEndian}, 2
	case setting == xunicode.UTF8:
		return &eightBit{name: nameUTF8}, 0
	case name == "utf-16le", setting == nil && mostlyZero(start, 1):
		return wide{order: binary.LittleEndian}, 0
	case name == "utf-16be", setting == nil && mostlyZero(start, 0):
		return wide{order: binary.BigEndian}, 0
	case setting != nil:
		return strict{setting.NewDecoder()}, 0
	}
	return &eightBit{}, 0
}

// mostlyZero reports whether every other byte is zero, as in Latin text saved as UTF-16.
func mostlyZero(start []byte, from int) bool {
	zeros := 0
	for i := from; i < len(start); i += 2 {
		if start[i] == 0 {
			zeros++
		}
	}
	return zeros > len(start)/4
}

const (
	nameUTF8 = "utf-8"
	name1252 = "windows-1252"
)

// eightBit is UTF-8 or Windows-1252. The first character beyond ASCII decides
// which, and all later ones must agree.
type eightBit struct {
	transform.NopResetter
	name string
	// run counts the characters beyond ASCII that have come in a row.
	run int
}

func (d *eightBit) found() string { return d.name }

func (d *eightBit) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	if d.name != name1252 && len(dst) >= len(src) && utf8.Valid(src) && (d.name == nameUTF8 || utf8.RuneCount(src) == len(src)) {
		return copy(dst, src), len(src), nil
	}
	for nSrc < len(src) {
		if len(dst)-nDst < utf8.UTFMax {
			return nDst, nSrc, transform.ErrShortDst
		}
		if !atEOF && !utf8.FullRune(src[nSrc:]) {
			return nDst, nSrc, transform.ErrShortSrc
		}
		r, size := utf8.DecodeRune(src[nSrc:])
		if r < utf8.RuneSelf {
			d.run = 0
		} else if r, err = d.beyondASCII(r, src[nSrc:nSrc+size]); err != nil {
			return nDst, nSrc, err
		}
		nDst, nSrc = nDst+utf8.EncodeRune(dst[nDst:], r), nSrc+size
	}
	return nDst, nSrc, nil
}

func (d *eightBit) beyondASCII(r rune, raw []byte) (rune, error) {
	valid := len(raw) > 1
	if d.name == "" {
		if d.name = name1252; valid {
			d.name = nameUTF8
		}
	}
	switch {
	case d.name == nameUTF8 && valid:
		return r, nil
	case d.name == nameUTF8:
		return 0, errors.New("the text is not valid UTF-8" + encodingHint)
	case valid:
		return 0, errors.New("the text mixes UTF-8 with another encoding" + encodingHint)
	}
	// Western words have few accents in a row; Cyrillic, Greek and Asian code pages have nothing else.
	const longestRun = 4
	r = charmap.Windows1252.DecodeByte(raw[0])
	if d.run++; r == utf8.RuneError || unicode.IsControl(r) || d.run > longestRun && unicode.IsLetter(r) {
		return 0, errors.New("the text is neither UTF-8 nor Windows-1252" + encodingHint)
	}
	return r, nil
}

// wide is UTF-16.
type wide struct {
	transform.NopResetter
	order binary.ByteOrder
}

func (d wide) found() string {
	if d.order == binary.BigEndian {
		return "utf-16be"
	}
	return "utf-16le"
}

func (d wide) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	for nSrc < len(src) {
		rest, size := src[nSrc:], 2
		if len(rest) >= size && utf16.IsSurrogate(rune(d.order.Uint16(rest))) {
			size = 4
		}
		switch {
		case len(rest) < size && atEOF:
			return nDst, nSrc, errors.New("the UTF-16 text is cut off in the middle of a character")
		case len(rest) < size:
			return nDst, nSrc, transform.ErrShortSrc
		case len(dst)-nDst < utf8.UTFMax:
			return nDst, nSrc, transform.ErrShortDst
		}
		r := rune(d.order.Uint16(rest))
		if size == 4 {
			if r = utf16.DecodeRune(r, rune(d.order.Uint16(rest[2:]))); r == utf8.RuneError {
				return nDst, nSrc, errors.New("the text is not valid UTF-16" + encodingHint)
			}
		}
		nDst, nSrc = nDst+utf8.EncodeRune(dst[nDst:], r), nSrc+size
	}
	return nDst, nSrc, nil
}

// strict is any other encoding.
type strict struct{ transform.Transformer }

func (strict) found() string { return "" }

func (d strict) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	if i := bytes.Index(dst[:nDst], []byte(string(utf8.RuneError))); i >= 0 {
		return i, nSrc, errors.New("the text has bytes that its encoding lacks" + encodingHint)
	}
	return nDst, nSrc, err
}
