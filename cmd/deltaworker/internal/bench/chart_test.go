package bench

import (
	"fmt"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartLeft   = 110
	chartTop    = 76
	panelWidth  = 250
	longestBar  = 185
	barHeight   = 13
	groupHeight = 2*barHeight + 10
)

var bars = []struct{ who, colour string }{{worker, "#1f6fb2"}, {byHand, "#b4b9c0"}}

// chart draws the worker's time beside the hand-written load's, a panel an
// engine. Each pair has its own scale, since the point is their ratio.
func (r *report) chart() string {
	var svg strings.Builder
	text := func(x, y int, style, content string) {
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, style, content)
	}
	box := func(x, y int, width float64, colour string) {
		fmt.Fprintf(&svg, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n", x, y, width, barHeight-1, colour)
	}
	const bold, baseline = `font-weight="bold" font-size="13"`, barHeight - 3

	text(10, 20, bold, "Time of one load at "+grouped(int64(r.rows))+" rows; shorter is better")
	for i, bar := range bars {
		box(10+i*chartLeft, 30, barHeight, bar.colour)
		text(28+i*chartLeft, 30+baseline, "", bar.who)
	}
	for i, engine := range r.engines() {
		text(chartLeft+i*panelWidth, chartTop-10, bold, r.servers[engine].name)
	}

	y := chartTop
	for _, w := range workloads {
		drawn := false
		for i, engine := range r.engines() {
			samples := r.samples[place{engine, w.name}]
			if samples[byHand] == nil {
				continue
			}
			drawn = true
			slower := max(median(samples[worker]), median(samples[byHand]))
			for j, bar := range bars {
				x, width := chartLeft+i*panelWidth, longestBar*ratio(median(samples[bar.who]), slower)
				box(x, y+j*barHeight, width, bar.colour)
				text(x+int(width)+5, y+j*barHeight+baseline, "", duration(samples[bar.who]))
			}
		}
		if drawn {
			text(chartLeft-10, y+barHeight+4, `text-anchor="end"`, w.name)
			y += groupHeight
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="11" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, chartLeft+max(2, len(r.servers))*panelWidth, y, svg.String())
}
