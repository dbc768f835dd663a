// Picture draws the README's picture from the simulator's JSON:
//
//	go run ./cmd/fairmatch sim --json | go run ./internal/report/htmlreport/picture > docs/img/incast.png
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/fairmatch/fairmatch/internal/report/htmlreport"
	"github.com/fairmatch/fairmatch/internal/report/simreport"
)

func main() {
	var report simreport.Report
	if err := json.NewDecoder(os.Stdin).Decode(&report); err != nil {
		log.Fatal("read the simulator's JSON: ", err)
	}
	if err := htmlreport.WritePicture(os.Stdout, report.Runs); err != nil {
		log.Fatal(err)
	}
}
