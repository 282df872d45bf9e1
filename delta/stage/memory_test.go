package stage_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/deltaworker/deltaworker/delta"
	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/delta/stage"
	"github.com/deltaworker/deltaworker/events"
)

type sampleCustomer struct {
	CustomerID                                     int32
	FirstName, LastName, EmailAddress, CompanyName string    `parquet:",snappy"`
	ModifiedDate                                   time.Time `parquet:",timestamp(microsecond)"`
}

var sampleColumns = []string{
	"CustomerID int NOT NULL", "FirstName nvarchar(50)", "LastName nvarchar(50)", "EmailAddress nvarchar(50)", "CompanyName nvarchar(128)", "ModifiedDate datetime",
}

func sampleOf(id int) sampleCustomer {
	return sampleCustomer{
		int32(id), "First" + strconv.Itoa(id%5000), "Lást" + strconv.Itoa(id%70_000), "customer" + strconv.Itoa(id) + "@example.com",
		"Company " + strconv.Itoa(id%900) + ", Ltd", time.Unix(1_700_000_000+int64(id), 0).UTC(),
	}
}

func writeSampleCSV(b *testing.B, rows int) string {
	b.Helper()
	file, err := os.Create(filepath.Join(b.TempDir(), "customers.csv"))
	must(b, err)
	w := bufio.NewWriter(file)
	fmt.Fprintln(w, "CustomerID,FirstName,LastName,EmailAddress,CompanyName,ModifiedDate")
	for id := range rows {
		c := sampleOf(id)
		fmt.Fprintf(w, "%d,%s,%s,%s,\"%s\",%s\n", id, c.FirstName, c.LastName, c.EmailAddress, c.CompanyName, c.ModifiedDate.Format(time.DateTime))
	}
	must(b, w.Flush())
	must(b, file.Close())
	return file.Name()
}

// writeSampleParquet writes ten parts of one row group each.
func writeSampleParquet(b *testing.B, rows int) string {
	b.Helper()
	const parts = 10
	root := b.TempDir()
	for part := range parts {
		file, err := os.Create(filepath.Join(root, fmt.Sprintf("part-%d.parquet", part)))
		must(b, err)
		w := parquet.NewGenericWriter[sampleCustomer](file, parquet.PageBufferSize(1<<20))
		for id := part * rows / parts; id < (part+1)*rows/parts; id++ {
			_, err := w.Write([]sampleCustomer{sampleOf(id)})
			must(b, err)
		}
		must(b, w.Close())
		must(b, file.Close())
	}
	return root
}

// copyOnly runs a load as far as the end of its copy step, and then calls it off.
func copyOnly(b *testing.B, db deltatest.Database, path string, progress func(stage.Progress)) {
	b.Helper()
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	engine, err := db.Connect(db.URL, "")
	must(b, err)
	worker, err := delta.Open(ctx, engine, delta.Options{
		Files: stage.New(stage.Options{Progress: progress}),
		Observe: func(ctx context.Context, _ string, step events.Step) (context.Context, func(error)) {
			return ctx, func(err error) {
				if step == events.StepCopy {
					must(b, err)
					cancel()
				}
			}
		},
	})
	must(b, err)
	defer worker.Close()
	if _, err := worker.Load(ctx, delta.Run{ID: "copy"}, jobFor("Customer", path)); !errors.Is(err, context.Canceled) {
		b.Fatalf("got %v, want the load called off", err)
	}
}

// residentMiB is the process's memory as the system counts it, or 0 where that cannot be read.
func residentMiB() float64 {
	var size, resident int
	status, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(status), &size, &resident)
	return float64(resident*os.Getpagesize()) / (1 << 20)
}

// BenchmarkMemory copies ten million rows into PostgreSQL, and fails above 150 MiB.
func BenchmarkMemory(b *testing.B) {
	const rows, limit = 10_000_000, 150
	if residentMiB() == 0 {
		b.Skip("skipped without Linux's /proc")
	}
	for name, write := range map[string]func(*testing.B, int) string{"csv": writeSampleCSV, "parquet": writeSampleParquet} {
		b.Run(name, func(b *testing.B) {
			db := deltatest.New(b, deltatest.Postgres)
			db.Create(b, "dbo.Customer", sampleColumns...)
			path := write(b, rows)
			// Twice, since pooled buffers outlive one collection.
			debug.FreeOSMemory()
			debug.FreeOSMemory()
			var peak float64
			var last stage.Progress
			for b.Loop() {
				copyOnly(b, db, path, func(p stage.Progress) { peak, last = max(peak, residentMiB()), p })
			}
			b.ReportMetric(peak, "peak-MiB")
			b.ReportMetric(float64(last.TotalBytes)/(1<<20), "file-MiB")
			if last.Rows != rows || peak > limit {
				b.Errorf("copied %d rows with %.0f MiB", last.Rows, peak)
			}
		})
	}
}
