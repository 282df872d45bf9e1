package format

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/deltaworker/deltaworker/delta/internal/fault"
)

const (
	// Tables shrink 5 to 30 times, and gzip at its best 1,000 times.
	maxGzipRatio = 250
	// gzipProbe is enough packed bytes for that ratio to pass maxRowBytes.
	gzipProbe = 256 << 10
)

var errBomb = errors.New("the file unpacks to over 64 MiB, at over 250 times its size, as a gzip bomb does; if it is genuine, store it unpacked")

// unpack reads gzip. It tries the start first, so that a bomb is refused
// before millions of its rows have been sent to the database.
func unpack(packed *bufio.Reader) (*bufio.Reader, error) {
	start, err := peek(packed, gzipProbe)
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, &gzipReader{packed: countingReader{Reader: bytes.NewReader(start)}}); errors.Is(err, errBomb) {
		return nil, err
	}
	return bufio.NewReader(&gzipReader{packed: countingReader{Reader: packed}}), nil
}

type gzipReader struct {
	packed   countingReader
	gzip     *gzip.Reader
	unpacked int64
	// err is kept, since bufio reports an error only once.
	err error
}

func (r *gzipReader) Read(p []byte) (n int, err error) {
	if r.err == nil && r.gzip == nil {
		r.gzip, err = gzip.NewReader(&r.packed)
	}
	if r.err != nil {
		return 0, r.err
	}
	if err == nil {
		n, err = r.gzip.Read(p)
	}
	r.unpacked += int64(n)
	_, classified := errors.AsType[*fault.Error](err)
	switch {
	case r.unpacked > maxRowBytes && r.unpacked > maxGzipRatio*r.packed.count:
		err = errBomb
	case err == nil, classified, errors.Is(err, io.EOF):
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the gzip file is cut off; have it written again")
	default:
		err = fmt.Errorf("the gzip file is damaged: %w", err)
	}
	r.err = err
	return n, err
}

type countingReader struct {
	io.Reader
	count int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count += int64(n)
	return n, err
}
