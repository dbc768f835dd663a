package rankfile

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// Write replaces the rank's file in folder. It is whole at every moment, so a
// rank may be killed at any.
func (f File) Write(folder string) error {
	f.Format, f.Version = Format, Version
	text, err := json.Marshal(f)
	if err != nil {
		return err
	}
	draft := filepath.Join(folder, "."+Name(f.Rank))
	if err := os.WriteFile(draft, append(text, '\n'), 0o666); err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(folder, Name(f.Rank)))
}
