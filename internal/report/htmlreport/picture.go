package htmlreport

import (
	"io"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/fairmatch/fairmatch/internal/report/simreport"
)

// WritePicture draws who was served in each run, side by side, as a PNG.
func WritePicture(w io.Writer, runs []simreport.Run) error {
	var charts []*plot.Plot
	for _, run := range runs {
		p := serviceChart(run)
		p.Title.Text, p.Title.Padding = run.Policy+": "+starvation(run), 8
		p.Title.TextStyle.Font, p.Title.TextStyle.Color = sans(12), ink
		if run.Verdict() == simreport.Starves {
			p.Title.TextStyle.Color = red
		}
		charts = append(charts, p)
	}
	canvas := vgimg.NewWith(vgimg.UseWH(pageWidth, 1.1*panelHeight), vgimg.UseDPI(160))
	tiles := draw.Tiles{Rows: 1, Cols: len(charts), PadX: 20, PadLeft: 8, PadRight: 8, PadTop: 8, PadBottom: 8}
	for i, p := range charts {
		p.Draw(tiles.At(draw.New(canvas), i, 0))
	}
	_, err := vgimg.PngCanvas{Canvas: canvas}.WriteTo(w)
	return err
}
